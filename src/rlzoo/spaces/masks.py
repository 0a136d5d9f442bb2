"""Masks of actions, from the forms that environments give to the one that policies read.

A flat mask has a flag for each choice of each discrete component in turn. A nested one mirrors the action space, as
Gymnasium's `space.sample(mask=)` takes it.
"""

import math
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
from gymnasium import Space, spaces

from rlzoo.errors import ConfigError
from rlzoo.spaces.actions import COMPOSITE, children, count_choices

FREE_BIT = 2  # in Gymnasium's mask of a MultiBinary, where 0 and 1 fix a bit at that value


def flat_mask(mask: Any, actions: Space) -> np.ndarray:
    """Return one environment's mask as [choices] flags. A part whose mask is None or left out may take any choice."""
    size = count_choices(actions)
    if mask is None:
        return np.ones(size, bool)
    if _mirrors(mask, actions):
        parts = children(actions)
        masks = dict(mask) if isinstance(mask, Mapping) else children(mask)
        if strays := [key for key in masks if key not in parts]:
            refuse_mask(f"The mask has a part {strays[0]!r}, but the actions {actions} have none of that name.")
        return np.concatenate([flat_mask(masks.get(key), part) for key, part in parts.items()])
    values = _joined(mask)
    if values.dtype.kind not in "biuf":
        refuse_mask(f"A mask of {actions} must be made of numbers or flags, not {str(mask)[:100]}.")
    flags = values if values.dtype == bool else as_flags(values, actions)  # flags could not leave a bit free
    if len(flags) != size:
        refuse_mask(
            f"A mask of {actions} needs {size} elements, one for each choice, but the environment's has {len(flags)}."
        )
    return flags


def has_element_per_bit(size: int, actions: Space) -> bool:
    """Return whether a mask of this size is Gymnasium's for a `MultiBinary`. A flat one has two for each bit."""
    return isinstance(actions, spaces.MultiBinary) and size == math.prod(actions.shape)


def as_flags(values: np.ndarray, actions: Space) -> np.ndarray:
    """Turn the [..., N] numbers of a mask into [..., choices] flags."""
    if not has_element_per_bit(values.shape[-1], actions):
        return values != 0
    may_be_0_and_1 = np.stack([values != 1, values != 0], -1)
    return may_be_0_and_1.reshape(*values.shape[:-1], -1)


def refuse_mask(reason: str) -> NoReturn:
    raise ConfigError(f"{reason} To ignore it, set network.action_mask=null.")


def _mirrors(mask: Any, actions: Space) -> bool:
    """Return whether a mask has a member for each of the space's own, as opposed to being a flat list."""
    if isinstance(mask, Mapping):
        return isinstance(actions, COMPOSITE)
    if not (isinstance(actions, spaces.Tuple) and isinstance(mask, tuple | list)):
        return False
    return len(mask) == len(actions) and not all(map(np.isscalar, mask))


def _joined(mask: Any) -> np.ndarray:
    """Return the elements of an array, or of the nested tuples of arrays that mask a `MultiDiscrete`."""
    if isinstance(mask, tuple | list) and not all(map(np.isscalar, mask)):
        return np.concatenate([_joined(part) for part in mask])
    return np.ravel(mask)
