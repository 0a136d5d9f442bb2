"""Tensor-native environments that equal one of Gymnasium's, step for step."""

from typing import Any

import gymnasium
import numpy as np

from rlzoo.environment.tensors import Array, TensorEnvs, library_of
from rlzoo.spaces import BARE


class Twinned(TensorEnvs):
    """It takes its spaces and its pictures from its `twin`. Like that, it simulates in float64."""

    twin: str
    take_numpy = True

    def __init__(self, num_envs: int, max_episode_steps: int) -> None:
        super().__init__(num_envs, max_episode_steps)
        self._twin: Any = gymnasium.make(self.twin, render_mode="rgb_array").unwrapped
        self.obs_spaces = {BARE: self._twin.observation_space}
        self.action_space = self._twin.action_space
        self.steps_per_second = self._twin.metadata["render_fps"]

    def render(self) -> np.ndarray:
        self._twin.state = self.state[0]
        self._twin.last_u = None
        return self._twin.render()

    def close(self) -> None:
        self._twin.close()


def as_float32(array: Array) -> Array:
    return array.astype(np.float32) if library_of(array) is np else array.float()


def side_by_side(*variables: Array) -> Array:
    """Return [B] variables as [B, S]."""
    xp = library_of(variables[0])
    return np.array(variables).T.copy() if xp is np else xp.stack(variables, 1)  # `np.stack` takes three times as long
