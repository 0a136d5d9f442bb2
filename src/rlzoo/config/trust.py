"""Keeping a saved config from running code, or from sending anything to a server, unless the user trusts it."""

import sys
from collections.abc import Iterator
from typing import Any

import gymnasium

from rlzoo import schema
from rlzoo.config.objects import in_use, is_label
from rlzoo.config.run import RunConfig, choose
from rlzoo.envs.gym_ids import package_of, split_id
from rlzoo.envs.gym_wrappers import NamedWrapper
from rlzoo.errors import ConfigError

ADVICE = "Add trust=true if you trust it."


@schema.settings
class _Code:
    """The settings of an environment that can name code. They are read as its own are, which take bytes for text."""

    id: str = ""
    wrappers: list[str | dict[str, Any]] | None = None


def needs_trust(config: RunConfig) -> bool:
    """Return whether a new process would evaluate this config's run only with `trust`."""
    return any(_dangers(config, imported={"gymnasium.wrappers"}))


def needs_trust_to_resume(config: RunConfig) -> bool:
    """Unlike evaluating, resuming also starts the tracker."""
    return needs_trust(config) or bool(_destination(config.tracker))


def check_trusted(saved: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Refuse what comes from the saved config, and not from the user's overrides."""
    if wanted["trust"]:
        return
    imported = set(sys.modules)
    saved_dangers = set(_dangers(schema.parse(RunConfig, saved), imported))
    for danger in _dangers(schema.parse(RunConfig, wanted), imported):
        if danger in saved_dangers:
            raise ConfigError(f"This run's config would {danger}")


def _destination(tracker: dict[str, Any]) -> str | None:
    part, settings = choose("tracker", tracker)
    return part.destination(settings)


def _dangers(config: RunConfig, imported: set[str]) -> Iterator[str]:
    for env in (config.env, config.test.env):
        code = schema.parse(_Code, {key: env[key] for key in ("id", "wrappers") if _may_name_code(env, key)}, "env.")
        module, name = split_id(code.id)
        if module and not is_label(code.id):
            yield from _of_an_env(module, name, imported)
        for entry in code.wrappers or ():
            yield from _of_a_wrapper(NamedWrapper.parse(entry), imported)
    if config.encoder and not is_label(config.encoder) and not in_use().encoder:
        yield f"call {config.encoder} to make its encoder. {ADVICE}"


def _may_name_code(env: dict[str, Any], key: str) -> bool:
    if key == "id":  # a user's own part may have a number of that name
        return isinstance(env.get(key), str | bytes | bytearray)
    return bool(env.get(key))


def _of_an_env(module: str, name: str, imported: set[str]) -> Iterator[str]:
    package = package_of(name)
    if package and package.module == module and not name.isidentifier():
        return  # the id alone would import the same package, and it cannot be the name of a function there
    if module not in imported:
        yield _importing(module)
    elif name not in gymnasium.registry and (member := _member(module, name)) and not _is_a(member, gymnasium.Env):
        yield f"call {module}:{name} to make its environment. {ADVICE}"  # it could be `subprocess:run`


def _of_a_wrapper(wrapper: NamedWrapper, imported: set[str]) -> Iterator[str]:
    if wrapper.module not in imported:
        yield _importing(wrapper.module)
    elif not _is_a(_member(wrapper.module, wrapper.name), gymnasium.Wrapper) or _holds_text(wrapper.kwargs):
        # Text could be a path to write to, such as `RecordVideo` takes.
        yield f"call {wrapper.module}:{wrapper.name} with {wrapper.kwargs} as a wrapper. {ADVICE}"


def _importing(module: str) -> str:
    return f"import the module '{module}', which runs its code. {ADVICE} In Python, you can also import it first."


def _member(module: str, name: str) -> Any:
    return vars(sys.modules[module]).get(name)  # `getattr` could make a lazy module import another


def _is_a(member: Any, base: type) -> bool:
    return isinstance(member, type) and issubclass(member, base)


def _holds_text(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_text, value.values()))
    if isinstance(value, list | tuple):
        return any(map(_holds_text, value))
    return not isinstance(value, int | float | None)
