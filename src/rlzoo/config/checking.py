"""Completing merged layers with defaults and overrides, and checking the result."""

import copy
from functools import reduce
from operator import getitem
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlzoo import registry, schema
from rlzoo.config.hints import explaining_unknown_keys, refuse_plain_values_for_entries
from rlzoo.config.overrides import Overrides, merged
from rlzoo.config.run import NAMED_GROUPS, RunConfig, schema_of
from rlzoo.errors import ConfigError


def checked(layers: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    """Return every setting of a run as plain values, with their types and ranges checked."""
    values = resolved(completed(layers, overrides))
    with explaining_unknown_keys(values):
        values = schema.parse(RunConfig, values).resolved()
    _refuse_shaping_a_constant_schedule(values, overrides)
    return values


def completed(layers: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    """Return the layers with the schemas' defaults under them, for interpolations, and the overrides on top."""
    values = merged(schema.defaults(RunConfig), copy.deepcopy(layers))
    for group in NAMED_GROUPS:
        if "name" not in values[group]:
            raise ConfigError(f"The file of the chosen {group} must say which part it is for, under `name`.")
        if group in overrides.choices:
            values[group] = without_other_parts_keys(group, values[group])
        part = registry.lookup(group, overrides.get(f"{group}.name") or values[group]["name"])
        values[group] = merged(schema.defaults(schema_of(part)), values[group])
    overrides.apply(values)
    refuse_plain_values_for_entries(values.get("preprocess", {}))
    return values


def without_other_parts_keys(group: str, values: dict[str, Any]) -> dict[str, Any]:
    """Drop what weaker layers set for a part that has been swapped out, such as a capacity under replay=none."""
    own_keys = schema.keys(schema_of(registry.lookup(group, values.get("name", ""))))
    known_keys = {key for part in registry.parts(group).values() for key in schema.keys(schema_of(part))}
    return {key: value for key, value in values.items() if key in own_keys or key not in known_keys}


def resolved(config: DictConfig | dict[str, Any], group: str | None = None) -> Any:
    """Return a config, or one group of it, as plain values with its interpolations resolved."""
    if isinstance(config, dict):
        section = config[group] if group else config
        if not _needs_resolving(section):  # building a DictConfig would take most of the time of composing
            return schema.plain(section)
        config = OmegaConf.create(config)
    try:
        return OmegaConf.to_container(config[group] if group else config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise ConfigError(f"{error.full_key}: {str(error).splitlines()[0]}") from error


def _needs_resolving(value: Any) -> bool:
    """Return whether plain values hold an interpolation, or OmegaConf's mark of a missing value."""
    if isinstance(value, dict):
        return any(map(_needs_resolving, value.values()))
    if isinstance(value, list | tuple):
        return any(map(_needs_resolving, value))
    return isinstance(value, str) and ("${" in value or "???" in value)


def _refuse_shaping_a_constant_schedule(values: dict[str, Any], overrides: Overrides) -> None:
    """Only overrides are judged: one that makes a rate constant must not be refused for the span that was tuned."""
    for override in overrides.assignments():
        *section, key = override.key_or_group.split(".")
        shapes_a_schedule = section and section[-1].endswith("schedule") and key != "shape"
        if shapes_a_schedule and reduce(getitem, section, values).get("shape") == "constant":
            raise ConfigError(f"{override.key_or_group} has no effect while its shape is constant. Set a shape.")
