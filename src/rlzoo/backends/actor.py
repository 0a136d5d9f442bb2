"""Acting: one policy, some environments, and the unrolls that they make."""

import copy
import math
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlzoo.backends.shared_ring import SharedRing
from rlzoo.backends.tracing import Tracer, Tracing
from rlzoo.backends.weights import WeightBlock
from rlzoo.environment import MakeEnvs, Step
from rlzoo.levels import Plan
from rlzoo.networks.graphs import graphed_step
from rlzoo.networks.policy import Policy
from rlzoo.seeds import Stream, derive, seeded_globals, slot_uniforms
from rlzoo.spaces import Arrays, allocate, require_valid
from rlzoo.unroll import WARM_UP, Episode, Obs, Unroll

_CPU = torch.device("cpu")


@dataclass
class Job:
    """All that actors need to know. It is pickled for those in other processes."""

    make_envs: MakeEnvs
    policy: Policy  # from `Policy.for_acting`, on the CPU
    num_envs: int
    unroll_length: int
    seed: int = 0
    warmup_steps: int = 0
    device: str = "cpu"
    cuda_graphs: bool = False
    record_features: bool = False  # in `extras`, for a replay that measures how far they have drifted
    stop_at_ends: bool = False  # end an unroll early, with the first episode that ends in it
    commons: SharedRing | None = None  # memory that all actors share


