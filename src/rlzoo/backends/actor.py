"""Acting: one policy, some environments, and the unrolls that they make."""

import copy
import math
import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlzoo.backends.fused_play import FusedPlay
from rlzoo.backends.policy_runner import runner_for
from rlzoo.backends.shared_ring import SharedRing
from rlzoo.backends.tape import Tape
from rlzoo.backends.tracing import Tracer, Tracing
from rlzoo.backends.weights import WeightBlock
from rlzoo.environment import MakeEnvs, Step
from rlzoo.environment.tensors import TensorEnvs
from rlzoo.errors import ConfigError
from rlzoo.levels import Plan
from rlzoo.networks.acting import Acting, Record
from rlzoo.runtime.capturing.captured import Capture
from rlzoo.runtime.seeds import Stream, derive, env_uniforms, seeded_globals
from rlzoo.spaces import Arrays, map_leaves, require_valid
from rlzoo.unroll import WARM_UP, Episode, Obs, Unroll

_OWN_FIELDS = ("behaviour", "value", "features")  # of a policy's record; the rest go to `Unroll.extras`


@dataclass
class Job:
    """All that actors need to know. It is pickled for those in other processes."""

    make_envs: MakeEnvs
    policy: Acting  # from `for_acting`, on the CPU
    num_envs: int
    unroll_length: int
    seed: int = 0
    warmup_steps: int = 0
    device: str = "cpu"
    capture: Capture = field(default_factory=Capture)  # for a function that is called at every step
    feature_size: int = 0  # how many of its features to record, for a replay that measures how far they have drifted
    stop_at_ends: bool = False  # end an unroll early, with the first episode that ends in it
    shared_memory: SharedRing | None = None  # that all actors can write


