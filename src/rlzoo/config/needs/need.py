"""The form of a rule."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from rlzoo import registry
from rlzoo.config.run import RunConfig


class Need(NamedTuple):
    """Some settings act only if a condition is met.

    `Need("popart_decay", "algo.popart=true", met=algo.popart)` reads: popart_decay needs algo.popart=true.
    """

    keys: str  # separated by spaces; the key of a section stands for all that it holds
    condition: str  # in words that follow "it needs"
    met: object  # read as true or false

    def covers(self, key: str) -> bool:
        return any(key == own or key.startswith(f"{own}.") for own in self.keys.split())


def under(section: str, needs: Iterable[Need]) -> Iterator[Need]:
    """Yield the needs with the path of their section before each key."""
    for need in needs:
        yield need._replace(keys=" ".join(f"{section}.{key}" for key in need.keys.split()))


def built_in_settings(config: RunConfig, group: str) -> Any:
    """Return a built-in part's settings, and None for an added part, which may give inherited keys other uses."""
    if getattr(config, group)["name"] in registry.added_parts(group):
        return None
    return config.choice(group).config
