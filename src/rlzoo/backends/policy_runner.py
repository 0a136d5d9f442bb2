"""Running a policy through an unroll, and keeping what it decides."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlzoo.environment import EnvActions
from rlzoo.networks.acting import Acting, Decision, Record
from rlzoo.runtime.capturing import cuda_graphs
from rlzoo.runtime.capturing.captured import Capture, Captured
from rlzoo.spaces import allocate, map_leaves, named_leaves
from rlzoo.unroll import Obs


class PolicyRunner:
    """Holds the recurrent state of `count` environments. Observations come from the host, and actions go there."""

    def __init__(self, policy: Acting, count: int, capture: Capture | None = None) -> None:
        self.policy = policy
        self._usual_step = (capture or Capture()).of(partial(self._step, policy.act), "acting")
        self.device = policy.device
        self.on_host = self.device.type == "cpu"
        self.state = policy.initial_state(count)

    def begin(self, noise: Tensor, *, warm_up: bool) -> None:
        """Start an unroll, with [T, B, ...] noise."""
        self._noise = iter(noise)
        self._next_step = partial(self._step, self.policy.act_randomly) if warm_up else self._usual_step
        if isinstance(self._next_step, Captured):
            self._next_step.expire()
            if self._next_step.capture.trusted:
                self._next_step = self._first_captured_step
        self._decisions: list[Decision] = []

    def act(self, obs: Obs) -> EnvActions:
        """Return the next step's actions, in the environment's terms."""
        decision, action = self._next_step(self._uploaded(obs), self.state, next(self._noise))
        self._decisions.append(decision)
        self.state = decision.state
        return self._as_array(action) if type(action) is Tensor else map_leaves(self._as_array, action)

    def _first_captured_step(self, *args: Any) -> tuple[Decision, Any]:
        """An unroll's steps all have the same shapes, so the code for them is looked up only once."""
        assert isinstance(self._usual_step, Captured)
        run, _ = self._usual_step.runner_for(args)
        self._next_step = self._usual_step.function
        if run:
            self._next_step = lambda obs, state, noise: run((obs, state, noise), [*obs.values(), state, noise])
        return self._next_step(*args)

    @torch.inference_mode()
    def rehearse(self, obs: Obs) -> Record:
        """Take a step that changes nothing, and return its record."""
        no_noise = self.state.new_zeros(len(self.state), *self.policy.noise_shape)
        return self._usual_step(obs, self.state, no_noise)[0].record

    def _step(self, decide: Callable[..., Decision], obs: Obs, state: Tensor, noise: Tensor) -> tuple[Decision, Any]:
        decision = decide(obs, state, noise)
        return decision, self.policy.actions.to_env(decision.action)

    def _as_array(self, action: Tensor) -> np.ndarray:
        """Return a copy, since the environment may change it, and what was recorded must not change too."""
        return (action if self.on_host else action.cpu()).numpy().copy()

    def clear(self, ended: np.ndarray) -> None:
        """Forget the episodes that have ended."""
        if self.policy.state_size:
            self.state = self.state.masked_fill(torch.from_numpy(ended).to(self.device)[:, None], 0)

    def finish(self, obs: Obs) -> tuple[Tensor, Record]:
        """Return the [T, B, D] actions, and the [T + 1, B, ...] records that end with that of the last observation."""
        records = [*(decision.record for decision in self._decisions), self.look(obs, self.state)]
        stacked = {name: torch.stack([record[name] for record in records]) for name in records[0]}
        return torch.stack([decision.action for decision in self._decisions]), stacked

    def look(self, obs: Obs, state: Tensor) -> Record:
        """Return the record of observations in which no action will be taken."""
        no_noise = state.new_zeros(len(state), *self.policy.noise_shape)
        return self.policy.act(self._uploaded(obs), state, no_noise, greedy=True).record

    def _uploaded(self, obs: Obs) -> Obs:
        if self.on_host:
            return obs
        return {name: entry.to(self.device, non_blocking=True) for name, entry in obs.items()}


class GraphedRunner(PolicyRunner):
    """Takes each step as one CUDA graph, which also picks its noise, keeps its records and sends its actions back."""

    def __init__(self, policy: Acting, count: int, length: int) -> None:
        super().__init__(policy, count)
        self._obs = {
            name: torch.from_numpy(np.zeros_like(rows)).to(self.device)
            for name, rows in allocate(policy.obs_spaces, count).items()
        }
        self._state = policy.initial_state(count)
        self._all_noise = self._state.new_zeros(length + 1, count, *policy.noise_shape)
        self._t = torch.zeros(1, dtype=torch.int64, device=self.device)

        example = policy.act(self._obs, self._state, self._all_noise[0])
        self._actions = example.action.new_empty(length + 1, *example.action.shape)
        self._records = {name: x.new_empty(length + 1, *x.shape) for name, x in example.record.items()}
        self._env_action = map_leaves(lambda part: part.cpu().pin_memory(), policy.actions.to_env(example.action))
        self._graph, _ = cuda_graphs.capture(self._take_step)

    def _take_step(self) -> None:
        decision = self.policy.act(self._obs, self._state, self._all_noise.index_select(0, self._t)[0])
        env_action = self.policy.actions.to_env(decision.action)
        for (_, on_host), (_, part) in zip(named_leaves(self._env_action), named_leaves(env_action), strict=True):
            on_host.copy_(part, non_blocking=True)
        self._actions.index_copy_(0, self._t, decision.action[None])
        for name, rows in self._records.items():
            rows.index_copy_(0, self._t, decision.record[name][None])
        self._state.copy_(decision.state)
        self._t.add_(1).remainder_(len(self._actions))

    def begin(self, noise: Tensor, *, warm_up: bool) -> None:
        self._warm_up = warm_up
        if warm_up:
            super().begin(noise, warm_up=True)
            return
        self._all_noise[:-1] = noise
        self._t.zero_()
        self._stream = torch.cuda.current_stream()
        self._steps = 0

    def act(self, obs: Obs) -> EnvActions:
        if self._warm_up:
            return super().act(obs)
        self._replay(obs)
        self._steps += 1
        self._stream.synchronize()
        return map_leaves(self._as_array, self._env_action)

    def finish(self, obs: Obs) -> tuple[Tensor, Record]:
        if self._warm_up:
            return super().finish(obs)
        state = self.state.clone()
        self._replay(obs)
        self.state = state
        return self._actions[: self._steps], {name: rows[: self._steps + 1] for name, rows in self._records.items()}

    def _replay(self, obs: Obs) -> None:
        for name, entry in self._obs.items():
            entry.copy_(obs[name], non_blocking=True)
        if self.state is not self._state:
            self.state = self._state.copy_(self.state)
        self._graph.replay()


def runner_for(policy: Acting, count: int, length: int, capture: Capture) -> PolicyRunner:
    return GraphedRunner(policy, count, length) if capture.cuda_graphs else PolicyRunner(policy, count, capture)
