"""A level family made of one Gymnasium environment."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import TimeLimit

from rlzoo.environment import Envs
from rlzoo.envs.gym_batch import GymEnvs, Info
from rlzoo.envs.level_queue import LevelQueue
from rlzoo.levels import LevelFamily
from rlzoo.spaces import Arrays


class GymFamily(LevelFamily):
    """Its environment is given each level as `reset(options={"level": level})`."""

    @abstractmethod
    def make_env(self, render: bool) -> gymnasium.Env: ...

    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        return _GymLevels(self, num_envs, render)


class _GymLevels(GymEnvs):
    def __init__(self, family: GymFamily, num_envs: int, render: bool) -> None:
        def make() -> gymnasium.Env:
            env = family.make_env(render)
            limit = family.max_episode_steps
            return TimeLimit(env, limit) if limit else env

        super().__init__(make, num_envs)
        self.queue = LevelQueue(family.sample, num_envs)

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self.queue.reseed(seeds)
        return super().reset(seeds)

    def begin(self, index: int, seed: int | None) -> tuple[Any, Info]:
        level = self.queue.take(np.array([index]))[0]
        return self.seeded_reset(index, seed, {"level": level})
