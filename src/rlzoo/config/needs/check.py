"""Refusing an override that could change nothing."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from rlzoo import schema
from rlzoo.config.needs import networks
from rlzoo.config.needs.curricula import curriculum_needs
from rlzoo.config.needs.environments import environment_needs
from rlzoo.config.needs.learning import learning_needs
from rlzoo.config.needs.replay import replay_needs
from rlzoo.config.overrides import Overrides
from rlzoo.config.run import NAMED_GROUPS, RunConfig, choose_entries
from rlzoo.environment import Envs


def idle_overrides(config: RunConfig, overrides: Overrides, make_probe: Callable[[], Envs]) -> dict[str, str]:
    """Return each key that an override moves from its default where it cannot act, with a message that says why.

    Only overrides are judged. A file of defaults or a saved run may hold settings for parts that are switched off.

    Args:
        config: with the overrides applied.
        overrides: as the user gave them.
        make_probe: returns one of the run's environments. It is called only if their spaces matter.
    """
    given_keys = [
        key
        for override in overrides.assignments()
        for key in _leaves(override.key_or_group, override.value())
        if _differs_from_default(config, key)
    ]
    if not given_keys:
        return {}
    needs = [*learning_needs(config), *replay_needs(config), *curriculum_needs(config), *environment_needs(config)]
    if any(key.startswith(networks.SECTIONS) for key in given_keys):
        with closing(make_probe()) as probe:
            needs += networks.network_needs(config, probe.obs_spaces, probe.action_space)
    idle: dict[str, str] = {}
    for key in given_keys:
        for need in needs:
            if not need.met and need.covers(key):
                idle.setdefault(key, f"{key} has no effect here: it needs {need.condition}.")
    return idle


def _leaves(key: str, value: Any) -> Iterator[str]:
    """Yield the whole path of each value that an override sets."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(f"{key}.{name}", item)
    else:
        yield key


def _differs_from_default(config: RunConfig, key: str) -> bool:
    """Return whether `key` is a part's setting, and is not at its default."""
    group, *path = key.split(".")
    if group == "preprocess":
        section: Any = {name: entry.config for name, entry in choose_entries(config.preprocess).items()}
    elif group in NAMED_GROUPS:
        section = config.choice(group).config
    else:
        return False
    default = dataclasses.MISSING  # an item of a dictionary has none
    for name in path:
        if dataclasses.is_dataclass(section) and name in schema.keys(type(section)):
            default = schema.defaults(type(section)).get(name, dataclasses.MISSING)
            section = getattr(section, name)
        elif isinstance(section, dict) and name in section:
            default = dataclasses.MISSING
            section = section[name]
        else:  # a part's name, or a key that a later override removed
            return False
    return bool(schema.plain(section) != default)
