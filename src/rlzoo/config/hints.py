"""Pointing from a key that does not exist, or that cannot take its value, to the one that the user meant."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rlzoo import registry, schema
from rlzoo.config.foreign_names import counterpart
from rlzoo.config.run import NAMED_GROUPS, schema_of
from rlzoo.envs.games import option_for_atari_id
from rlzoo.errors import ConfigError, UnknownKey

Values = dict[str, Any]

MOST_NAMED = 4  # keys or parts in one hint


@contextmanager
def explaining_unknown_keys(config: Values) -> Iterator[None]:
    """Look through the whole config for a better hint than a schema can give, which is its own nearest key."""
    try:
        yield
    except UnknownKey as error:
        hint = _for_an_id(error, config) or _for_another_part(error.key, config) or _for_another_name(error, config)
        if hint:
            raise ConfigError(f"Unknown key '{error.key}'. {hint}") from None
        raise


def refuse_plain_values_for_entries(preprocess: Values) -> None:
    """Refuse `preprocess.frame_stack=4`, and name the entry's settings."""
    for name, value in preprocess.items():
        if isinstance(value, dict | None):
            continue
        key = f"preprocess.{name}"
        entry_schema = schema_of(registry.lookup("preprocess", name))
        if isinstance(value, bool) or not schema.keys(entry_schema):
            raise ConfigError(f"{key} takes settings, not {value!r}. Add it with '{key}={{}}', or remove it: '~{key}'.")
        raise schema.not_a_section(key, entry_schema, value)


def _for_an_id(error: UnknownKey, config: Values) -> str | None:
    if error.key != "env.id":
        return None
    if option := option_for_atari_id(str(error.value)):
        return f"For that Atari game, use {option}"
    return f"The chosen environment, {config['env']['name']}, has no id. For a Gymnasium id, use env={error.value}"


def _for_another_part(key: str, config: Values) -> str | None:
    """Return a hint for a key such as `algo.clip`, when only other parts of its group have it."""
    group, _, name = key.partition(".")
    if group not in NAMED_GROUPS or not name:
        return None
    owners = [owner for owner, part in registry.parts(group).items() if name in schema.keys(schema_of(part))]
    chosen = config[group].get("name")
    if not owners or chosen in owners:
        return None
    added = registry.added_parts(group)
    built_in_first = sorted(owners, key=lambda owner: (owner in added, owner))
    listed = ", ".join(built_in_first[:MOST_NAMED])
    return f"The {group} '{chosen}' has no {name}, which is a setting of {listed}. See: python -m rlzoo list {group}"


def _for_another_name(error: UnknownKey, config: Values) -> str | None:
    """Return a hint for another library's name, or for one of rlzoo's in the wrong section."""
    inner_names = list(error.value) if isinstance(error.value, dict) else []  # as in policy_kwargs.net_arch
    name = error.key.rpartition(".")[2]
    for candidate in [*inner_names, name]:
        found = counterpart(str(candidate))
        if found and found.key != error.key:
            remarks = [found.difference, _for_another_part(found.key, config)]
            return " ".join(filter(None, [f"Did you mean '{found.key}'?", *remarks]))

    known = config | {"preprocess": _with_defaults(config["preprocess"])}
    paths = [path for path in _paths(known) if path[-1] == name and ".".join(path) != error.key]
    if not paths:
        return None
    least_depth = min(map(len, paths))
    keys = [f"'{'.'.join(path)}'" for path in paths if len(path) == least_depth]
    return f"Did you mean {' or '.join(keys[:MOST_NAMED])}?"


def _with_defaults(preprocess: Values) -> Values:
    parts = registry.parts("preprocess")
    return {name: schema.defaults(schema_of(parts[name])) for name in preprocess if name in parts}


def _paths(section: Values) -> Iterator[tuple[str, ...]]:
    """Yield the path of every key, whether it holds a value or a section."""
    for name, value in section.items():
        yield (str(name),)
        if isinstance(value, dict):
            yield from ((str(name), *path) for path in _paths(value))
