"""Any Gymnasium environment."""

from copy import deepcopy
from dataclasses import replace
from importlib import import_module
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlzoo.environment import Envs
from rlzoo.envs.gym_batch import GymEnvs, GymOptions, random_seeds
from rlzoo.errors import ConfigError, unknown
from rlzoo.levels import LevelFamily, Levels
from rlzoo.registry import register
from rlzoo.schema import Fixed, settings


@settings
class GymConfig(GymOptions):
    id: Fixed[str]  # a registered Gymnasium id, module:ID to import the module first, or module:Class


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
        self.spec = spec or _find_spec(cast(GymConfig, config).id)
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


def split_id(name: str) -> tuple[str, str]:
    """Return the module that an id names, which is empty if it names none, and the rest of the id."""
    module, _, env_id = name.rpartition(":")
    return module, env_id


def _find_spec(name: str) -> EnvSpec:
    module, env_id = split_id(name)
    classes: dict[str, Any] = {}
    if module or env_id not in gymnasium.registry:
        try:
            members = vars(import_module(module or "ale_py"))  # which registers the Atari ids
        except ModuleNotFoundError as error:
            raise ConfigError(f"Cannot import env.id={name}: {error}.") from error
        if module:
            classes = {key: x for key, x in members.items() if isinstance(x, type) and issubclass(x, gymnasium.Env)}
    if env_id not in gymnasium.registry:
        if env_id in classes:
            return EnvSpec(env_id, classes[env_id])
        if module and "-v" not in env_id:
            raise unknown("environment class", env_id, classes, f"{module}:")
        if "." in env_id:
            raise ConfigError(f"Unknown Gymnasium id '{name}'. A class in a module is named module:Class.")
        raise unknown("Gymnasium id", env_id, gymnasium.registry)
    spec = gymnasium.registry[env_id]
    try:
        creator: Any = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
        return replace(spec, entry_point=creator)
    except (gymnasium.error.Error, ImportError) as error:
        raise ConfigError(f"Cannot make {env_id}: {error}") from error
