"""Finding the entry of an observation that masks actions."""

import math

from gymnasium import Space

from rlzoo.errors import ConfigError
from rlzoo.spaces import Spaces, count_choices, matching, shape_of
from rlzoo.spaces.masks import refuse_mask


def find_mask(path: str, entries: Spaces, actions: Space) -> str:
    """Return the name of the entry at `path`, once it is known to have an element for each choice."""
    name = matching(entries, [path])[0]
    size = count_choices(actions)
    if not size:
        raise ConfigError(f"network.action_mask needs discrete actions, not {actions}.")
    shape = shape_of(entries[name])
    if not shape or math.prod(shape) != size:
        refuse_mask(f"A mask of {actions} needs {size} elements, one for each choice, but '{name}' is {entries[name]}.")
    return name