class Actor:
    """Plays the environments at `env_indices`. What happens in one does not depend on which actor has it."""

    def __init__(self, job: Job, env_indices: range, threads: int = 1) -> None:
        self.job = job
        self.env_indices = env_indices
        self.steps_taken = 0
        self.policy = copy.deepcopy(job.policy).to(job.device)
        self.weights = WeightBlock(self.policy)
        self.weights.adopt()
        # nn.Module finds its members slowly. That would take 7% of an eager run on a small network.
        for module in self.policy.modules():
            vars(module).update(module._parameters | module._buffers | module._modules)
        self.envs = job.make_envs(len(env_indices), threads=threads)
        self.obs: Arrays = {}  # empty until episodes are in progress
        self.kept: Any = None  # for calls to keep what they build
        self.runner = runner_for(self.policy, len(env_indices), job.unroll_length, job.capture)
        once_an_unroll = Capture(job.capture.calls / job.unroll_length if job.capture.trusted else 0)
        self._values_of_all = once_an_unroll.of(self.policy.values, "the actors' values")
        self.fused: FusedPlay | None = None
        if isinstance(self.envs, TensorEnvs) and job.capture.is_on and not job.stop_at_ends:
            # A user's simulator is pure by its contract, but their network has made no such promise.
            self.fused = (
                FusedPlay(self.policy, self.envs, job.unroll_length, job.capture) if job.capture.trusted else None
            )
        self._owes_a_rehearsal = job.capture.is_on and job.capture.trusted and self.runner.on_host and not self.fused

    def _rehearse(self) -> None:
        """Decide on the first observations and forget it, so that compiling is over before the run's clock starts."""
        obs = {name: torch.from_numpy(self.obs[name].copy()) for name in self.envs.obs_spaces}
        record = self.runner.rehearse(obs)
        if self.policy.estimates_values:
            steps = self.job.unroll_length + 1
            self._values_of_all({name: torch.stack([rows] * steps) for name, rows in record.items()})

    def start(self, index: int) -> None:
        """Start episodes from seeds that belong to unroll `index`, unless some are in progress."""
        if self.obs:
            return
        count = len(self.env_indices)
        seeds = derive(self.job.seed, Stream.ENVS, self.job.num_envs, index)[self.env_indices]
        with self._own_globals(Stream.GLOBALS_AT_RESET, index):
            self.obs = self.envs.reset(seeds.tolist())
        self.runner.state = self.policy.initial_state(count)
        self.score = np.zeros(count)
        self.episode_starts = np.full(count, self.steps_taken)
        if self._owes_a_rehearsal:
            self._owes_a_rehearsal = False
            require_valid(self.obs, self.policy.obs_spaces)
            self._rehearse()

    def unroll(
        self, index: int, weights: np.ndarray, version: int, plan: Plan | None = None, tracing: Tracing | None = None
    ) -> Unroll:
        """Play the run's unroll number `index`."""
        job = self.job
        if plan and plan.levels is not None:
            self.envs.follow(plan.levels[self.env_indices.start : self.env_indices.stop])
        if plan and plan.restart:
            self.obs = {}
        self.start(index)
        self.weights.unpack(weights)

        warm_up = index * job.unroll_length * job.num_envs < job.warmup_steps
        first_state = self.runner.state.clone()
        tape = Tape(self.envs.obs_spaces, job.unroll_length, len(self.env_indices), pinned=not self.runner.on_host)
        tracer = Tracer(tracing, self.envs, self.env_indices, self.steps_taken) if tracing else None
        noise = self._noise(index, warm_up)
        try:
            fused = None if warm_up or tracer else self._play_fused(tape, noise)
            action, record = fused or self._play_step_by_step(tape, noise, tracer, index, warm_up)
        finally:  # a bad observation can break the network without naming itself
            require_valid(tape.seen(), self.policy.obs_spaces)

        unroll = self._assembled(tape, action, record, first_state, WARM_UP if warm_up else version)
        unroll.traces = tracer.finish(tape.episodes) if tracer else []
        return unroll

    def _play_step_by_step(
        self, tape: Tape, noise: Tensor, tracer: Tracer | None, index: int, warm_up: bool
    ) -> tuple[Tensor, Record]:
        self.runner.begin(noise, warm_up=warm_up)
        with self._own_globals(Stream.GLOBALS_IN_UNROLL, index):
            self._play(tape, tracer)
        return self.runner.finish(tape.see(self.obs))

    def _play_fused(self, tape: Tape, noise: Tensor) -> tuple[Tensor, Record] | None:
        result = self.fused.play(self.runner.state, noise) if self.fused else None
        if not (self.fused and result):
            return None
        played, self.runner.state = result
        envs = self.fused.envs
        self.obs = envs.observations()
        last_obs = tape.fill(played.obs, self.obs, played.reward, played.terminated, played.truncated)
        for t in np.unique(tape.truncated.nonzero()[0]).tolist():
            final_obs = map_leaves(lambda entry: entry.cpu().numpy(), envs.entries(played.reached[t]))
            for row in tape.truncated[t].nonzero()[0].tolist():
                tape.record_truncation(t, row, final_obs, played.memory[t])
        self.score, lengths = tape.note_episodes(self.env_indices, self.score, self.steps_taken - self.episode_starts)
        self.steps_taken += len(noise)
        self.episode_starts = self.steps_taken - lengths
        last = self.runner.look(last_obs, self.runner.state)
        return played.action, {name: torch.cat([rows, last[name][None]]) for name, rows in played.record.items()}

    @torch.inference_mode()
    def _play(self, tape: Tape, tracer: Tracer | None) -> None:
        step_envs = (tracer or self.envs).step
        for t in range(self.job.unroll_length):
            step = step_envs(self.runner.act(tape.see(self.obs)))
            tape.record(t, step)
            self.obs = step.obs
            self.score += step.reward
            self.steps_taken += 1
            if step.active is not None:
                self.episode_starts += ~step.active
            if np.count_nonzero(step.terminated) or np.count_nonzero(step.truncated):
                self._end_episodes(tape, t, step)
                if self.job.stop_at_ends:
                    tape.cut(t + 1)
                    return

    def _end_episodes(self, tape: Tape, t: int, step: Step) -> None:
        for row in step.truncated.nonzero()[0].tolist():
            assert step.final_obs, "an environment that truncates must give its final observation"
            tape.record_truncation(t, row, step.final_obs, self.runner.state)
        for row in step.finished.nonzero()[0].tolist():
            length = self.steps_taken - int(self.episode_starts[row])
            info = (step.info or {}).get(row, {})
            tape.episodes.append(Episode(t, self.env_indices[row], float(self.score[row]), length, info))
            self.score[row] = 0
            self.episode_starts[row] = self.steps_taken
        self.runner.clear(step.terminated | step.truncated)

    def _assembled(self, tape: Tape, action: Tensor, record: Record, first_state: Tensor, version: int) -> Unroll:
        dtype = self.policy.dtype
        length, width = tape.reward.shape
        truncated = torch.from_numpy(tape.truncated)
        final_obs, final_state = tape.finals(first_state[:0])
        value = next_value = torch.zeros(length, width, 0, dtype=dtype)
        if self.policy.estimates_values:
            value, next_value = self._values(record, final_obs, final_state, truncated)
        elif unread := record.keys() & {"value", "features"}:
            raise ConfigError(
                f"The policy records '{min(unread)}', which needs `estimates_values`. Set it, or use another name."
            )
        behaviour = record["behaviour"][:-1] if "behaviour" in record else torch.zeros(*action.shape, 0, dtype=dtype)
        extras = {name: rows[:-1].cpu() for name, rows in record.items() if name not in _OWN_FIELDS}
        if tape.active is not None:
            extras["valid"] = torch.from_numpy(tape.active)
        if self.job.feature_size:
            extras["features"] = record["features"][:-1, :, : self.job.feature_size].half().cpu()
        return Unroll(
            obs=tape.obs,
            action=action.cpu(),
            behaviour=behaviour.cpu(),
            value=value.cpu(),
            next_value=next_value.cpu().contiguous(),
            reward=torch.from_numpy(tape.reward).to(dtype),
            raw_reward=torch.from_numpy(tape.raw_reward).to(dtype),
            terminated=torch.from_numpy(tape.terminated),
            truncated=truncated,
            resets=torch.from_numpy(tape.terminated | tape.truncated),
            state=first_state.cpu(),
            version=torch.full((width,), version),
            fresh=torch.ones(width, dtype=torch.bool),
            cutoffs=truncated.sum(0),
            final_obs=final_obs,
            final_state=final_state.cpu(),
            extras=extras,
            episodes=tape.episodes,
        )

    def _values(self, record: Record, final_obs: Obs, final_state: Tensor, truncated: Tensor) -> tuple[Tensor, Tensor]:
        """Return the values of the states that the steps began in, and of those that they reached."""
        policy = self.policy
        values = self._values_of_all(record)
        if not len(final_state):
            return values[:-1], values[1:]
        final_values = policy.values(self.runner.look(final_obs, final_state))
        return values[:-1], policy.streams.next_values(values, final_values, truncated.to(values.device))

    def _own_globals(self, stream: Stream, index: int) -> AbstractContextManager[None]:
        """Seed `np.random`, `random` and torch for environments that draw from them, apart from the learner's draws."""
        if not self.envs.draws_from_globals:
            return nullcontext()
        if threading.current_thread() is not threading.main_thread():  # the learner may be drawing at this moment
            return nullcontext()
        return seeded_globals(int(derive(self.job.seed, stream, self.env_indices.start + 1, index)[-1]))

    def _noise(self, index: int, warm_up: bool) -> Tensor:
        """Return [T, B, ...], drawn for each environment from a stream of its own."""
        user = self.policy.actions if warm_up else self.policy
        shape = (len(self.env_indices), self.job.unroll_length, *user.noise_shape)
        uniform = env_uniforms(self.job.seed, index, self.env_indices, math.prod(shape[1:]))
        noise = user.noise(torch.from_numpy(uniform).view(shape))
        return noise.transpose(0, 1).to(self.runner.device, self.policy.dtype).contiguous()

    def state_dict(self) -> Arrays | None:
        """Return arrays with a row for each environment, or None if no game in progress can be saved."""
        env_state = self.envs.state_dict() if self.obs else None
        if env_state is None:
            return None
        return {
            "state": self.runner.state.cpu().numpy(),
            "score": self.score,
            "length": self.steps_taken - self.episode_starts,
            **{f"obs/{name}": rows for name, rows in self.obs.items()},
            **{f"env/{name}": rows for name, rows in env_state.items()},
        }

    def load_state_dict(self, state: Arrays) -> None:
        """Take this actor's rows from the state of all environments."""
        own = {key: array[self.env_indices] for key, array in state.items()}
        self.envs.load_state_dict({key.removeprefix("env/"): x for key, x in own.items() if key.startswith("env/")})
        self.obs = {name: own[f"obs/{name}"] for name in self.envs.obs_spaces}
        self.runner.state = torch.from_numpy(own["state"]).to(self.runner.device, self.policy.dtype)
        self.score = own["score"]
        self.episode_starts = self.steps_taken - own["length"]

    def close(self) -> None:
        self.envs.close()
