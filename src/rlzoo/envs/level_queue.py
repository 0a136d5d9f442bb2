"""The levels that a batch of environments will play next."""

from collections.abc import Callable, Sequence

import numpy as np

from rlzoo.levels import Levels
from rlzoo.spaces import Arrays

DRAWN_AT_ONCE = 8


class LevelQueue:
    """Hands out a plan's levels. Until there is a plan, each environment draws from `sample` with its own seed."""

    def __init__(self, sample: Callable[[np.random.Generator, int], Levels], num_envs: int) -> None:
        self.sample = sample
        self.planned = False
        self.seeds = np.zeros(num_envs, np.int64)
        self.taken = np.zeros(num_envs, np.int64)  # how many levels each environment has started

    def follow(self, levels: Levels) -> None:
        self.levels = levels.copy()
        self.planned = True
        self.taken[:] = 0

    def reseed(self, seeds: Sequence[int]) -> None:
        if not self.planned:
            self.seeds[:] = seeds
            self.taken[:] = 0
            self.levels = np.stack([self._draw(index) for index in range(len(seeds))])

    def take(self, env_indices: np.ndarray) -> Levels:
        """Return the next level of each of these environments."""
        levels = self.levels[env_indices, self.taken[env_indices] % self.levels.shape[1]]
        self.taken[env_indices] += 1
        if not self.planned:
            for index in env_indices[self.taken[env_indices] % DRAWN_AT_ONCE == 0]:
                self.levels[index] = self._draw(index)
        return levels

    def _draw(self, index: int) -> Levels:
        return self.sample(np.random.default_rng([self.seeds[index], self.taken[index]]), DRAWN_AT_ONCE)

    def state_dict(self) -> Arrays:
        planned = np.full(len(self.seeds), self.planned)
        return {
            "levels": self.levels.copy(),
            "seeds": self.seeds.copy(),
            "taken": self.taken.copy(),
            "planned": planned,
        }

    def load_state_dict(self, state: Arrays) -> None:
        self.levels = state["levels"].copy()
        self.seeds = state["seeds"].copy()
        self.taken = state["taken"].copy()
        self.planned = bool(state["planned"][0])
