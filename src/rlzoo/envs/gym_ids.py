"""Finding the environment that a Gymnasium id names."""

import re
from dataclasses import replace
from functools import partial
from importlib import import_module
from inspect import isfunction
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, load_env_creator
from gymnasium.vector import VectorEnv

from rlzoo.envs.box2d import require_box2d
from rlzoo.envs.games import option_for_atari_id
from rlzoo.errors import ConfigError, unknown


class Package(NamedTuple):
    """A package that registers its environments when it is imported."""

    module: str
    requirement: str  # for pip
    ids: str  # a pattern for how its ids begin


PACKAGES = (
    Package("minigrid", "minigrid", r"(MiniGrid|BabyAI)-"),
    Package("miniworld", "miniworld", r"MiniWorld-"),
    Package(
        "highway_env",
        "highway-env",
        r"(highway|merge|roundabout|parking|intersection|racetrack|exit|lane-keeping|two-way|u-turn|random-road)-",
    ),
    Package(
        "gymnasium_robotics",
        "gymnasium-robotics",
        r"Fetch(Reach|Push|Slide|Pick)|Hand(Reach|Manipulate)|AdroitHand|(Point|Ant)Maze_|FrankaKitchen",
    ),
    Package("panda_gym", "panda-gym", r"Panda(Reach|Push|Slide|Pick|Stack|Flip)"),
    Package("shimmy", "shimmy[dm-control]", r"dm_control/"),
)


def split_id(name: str) -> tuple[str, str]:
    """Return the module that an id names, which is empty if it names none, and the rest of the id."""
    module, _, env_id = name.rpartition(":")
    return module, env_id


def find_spec(name: str) -> EnvSpec:
    module, env_id = split_id(name)
    members: dict[str, Any] = {}
    if module:
        try:
            members = vars(import_module(module))
        except ModuleNotFoundError as error:
            raise ConfigError(f"Cannot import env.id={name}: {error}.") from error
    elif env_id not in gymnasium.registry:
        _import_the_package_of(env_id)
    if env_id not in gymnasium.registry:
        makers = {key: member for key, member in members.items() if _can_make_an_env(member)}
        if env_id in makers:
            return EnvSpec(env_id, makers[env_id])
        if module and "-v" not in env_id:
            raise unknown("environment class or factory", env_id, makers, f"{module}:")
        if "." in env_id:
            raise ConfigError(f"Unknown Gymnasium id '{name}'. A class or factory in a module is named module:NAME.")
        raise _unknown_id(module, env_id)
    spec = gymnasium.registry[env_id]
    if str(spec.entry_point).startswith("gymnasium.envs.box2d"):
        require_box2d(env_id)
    try:
        creator: Any = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
        if getattr(creator, "__module__", None) == "gymnasium.envs":
            creator()  # it stands in for a withdrawn id such as Hopper-v3, and only raises the reason
        return replace(spec, entry_point=creator)
    except (gymnasium.error.Error, ImportError) as error:
        newest = get_env_id(spec.namespace, spec.name, find_highest_version(spec.namespace, spec.name))
        hint = f" Its newest version is {newest}." if newest != env_id else ""
        raise ConfigError(f"Cannot make {env_id}: {error}{hint}") from error


def package_of(env_id: str) -> Package | None:
    """Return the well-known package whose ids look like this one."""
    return next((package for package in PACKAGES if re.match(package.ids, env_id, re.IGNORECASE)), None)


def _import_the_package_of(env_id: str) -> None:
    package = package_of(env_id)
    if not package:
        import_module("ale_py")  # whose ids have no common form
        return
    try:
        import_module(package.module)
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"{env_id} needs the package {package.module} ({error}). Run: pip install '{package.requirement}'"
        ) from error


def _unknown_id(module: str, env_id: str) -> ConfigError:
    if game := option_for_atari_id(env_id):
        return ConfigError(f"ALE no longer has the id {env_id}. For that game, use {game}")
    error = unknown("Gymnasium id", env_id, gymnasium.registry)
    if module:
        return error
    return ConfigError(f"{error} If a module registers it, name that too: env=MODULE:{env_id}")


def _can_make_an_env(member: Any) -> bool:
    if isinstance(member, type):
        return issubclass(member, gymnasium.Env | VectorEnv)
    return isfunction(member) or isinstance(member, partial)
