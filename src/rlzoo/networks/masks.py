"""Finding the entry of an observation that masks actions."""

import math

from gymnasium import Space

from rlzoo.errors import ConfigError
from rlzoo.spaces import Spaces, choice_counts, matching, shape_of


def find_mask(path: str, entries: Spaces, actions: Space) -> str:
    """Return the name of the entry at `path`, once it is known to have an element for each choice."""
    name = matching(entries, [path])[0]
    counts = choice_counts(actions)
    if counts is None:
        raise ConfigError(f"network.action_mask needs discrete actions, not {actions}.")
    shape = shape_of(entries[name])
    if not shape or math.prod(shape) != counts.sum():
        raise ConfigError(
            f"A mask of {actions} needs {counts.sum()} elements, one for each choice, but '{name}' is {entries[name]}. "
            "To ignore it, set network.action_mask=null."
        )
    return name
