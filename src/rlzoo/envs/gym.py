"""Any Gymnasium environment."""

from copy import deepcopy
from dataclasses import replace
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlzoo.environment import Envs
from rlzoo.envs.gym_batch import GymEnvs, GymOptions, random_seeds
from rlzoo.envs.gym_ids import find_spec
from rlzoo.errors import ConfigError
from rlzoo.levels import LevelFamily, Levels
from rlzoo.registry import register
from rlzoo.schema import Fixed, settings


@settings
class GymConfig(GymOptions):
    id: Fixed[
        str
    ]  # a registered Gymnasium id, module:ID to import the module first, or module:NAME for a class or factory


@register("env", "gym")
class Gym(LevelFamily):
    """Holds the environment's class, not its id, so that workers need not have registered it.

    To a curriculum, its levels are its reset seeds.
    """

    Config: type = GymConfig
    config: GymOptions

    def __init__(self, config: GymOptions, spec: EnvSpec | None = None) -> None:
        """Without a `spec`, `config` must be a `GymConfig`, whose `id` names the environment."""
        super().__init__(config)
        self.spec = spec or find_spec(cast(GymConfig, config).id)
        self.max_episode_steps = config.max_episode_steps or self.spec.max_episode_steps
        self.solved_above = self.spec.reward_threshold

    def sample(self, rng: np.random.Generator, count: int) -> Levels:
        return random_seeds(rng, count)

    def numbered(self, numbers: range) -> Levels:
        return np.array(numbers)[:, None]

    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        kwargs: dict[str, Any] = self.config.kwargs | ({"render_mode": "rgb_array"} if render else {})
        spec = replace(
            self.spec, max_episode_steps=self.max_episode_steps, disable_env_checker=True, order_enforce=False
        )
        try:
            return GymEnvs(lambda: gymnasium.make(spec, **deepcopy(kwargs)), num_envs, self.config)
        except ConfigError:
            raise
        except Exception as error:
            if not kwargs and not isinstance(error, gymnasium.error.Error | TypeError):
                raise  # no setting is to blame, so the environment's author needs the traceback
            raise ConfigError(f"Cannot make {spec.id}: {type(error).__name__}: {error}") from error
