"""DeepSea, a test of exploration from bsuite (Osband et al., arXiv:1908.03568)."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from rlzoo.registry import register


@register("env", "deep_sea")
class DeepSea(gymnasium.Env):
    """Each step sinks one row and moves left or right. Moving right costs a little, and only doing so always pays 1.

    Which action means right differs from cell to cell, so random play finds the reward once in 2 ** size episodes.
    """

    def __init__(self, size: int = 10, mapping_seed: int = 0) -> None:
        self.size = size
        self.rightwards = np.random.default_rng(mapping_seed).integers(2, size=(size, size))
        self.observation_space = Discrete(size * size + 1)
        self.action_space = Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        self.row = self.column = 0
        return 0, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        right = action == self.rightwards[self.row, self.column]
        reward = right * ((self.column == self.size - 1) - 0.01 / self.size)
        self.row += 1
        self.column = min(self.column + 1, self.size - 1) if right else max(self.column - 1, 0)
        cell = min(self.row * self.size + self.column, self.size**2)  # all of the bottom is one observation
        return cell, float(reward), self.row == self.size, False, {}
