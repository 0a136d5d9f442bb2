"""The classes that a config can name: rlzoo's own, installed plugins', and those registered at run time."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from types import ModuleType
from typing import Any, TypeVar

from rlzoo.errors import ConfigError, unknown

# Where each config group's built-in parts live. Those modules are imported when the group is first needed.
PACKAGES = {
    "algo": ["algos"],
    "env": ["envs"],
    "preprocess": ["envs", "networks", "transforms"],
    "intrinsic": ["transforms"],
    "network": ["networks"],
    "optimizer": ["optim"],
    "replay": ["replay"],
    "curriculum": ["curricula"],
    "backend": ["backends"],
    "tracker": ["monitoring.trackers"],
}

# Replay's rules are no config groups: `replay.insertion` and `replay.sampling` name them. All of a kind are
# subclasses of the built-in rule that is given here.
BASE_RULES = {"insertion": "oldest", "sampling": "uniform"}

_packages = PACKAGES | {group: ["replay"] for group in BASE_RULES}
_parts: dict[str, dict[str, type]] = {group: {} for group in _packages}

Part = TypeVar("Part", bound=type)


def register(group: str, name: str) -> Callable[[Part], Part]:
    """Return a class decorator that makes `group=name` choose the class.

    The groups "insertion" and "sampling" hold replay's rules, which are chosen as in `replay.sampling=name`.
    A name can be registered again, as a notebook cell does when it is run twice, unless it is built in.
    """
    if group not in _parts:
        raise unknown("group", group, _parts)
    if not isinstance(name, str) or not name:
        raise ConfigError(f"register takes a name, as in @register({group!r}, 'mine'), not {name!r}.")

    def decorate(part: Part) -> Part:
        if not isinstance(part, type):
            message = f"{group}={name} must be a class, not {part!r}."
            if group == "env":
                message += " For a function that makes an environment, use gymnasium.register and env=gym."
            raise ConfigError(message)
        if not _is_built_in(part):
            _import_built_ins(group)
            if group in BASE_RULES:
                _check_rule(group, part)
            else:
                _check_settings(part)
            if name in _parts[group] and _is_built_in(_parts[group][name]):
                raise ConfigError(f"{group}={name} is built in. Register {part.__name__} under another name.")
        _parts[group][name] = part
        return part

    return decorate


def lookup(group: str, name: str) -> Any:
    """Return the class registered as `name`."""
    if name not in parts(group):
        raise unknown(group, str(name), parts(group))
    return _parts[group][name]


def parts(group: str) -> dict[str, type]:
    """Return every class of a group by name."""
    _import_built_ins(group)
    plugins()
    return _parts[group]


def added_parts(group: str) -> dict[str, type]:
    """Return the classes of a group that are not built in, without importing those that are."""
    plugins()
    return {name: part for name, part in _parts[group].items() if not _is_built_in(part)}


@cache
def plugins() -> list[ModuleType]:
    """Import and return the modules that installed packages name in the `rlzoo.plugins` entry point."""
    return [import_module(entry.module) for entry in entry_points(group="rlzoo.plugins")]


def _check_rule(group: str, rule: type) -> None:
    base = _parts[group][BASE_RULES[group]]
    if not issubclass(rule, base):
        raise ConfigError(f"The {group} rule {rule.__name__} must be a subclass of {base.__module__}.{base.__name__}.")
    if hasattr(rule, "Config"):
        raise ConfigError(
            f"{rule.__name__}.Config would be ignored: a rule reads its buffer's settings. "
            "To add settings, register a subclass of the replay Buffered, with a Config that has them."
        )


def _check_settings(part: type) -> None:
    """Refuse a bad `Config` now: composing reads the settings of all of a group's parts, whichever is chosen."""
    import gymnasium  # here, so that importing rlzoo stays quick

    if not hasattr(part, "Config") and issubclass(part, gymnasium.Env):
        return
    config: Any = getattr(part, "Config", part)
    title = f"{part.__name__}.Config"
    if not (isinstance(config, type) and dataclasses.is_dataclass(config)):
        raise ConfigError(f"{title} must be a class with the decorator rlzoo.schema.settings, or another dataclass.")
    keys = {field.name for field in dataclasses.fields(config)}
    if "name" in keys:
        raise ConfigError(f"{title} cannot have a setting called `name`, which is the key that chooses the part.")
    has_own_settings = inspect.get_annotations(config) or keys & vars(config).keys()
    if has_own_settings and "__dataclass_fields__" not in vars(config):
        raise ConfigError(f"{title} needs the decorator rlzoo.schema.settings, or its own settings would be ignored.")


def _is_built_in(part: type) -> bool:
    return part.__module__.startswith("rlzoo.")


@cache
def _import_built_ins(group: str) -> None:
    for name in _packages[group]:
        package = import_module(f"rlzoo.{name}")
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            import_module(module.name)