class Actor:
    """Plays the environments in `slots`. What happens in a slot does not depend on which actor has it."""

    def __init__(self, job: Job, slots: range, threads: int = 1) -> None:
        self.job, self.slots, self.steps_taken = job, slots, 0
        self.policy = copy.deepcopy(job.policy).to(job.device)
        self.weights = WeightBlock(self.policy)
        self.weights.adopt()
        for module in self.policy.modules():  # nn.Module finds its members slowly: a quarter of a small network's step
            vars(module).update(module._parameters | module._buffers | module._modules)
        self.envs = job.make_envs(len(slots), threads=threads)
        self.obs: Arrays = {}
        self.resident: Any = None  # for calls to keep what they build
        self._step: Callable[[Obs, Tensor], tuple[Tensor, Tensor]] = self.policy.step
        if job.cuda_graphs and job.device == "cuda":
            example = {name: x.zero_().to(job.device) for name, x in _buffers(self, len(slots)).items()}
            self._step = graphed_step(self.policy, example, self.policy.initial_state(len(slots)))

    def start(self, index: int) -> None:
        """Start episodes from seeds that belong to unroll `index`, unless some are in progress."""
        if self.obs:
            return
        seeds = derive(self.job.seed, Stream.ENVS, self.job.num_envs, index)[self.slots]
        with self._own_globals(Stream.GLOBALS_AT_RESET, index):
            self.obs = self.envs.reset(seeds.tolist())
        self.state = self.policy.initial_state(len(self.slots))
        self.score, self.started = np.zeros(len(self.slots)), np.full(len(self.slots), self.steps_taken)

    def unroll(
        self, index: int, weights: np.ndarray, version: int, plan: Plan | None = None, tracing: Tracing | None = None
    ) -> Unroll:
        """Play the run's unroll number `index`."""
        job, policy, width = self.job, self.policy, len(self.slots)
        if plan and plan.levels is not None:
            self.envs.follow(plan.levels[self.slots.start : self.slots.stop])
        if plan and plan.restart:
            self.obs = {}
        self.start(index)
        self.weights.unpack(weights)
        warm_up = index * job.unroll_length * job.num_envs < job.warmup_steps
        tape = _Tape(self)
        tracer = Tracer(tracing, self.envs, self.slots, self.steps_taken) if tracing else None
        try:
            with self._own_globals(Stream.GLOBALS_IN_UNROLL, index):
                self._play(tape, tracer, self._noise(index), warm_up)
        finally:  # a bad observation can break the network without naming itself
            require_valid({name: x[: tape.seen] for name, x in tape.arrays.items()}, policy.obs_spaces)

        device, dtype = policy.device, policy.dtype
        final_obs, final_state = tape.finals()
        truncated, reward = torch.from_numpy(tape.truncated), torch.from_numpy(tape.reward).to(dtype)
        features = torch.stack(tape.features)
        value = policy.value(features)  # one batch, since no action depends on it
        there = {name: entry.to(device) for name, entry in final_obs.items()}
        next_value = policy.next_values(value, there, final_state, truncated.to(device))
        return Unroll(
            obs=tape.obs,
            action=torch.stack(tape.actions).cpu(),
            behaviour=torch.stack(tape.distributions).cpu(),
            value=value[:-1].cpu(),
            next_value=next_value.cpu().contiguous(),
            reward=reward,
            raw_reward=torch.from_numpy(tape.raw_reward).to(dtype),
            terminated=torch.from_numpy(tape.terminated),
            truncated=truncated,
            resets=torch.from_numpy(tape.terminated | tape.truncated),
            state=tape.first_state.cpu(),
            version=torch.full((width,), WARM_UP if warm_up else version),
            fresh=torch.ones(width, dtype=torch.bool),
            cutoffs=truncated.sum(0),
            final_obs=final_obs,
            final_state=final_state.cpu(),
            extras={"features": features[:-1, :, : policy.size].half().cpu()} if job.record_features else {},
            episodes=tape.episodes,
            traces=tracer.finish(tape.episodes) if tracer else [],
        )

    @torch.inference_mode()
    def _play(self, tape: "_Tape", tracer: Tracer | None, noise: Tensor, warm_up: bool) -> None:
        policy, actions, device = self.policy, self.policy.actions, self.policy.device
        sample = actions.sample_uniformly if warm_up else actions.sample
        step_envs = (tracer or self.envs).step
        for t, step_noise in enumerate(noise):
            features, self.state = self._step(tape.see(t, self.obs, device), self.state)
            distribution = policy.distribution(features)
            action = sample(distribution, step_noise)
            step = step_envs(actions.to_env(action.cpu().numpy()))
            tape.record(t, features, distribution, action, step)
            self.obs = step.obs
            self.score += step.reward
            self.steps_taken += 1
            if np.count_nonzero(step.terminated) or np.count_nonzero(step.truncated):
                self._end_episodes(tape, t, step)
                if self.job.stop_at_ends:
                    tape.cut(t + 1)
                    break
        tape.features.append(self._step(tape.see(len(tape.actions), self.obs, device), self.state)[0])

    def _end_episodes(self, tape: "_Tape", t: int, step: Step) -> None:
        for slot in step.truncated.nonzero()[0].tolist():
            assert step.final_obs, "an environment that truncates must give its final observation"
            tape.cutoffs[slot, t] = {name: rows[slot].copy() for name, rows in step.final_obs.items()}, self.state[slot]
        for slot in step.finished.nonzero()[0].tolist():
            length, info = self.steps_taken - int(self.started[slot]), (step.info or {}).get(slot, {})
            tape.episodes.append(Episode(t, self.slots[slot], float(self.score[slot]), length, info))
            self.score[slot], self.started[slot] = 0, self.steps_taken
        if self.policy.state_size:
            ended = torch.from_numpy(step.terminated | step.truncated).to(self.state.device)
            self.state = self.state.masked_fill(ended[:, None], 0)

    def _own_globals(self, stream: Stream, index: int) -> AbstractContextManager[None]:
        """Seed `np.random`, `random` and torch for environments that draw from them, apart from the learner's draws."""
        if threading.current_thread() is not threading.main_thread():  # the learner may be drawing at this moment
            return nullcontext()
        return seeded_globals(int(derive(self.job.seed, stream, self.slots.start + 1, index)[-1]))

    def _noise(self, index: int) -> Tensor:
        actions, length = self.policy.actions, self.job.unroll_length
        uniform = slot_uniforms(self.job.seed, index, self.slots, length * math.prod(actions.noise_shape))
        noise = actions.noise(torch.from_numpy(uniform)).view(len(self.slots), length, *actions.noise_shape)
        return noise.transpose(0, 1).to(self.policy.device, self.policy.dtype).contiguous()

    def state_dict(self) -> Arrays | None:
        """Return arrays with a row for each slot, or None if there is no game in progress that can be saved."""
        env_state = self.envs.state_dict() if self.obs else None
        if env_state is None:
            return None
        own = {"state": self.state.cpu().numpy(), "score": self.score, "length": self.steps_taken - self.started}
        return own | {f"obs/{k}": v for k, v in self.obs.items()} | {f"env/{k}": v for k, v in env_state.items()}

    def load_state_dict(self, state: Arrays) -> None:
        """Take this actor's rows from the state of all slots."""
        rows = {key: array[self.slots] for key, array in state.items()}
        self.envs.load_state_dict({k.removeprefix("env/"): v for k, v in rows.items() if k.startswith("env/")})
        self.obs = {name: rows[f"obs/{name}"] for name in self.envs.obs_spaces}
        self.state = torch.from_numpy(rows["state"]).to(self.policy.device, self.policy.dtype)
        self.score, self.started = rows["score"], self.steps_taken - rows["length"]

    def close(self) -> None:
        self.envs.close()


