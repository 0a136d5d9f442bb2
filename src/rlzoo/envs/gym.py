"""Any Gymnasium environment."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import field, replace
from importlib import import_module
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlzoo.environment import Envs, Step
from rlzoo.envs.level_queue import LevelQueue
from rlzoo.envs.text_picture import text_picture
from rlzoo.errors import ConfigError, unknown
from rlzoo.levels import LevelFamily, Levels
from rlzoo.registry import register
from rlzoo.schema import Count, Fixed, settings
from rlzoo.spaces import BARE, SUPPORTED, Arrays, Spaces, allocate, flat_obs, flat_spaces, shape_of

log = logging.getLogger(__name__)


@settings
class GymOptions:
    kwargs: dict[str, Any] = field(default_factory=dict)  # for the environment's constructor
    max_episode_steps: Count | None = None  # null keeps the registered limit
    reset_options: dict[str, Any] | None = None  # passed to every reset
    info_keys: Fixed[list[str]] = field(default_factory=list)  # numbers in an episode's last info, for episodes.csv


@settings
class GymConfig(GymOptions):
    id: Fixed[str]  # a registered id, module:ID to import the module first, or module:Class


@register("env", "gym")
class Gym(LevelFamily):
    """Holds the environment's class, not its id, so that workers need not have registered it.

    To a curriculum, its levels are its reset seeds.
    """

    Config: type = GymConfig

    def __init__(self, config: Any, spec: EnvSpec | None = None) -> None:
        super().__init__(config)
        self.spec = spec or _find_spec(config.id)
        self.max_episode_steps = config.max_episode_steps or self.spec.max_episode_steps
        self.solved_above = self.spec.reward_threshold

    def sample(self, rng: np.random.Generator, count: int) -> Levels:
        return _random_seeds(rng, count)

    def numbered(self, numbers: range) -> Levels:
        return np.array(numbers)[:, None]

    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        kwargs = self.config.kwargs | ({"render_mode": "rgb_array"} if render else {})
        spec = replace(
            self.spec, max_episode_steps=self.max_episode_steps, disable_env_checker=True, order_enforce=False
        )
        try:
            return GymEnvs(lambda: gymnasium.make(spec, **kwargs), num_envs, self.config)
        except Exception as error:
            if not kwargs and not isinstance(error, gymnasium.error.Error | TypeError):
                raise  # no setting is to blame, so the environment's author needs the traceback
            raise ConfigError(f"Cannot make {spec.id}: {type(error).__name__}: {error}") from error


def _random_seeds(rng: np.random.Generator, count: int) -> Levels:
    return rng.integers(2**31, size=(count, 1))


def _find_spec(name: str) -> EnvSpec:
    module, _, env_id = name.rpartition(":")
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


class GymEnvs(Envs):
    """Single environments stepped in turn.

    Gymnasium's own vector classes are slower, and by default pass off each reset as a step.
    """

    def __init__(self, make: Callable[[], gymnasium.Env], num_envs: int, options: GymOptions | None = None) -> None:
        self.envs, self.num_envs, self.options = [make() for _ in range(num_envs)], num_envs, options or GymOptions()
        self.obs_spaces, self.action_space = flat_spaces(self.envs[0].observation_space), self.envs[0].action_space
        self.steps_per_second = self.envs[0].metadata.get("render_fps") or self.steps_per_second
        # Other entries are refused by the policy, unless a wrapper has dropped them by then.
        self._entries: Spaces = {name: space for name, space in self.obs_spaces.items() if isinstance(space, SUPPORTED)}
        self._obs, self._final_obs = allocate(self._entries, num_envs), allocate(self._entries, num_envs)
        self.queue, self._unchecked_keys = LevelQueue(_random_seeds, num_envs), set(self.options.info_keys)
        self._bare = not isinstance(self.envs[0].observation_space, gymnasium.spaces.Dict | gymnasium.spaces.Tuple)

    def follow(self, levels: Levels) -> None:
        self.queue.follow(levels)

    def begin(self, slot: int, seed: int | None) -> Any:
        """Start an episode and return its first observation."""
        seed = self.queue.take(np.array([slot])).item() if self.queue.planned else seed
        return self.envs[slot].reset(seed=seed, options=self.options.reset_options)[0]

    def reset(self, seeds: Sequence[int]) -> Arrays:
        for slot, seed in enumerate(seeds):
            obs = self.begin(slot, int(seed))
            for name, entry in flat_obs(obs, self._entries).items():
                if np.shape(entry) != shape_of(self.obs_spaces[name]):  # copying could broadcast it unnoticed
                    raise ConfigError(
                        f"'{name}' has shape {np.shape(entry)}, but its space is {self.obs_spaces[name]}."
                    )
            self._copy(obs, self._obs, slot)
        return self._obs

    def step(self, actions: np.ndarray) -> Step:
        reward, (terminated, truncated) = np.empty(self.num_envs), np.zeros((2, self.num_envs), bool)
        infos, whole = {}, {}
        for slot, (env, action) in enumerate(zip(self.envs, actions, strict=True)):
            obs, reward[slot], is_terminal, is_cut, info = env.step(action)
            whole[slot] = info
            if is_terminal or is_cut:
                (terminated if is_terminal else truncated)[slot] = True
                self._copy(obs, self._final_obs, slot)  # before the reset, which may write to the same array
                infos[slot] = {key: _number(key, info[key]) for key in self.options.info_keys if key in info}
                self._check_keys(info)
                whole[slot] = dict(info)  # which the reset may change too
                obs = self.begin(slot, None)
            self._copy(obs, self._obs, slot)
        return Step(self._obs, reward, terminated, truncated, terminated | truncated, self._final_obs, infos, whole)

    def _check_keys(self, info: dict[str, Any]) -> None:
        for key in self._unchecked_keys - info.keys():
            log.warning("env.info_keys has %s, but an episode ended with only these: %s.", key, list(info))
        self._unchecked_keys.clear()

    def _copy(self, obs: Any, batch: Arrays, slot: int) -> None:
        if self._bare:
            batch[BARE][slot] = obs
        else:
            for name, entry in flat_obs(obs, self._entries).items():
                batch[name][slot] = entry

    def render(self) -> np.ndarray:
        env = self.envs[0]
        if env.render_mode == "ansi":
            return text_picture(str(env.render()))
        picture: Any = env.render() if "rgb_array" in env.metadata["render_modes"] else None
        return super().render() if picture is None else np.array(picture)

    def close(self) -> None:
        for env in self.envs:
            env.close()


def _number(key: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ConfigError(f"env.info_keys takes numbers, but info['{key}'] is {value!r}.") from None
