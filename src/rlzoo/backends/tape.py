"""What an actor records of its environments during one unroll."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from rlzoo.environment import Step
from rlzoo.spaces import Arrays, Spaces, allocate
from rlzoo.unroll import Episode, Obs


class Tape:
    """Room for [length, width] steps. The observations are `pinned` if they are bound for a GPU."""

    def __init__(self, entries: Spaces, length: int, width: int, *, pinned: bool) -> None:
        self.obs = {
            name: torch.empty(length + 1, width, *one.shape, dtype=torch.from_numpy(one).dtype, pin_memory=pinned)
            for name, one in allocate(entries).items()
        }
        self._arrays = {name: tensor.numpy() for name, tensor in self.obs.items()}
        self._seen = 0  # the rows of `obs` that are filled
        self.reward = np.empty((length, width))
        self.raw_reward = np.empty((length, width))
        self.terminated = np.empty((length, width), bool)
        self.truncated = np.empty((length, width), bool)
        self.active: np.ndarray | None = None  # [length, width], once a step has said which are
        self.episodes: list[Episode] = []
        self._truncations: dict[tuple[int, int], tuple[Arrays, Tensor]] = {}  # by trajectory and time

    @cached_property
    def _rows(self) -> list[Obs]:
        return [dict(zip(self.obs, row, strict=True)) for row in zip(*self.obs.values(), strict=True)]

    def fill(self, obs: Obs, last_obs: Arrays, reward: Tensor, terminated: Tensor, truncated: Tensor) -> Obs:
        """Take a whole unroll at once, and return the last observations as tensors."""
        for name, array in self._arrays.items():
            self.obs[name][:-1] = obs[name]
            array[-1] = last_obs[name]
        self._seen = len(reward) + 1
        self.reward[:] = self.raw_reward[:] = reward.cpu().numpy()
        self.terminated[:] = terminated.cpu().numpy()
        self.truncated[:] = truncated.cpu().numpy()
        return {name: entry[-1] for name, entry in self.obs.items()}

    def note_episodes(self, env_indices: range, score: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """After `fill`, list the episodes that ended. It takes and returns the scores and lengths of the others."""
        totals = score + self.raw_reward.cumsum(0)
        times, rows = (self.terminated | self.truncated).nonzero()
        counted = [0.0] * len(score)  # of each total, in episodes that have ended
        starts = (-length).tolist()
        for t, row, total in zip(times.tolist(), rows.tolist(), totals[times, rows].tolist(), strict=True):
            self.episodes.append(Episode(t, env_indices[row], total - counted[row], t + 1 - starts[row], {}))
            counted[row] = total
            starts[row] = t + 1
        return totals[-1] - counted, len(totals) - np.array(starts)

    def see(self, obs: Arrays) -> Obs:
        """Copy in the next observations, and return them as tensors."""
        t = self._seen
        for name, array in self._arrays.items():
            array[t] = obs[name]
        self._seen = t + 1
        return self._rows[t]

    def seen(self) -> Arrays:
        return {name: array[: self._seen] for name, array in self._arrays.items()}

    def record(self, t: int, step: Step) -> None:
        self.raw_reward[t] = step.reward
        self.reward[t] = step.reward if step.shaped_reward is None else step.shaped_reward
        self.terminated[t] = step.terminated
        self.truncated[t] = step.truncated
        if step.active is not None:
            if self.active is None:
                self.active = np.ones_like(self.terminated)
            self.active[t] = step.active

    def record_truncation(self, t: int, trajectory: int, final_obs: Arrays, state: Tensor) -> None:
        own_obs = {name: rows[trajectory].copy() for name, rows in final_obs.items()}
        self._truncations[trajectory, t] = own_obs, state[trajectory].clone()

    def cut(self, length: int) -> None:
        self.obs = {name: tensor[: length + 1] for name, tensor in self.obs.items()}
        self.reward = self.reward[:length]
        self.raw_reward = self.raw_reward[:length]
        self.terminated = self.terminated[:length]
        self.truncated = self.truncated[:length]
        self.active = None if self.active is None else self.active[:length]

    def finals(self, no_states: Tensor) -> tuple[Obs, Tensor]:
        """Return the final observations and recurrent states, trajectory by trajectory. `no_states` is [0, R]."""
        finals = [self._truncations[key] for key in sorted(self._truncations)]
        final_obs = {}
        for name, array in self._arrays.items():
            rows = np.array([obs[name] for obs, _ in finals], array.dtype)
            final_obs[name] = torch.from_numpy(rows.reshape(-1, *array.shape[2:]))
        return final_obs, torch.cat([no_states, *(state[None] for _, state in finals)])
