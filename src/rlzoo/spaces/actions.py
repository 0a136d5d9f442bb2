"""Action spaces and their values. A `Dict` or `Tuple` space is a tree, whose leaves are called its parts."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlzoo.errors import ConfigError

COMPOSITE = (spaces.Dict, spaces.Tuple)
MOST_INTEGERS = 1024  # in the range of an element of an integer Box, since the policy has an output for each


def map_leaves(function: Callable[[Any], Any], nested: Any) -> Any:
    """Return `nested`, such as an action of a `Dict` or `Tuple` space, with `function` applied to each array."""
    if isinstance(nested, dict):
        return {key: map_leaves(function, child) for key, child in nested.items()}
    if isinstance(nested, tuple):
        children = [map_leaves(function, child) for child in nested]
        return nested._make(children) if hasattr(nested, "_make") else tuple(children)
    return function(nested)


def named_leaves(nested: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the parts of an action or of its space in order, each with a path such as `/arm/0`. A bare one's is ""."""
    if not isinstance(nested, (dict, tuple, *COMPOSITE)):
        yield path, nested
        return
    for key, child in children(nested).items():
        yield from named_leaves(child, f"{path}/{key}")


def children(nested: Any) -> dict[Any, Any]:
    """Return the members of a dictionary by key, or of a tuple by position, and likewise for their spaces."""
    return dict(nested.items() if isinstance(nested, dict | spaces.Dict) else enumerate(nested))


def is_continuous(space: Space) -> bool:
    return isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)


def has_continuous_part(actions: Space) -> bool:
    return any(is_continuous(part) for _, part in named_leaves(actions))


def choice_counts(actions: Space) -> np.ndarray | None:
    """Return the number of choices in each discrete component of an action, in order, or None if it has none."""
    if isinstance(actions, COMPOSITE):
        of_parts = [counts for child in children(actions).values() if (counts := choice_counts(child)) is not None]
        return np.concatenate(of_parts) if of_parts else None
    if isinstance(actions, spaces.Discrete):
        return np.array([actions.n])
    if isinstance(actions, spaces.MultiDiscrete):
        return actions.nvec.ravel().astype(np.int64)
    if isinstance(actions, spaces.MultiBinary):
        return np.full(actions.shape, 2).ravel()
    if isinstance(actions, spaces.Box) and not is_continuous(actions):
        return _integer_counts(actions)
    return None


def count_choices(actions: Space) -> int:
    """Return the number of choices in all discrete components together, which is the size of a flat mask."""
    counts = choice_counts(actions)
    return 0 if counts is None else int(counts.sum())


def _integer_counts(actions: spaces.Box) -> np.ndarray:
    counts = actions.high.ravel().astype(object) - actions.low.ravel().astype(object) + 1  # these cannot overflow
    if (counts > MOST_INTEGERS).any():
        raise ConfigError(
            f"Unsupported action space {actions}: an element of an integer Box may have at most {MOST_INTEGERS} "
            "values, since each is a choice of its own. Use a floating-point Box, and round in the environment."
        )
    return counts.astype(np.int64)
