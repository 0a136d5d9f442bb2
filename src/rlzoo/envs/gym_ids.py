"""Finding the environment that a Gymnasium id names."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from inspect import isfunction
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import VectorEnv

from rlzoo.errors import ConfigError, unknown


def split_id(name: str) -> tuple[str, str]:
    """Return the module that an id names, which is empty if it names none, and the rest of the id."""
    module, _, env_id = name.rpartition(":")
    return module, env_id


def find_spec(name: str) -> EnvSpec:
    module, env_id = split_id(name)
    members: dict[str, Any] = {}
    if module or env_id not in gymnasium.registry:
        try:
            members = vars(import_module(module or "ale_py"))  # which registers the Atari ids
        except ModuleNotFoundError as error:
            raise ConfigError(f"Cannot import env.id={name}: {error}.") from error
    if env_id not in gymnasium.registry:
        makers = {key: member for key, member in members.items() if module and _can_make_an_env(member)}
        if env_id in makers:
            return EnvSpec(env_id, makers[env_id])
        if module and "-v" not in env_id:
            raise unknown("environment class or factory", env_id, makers, f"{module}:")
        if "." in env_id:
            raise ConfigError(f"Unknown Gymnasium id '{name}'. A class or factory in a module is named module:NAME.")
        raise unknown("Gymnasium id", env_id, gymnasium.registry)
    spec = gymnasium.registry[env_id]
    try:
        creator: Any = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
        return replace(spec, entry_point=creator)
    except (gymnasium.error.Error, ImportError) as error:
        raise ConfigError(f"Cannot make {env_id}: {error}") from error


def _can_make_an_env(member: Any) -> bool:
    if isinstance(member, type):
        return issubclass(member, gymnasium.Env | VectorEnv)
    return isfunction(member) or isinstance(member, partial)
