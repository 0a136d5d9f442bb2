"""A choice among some of an environment's actions."""

from typing import Annotated

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, Space
from pydantic import Field

from rlzoo.environment import Envs, Step
from rlzoo.envs.wrapper import Wrapper
from rlzoo.errors import ConfigError
from rlzoo.registry import register
from rlzoo.schema import settings
from rlzoo.spaces import Arrays, bounds


@settings
class SelectActionsConfig:
    actions: Annotated[list[int], Field(min_length=1)]  # the actions to keep, by the environment's own numbers


@register("preprocess", "select_actions")
class SelectActions(Wrapper):
    Config = SelectActionsConfig
    config: SelectActionsConfig

    def __init__(self, config: SelectActionsConfig, inner: Envs) -> None:
        super().__init__(config, inner)
        space = inner.action_space
        if not (isinstance(space, Discrete) and all(map(space.contains, config.actions))):
            raise ConfigError(f"preprocess.select_actions.actions={config.actions} are not all actions of {space}.")
        self.actions = np.array(config.actions)
        self.action_space = Discrete(len(config.actions))
        self.mask_indices = self.actions - space.start  # where the environment's mask has them
        self.mask = self.mask_entry if self.mask_entry in self.obs_spaces else None
        if self.mask:
            self.obs_spaces[self.mask] = self._kept(self.obs_spaces[self.mask], int(space.n))

    def _kept(self, mask: Space, count: int) -> Space:
        """Return the space of the mask's elements for the actions that are kept."""
        if mask.shape != (count,):
            raise ConfigError(f"A mask needs an element for each of the {count} actions, but '{self.mask}' is {mask}.")
        if not isinstance(mask, Box):
            return MultiBinary(len(self.mask_indices))
        low, high = bounds(mask)
        return Box(low[self.mask_indices], high[self.mask_indices], dtype=low.dtype.type)

    def observe(self, obs: Arrays) -> Arrays:
        if not self.mask:
            return obs
        return obs | {self.mask: obs[self.mask][:, self.mask_indices]}

    def step(self, actions: np.ndarray) -> Step:
        return super().step(self.actions[actions])
