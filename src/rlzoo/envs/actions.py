"""A choice among some of an environment's actions."""

from typing import Annotated

import numpy as np
from gymnasium.spaces import Discrete
from pydantic import Field

from rlzoo.environment import Envs, Step
from rlzoo.envs.wrapper import Wrapper
from rlzoo.errors import ConfigError
from rlzoo.registry import register
from rlzoo.schema import settings


@settings
class SelectActionsConfig:
    actions: Annotated[list[int], Field(min_length=1)]  # those to keep, by the environment's numbers


@register("preprocess", "select_actions")
class SelectActions(Wrapper):
    Config = SelectActionsConfig

    def __init__(self, config: SelectActionsConfig, inner: Envs) -> None:
        super().__init__(config, inner)
        space = inner.action_space
        if not (isinstance(space, Discrete) and all(map(space.contains, config.actions))):
            raise ConfigError(f"preprocess.select_actions.actions={config.actions} are not all actions of {space}.")
        self.actions, self.action_space = np.array(config.actions), Discrete(len(config.actions))

    def step(self, actions: np.ndarray) -> Step:
        return self.inner.step(self.actions[actions])