def _buffers(actor: Actor, *leading: int) -> Obs:
    """Return room for observations, pinned if they are bound for a GPU."""
    return {
        name: torch.empty(
            *leading, *one.shape, dtype=torch.from_numpy(one).dtype, pin_memory=actor.job.device == "cuda"
        )
        for name, one in allocate(actor.envs.obs_spaces).items()
    }


class _Tape:
    """What is recorded during one unroll."""

    def __init__(self, actor: Actor) -> None:
        length, width = actor.job.unroll_length, len(actor.slots)
        self.obs = _buffers(actor, length + 1, width)
        self.arrays = {name: tensor.numpy() for name, tensor in self.obs.items()}
        self.rows = [dict(zip(self.obs, row, strict=True)) for row in zip(*self.obs.values(), strict=True)]
        self.reward, self.raw_reward = np.empty((2, length, width))
        self.terminated, self.truncated = np.empty((2, length, width), bool)
        self.first_state, self.seen = actor.state.clone(), 0  # the rows of `obs` that are filled
        self.features: list[Tensor] = []
        self.distributions: list[Tensor] = []
        self.actions: list[Tensor] = []
        self.episodes: list[Episode] = []
        self.cutoffs: dict[tuple[int, int], tuple[Arrays, Tensor]] = {}  # by (slot, t)

    def see(self, t: int, obs: Arrays, device: torch.device) -> Obs:
        for name, array in self.arrays.items():
            array[t] = obs[name]
        row, self.seen = self.rows[t], t + 1
        return row if device == _CPU else {name: x.to(device, non_blocking=True) for name, x in row.items()}

    def record(self, t: int, features: Tensor, distribution: Tensor, action: Tensor, step: Step) -> None:
        self.features.append(features)
        self.distributions.append(distribution)
        self.actions.append(action)
        self.raw_reward[t] = step.reward
        self.reward[t] = step.reward if step.shaped_reward is None else step.shaped_reward
        self.terminated[t], self.truncated[t] = step.terminated, step.truncated

    def cut(self, length: int) -> None:
        self.obs = {name: tensor[: length + 1] for name, tensor in self.obs.items()}
        self.reward, self.raw_reward = self.reward[:length], self.raw_reward[:length]
        self.terminated, self.truncated = self.terminated[:length], self.truncated[:length]

    def finals(self) -> tuple[Obs, Tensor]:
        """Return the final observations and recurrent states, column by column."""
        rows = [self.cutoffs[key] for key in sorted(self.cutoffs)]
        obs = {
            name: torch.from_numpy(np.array([row[name] for row, _ in rows], array.dtype).reshape(-1, *array.shape[2:]))
            for name, array in self.arrays.items()
        }
        return obs, torch.cat([self.first_state[:0], *(state[None] for _, state in rows)])
