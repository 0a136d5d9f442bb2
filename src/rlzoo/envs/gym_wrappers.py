"""Gymnasium wrappers that a config names."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from rlzoo.envs.gym_factory import AnyEnv
from rlzoo.errors import ConfigError

TARGET = "_target_"  # as Hydra calls it


class NamedWrapper(NamedTuple):
    module: str
    name: str
    kwargs: dict[str, Any]

    @staticmethod
    def parse(entry: str | dict[str, Any]) -> "NamedWrapper":
        """Read an entry of `env.wrappers`, without importing anything."""
        kwargs = dict(entry) if isinstance(entry, dict) else {TARGET: entry}
        target = kwargs.pop(TARGET, None)
        if not isinstance(target, str):
            raise ConfigError(
                f"An entry of env.wrappers is a name, or a name under {TARGET} beside its arguments, "
                f"as in {{{TARGET}: TimeLimit, max_episode_steps: 100}}. Got {entry}."
            )
        module, _, name = target.rpartition(":" if ":" in target else ".")
        return NamedWrapper(module or "gymnasium.wrappers", name, kwargs)

    def load(self) -> Any:
        try:
            return resolve_name(f"{self.module}:{self.name}")
        except (ImportError, AttributeError, ValueError) as error:
            raise ConfigError(f"Cannot import {self.module}:{self.name}, of env.wrappers: {error}.") from error


def wrapped(env: AnyEnv, wrapper: Any, kwargs: dict[str, Any]) -> AnyEnv:
    name = getattr(wrapper, "__name__", wrapper)
    try:
        outer = wrapper(env, **kwargs)
    except (TypeError, ValueError, AssertionError) as error:  # with which wrappers refuse arguments and spaces
        raise ConfigError(f"Cannot apply {name}, of env.wrappers: {type(error).__name__}: {error}") from error
    if not isinstance(outer, AnyEnv):
        raise ConfigError(f"{name}, of env.wrappers, must return an environment, not {type(outer).__name__}.")
    return outer
