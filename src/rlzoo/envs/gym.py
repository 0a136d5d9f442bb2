"""Any Gymnasium environment."""

from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import SyncVectorEnv, VectorEnv
from gymnasium.wrappers import TimeLimit

from rlzoo.environment import Envs
from rlzoo.envs.gym_batch import GymEnvs, GymOptions, random_seeds
from rlzoo.envs.gym_factory import AnyEnv, EnvFactory, as_factory
from rlzoo.envs.gym_ids import find_spec
from rlzoo.envs.gym_vector import VectorEnvs
from rlzoo.envs.gym_wrappers import NamedWrapper, wrapped
from rlzoo.errors import ConfigError
from rlzoo.levels import LevelFamily, Levels
from rlzoo.registry import register
from rlzoo.schema import Fixed, settings


@settings
class GymConfig(GymOptions):
    # A registered Gymnasium id, module:ID to import the module first, or module:NAME for a class or factory.
    id: Fixed[str]


@register("env", "gym")
class Gym(LevelFamily):
    """Holds the environment's class or factory, not its id, so that workers need not have registered it.

    To a curriculum, its levels are its reset seeds.
    """

    Config: type = GymConfig
    config: GymOptions

    def __init__(self, config: GymOptions, spec: EnvSpec | EnvFactory | None = None) -> None:
        """Without a `spec` or a factory, `config` must be a `GymConfig`, whose `id` names the environment."""
        super().__init__(config)
        self._registered: EnvSpec | None = None
        if spec is None:
            spec = find_spec(cast(GymConfig, config).id)
            spec = spec if spec.id in gymnasium.registry else as_factory(spec.entry_point)
        self.factory = spec if isinstance(spec, EnvFactory) else self._factory_of(spec)
        named = map(NamedWrapper.parse, config.wrappers)
        self.wrappers = [(wrapper.load(), wrapper.kwargs) for wrapper in named]

    def _factory_of(self, spec: EnvSpec) -> EnvFactory:
        limit = self.config.max_episode_steps or spec.max_episode_steps
        self._registered = replace(spec, max_episode_steps=limit, disable_env_checker=True, order_enforce=False)
        return EnvFactory(partial(_make_registered, self._registered), spec.id)

    @cached_property
    def spec(self) -> EnvSpec | None:
        if self._registered and not self.wrappers:
            return self._registered
        with closing(self._make(1, render=False)) as env:
            return env.spec

    @property
    def max_episode_steps(self) -> int | None:  # type: ignore[override]
        return self.config.max_episode_steps or (self.spec.max_episode_steps if self.spec else None)

    @property
    def solved_above(self) -> float | None:  # type: ignore[override]
        return self.spec.reward_threshold if self.spec else None

    def sample(self, rng: np.random.Generator, count: int) -> Levels:
        return random_seeds(rng, count)

    def numbered(self, numbers: range) -> Levels:
        return np.array(numbers)[:, None]

    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        """A factory of vector environments of its own size may give more than `num_envs`."""
        made = [self._make(num_envs, render)]
        size = made[0].num_envs if isinstance(made[0], VectorEnv) else 1
        while len(made) * size < num_envs:
            made.append(self._make(num_envs, render))
        if num_envs > size and made[0].unwrapped is made[1].unwrapped:
            raise ConfigError(f"{self.factory.name} returned the same environment twice. It must make a new one.")

        envs: Envs
        if type(made[0]) is SyncVectorEnv:  # it only steps them in turn, as `GymEnvs` does with less work
            singles = [env for vector in cast("list[SyncVectorEnv]", made) for env in vector.envs]
            for surplus in singles[num_envs:]:
                surplus.close()
            envs = GymEnvs(iter(singles).__next__, num_envs, self.config)
        elif isinstance(made[0], VectorEnv):
            envs = VectorEnvs(cast("list[VectorEnv]", made), self.config)
        else:
            envs = GymEnvs(iter(cast("list[gymnasium.Env]", made)).__next__, num_envs, self.config)
        if isinstance(made[0], VectorEnv) and not self._chooses_the_size:
            envs.own_size = size
        return envs

    @property
    def _chooses_the_size(self) -> bool:
        return self.factory.takes_a_size and "num_envs" not in self.config.kwargs

    def _make(self, num_envs: int, render: bool) -> AnyEnv:
        kwargs: dict[str, Any] = deepcopy(self.config.kwargs) | ({"render_mode": "rgb_array"} if render else {})
        try:
            size = {"num_envs": num_envs} if self._chooses_the_size else {}
            env = self.factory(**size | kwargs)
        except ConfigError:
            raise
        except Exception as error:
            if not kwargs and not isinstance(error, gymnasium.error.Error | TypeError):
                raise  # no setting is to blame, so the environment's author needs the traceback
            raise ConfigError(f"Cannot make {self.factory.name}: {type(error).__name__}: {error}") from error
        if self.config.max_episode_steps and not self._registered:
            env = _limited(env, self.config.max_episode_steps)
        for wrapper, arguments in self.wrappers:
            env = wrapped(env, wrapper, deepcopy(arguments))
        return env


def _make_registered(spec: EnvSpec, /, render_mode: str | None = None, **kwargs: Any) -> gymnasium.Env:
    if render_mode:  # not every environment takes it
        kwargs["render_mode"] = render_mode
    return gymnasium.make(spec, **kwargs)


def _limited(env: AnyEnv, steps: int) -> gymnasium.Env:
    if isinstance(env, VectorEnv):
        raise ConfigError("env.max_episode_steps cannot reach into a VectorEnv. Set the limit where you make it.")
    if env.spec and (env.spec.max_episode_steps or steps) < steps:
        raise ConfigError(
            f"env.max_episode_steps={steps} cannot lift the limit of {env.spec.max_episode_steps} that this "
            "environment is made with. Set the limit where you make it."
        )
    return TimeLimit(env, steps)
