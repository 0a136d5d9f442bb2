"""Observations as rlzoo holds them: a flat dictionary of entries, whatever the environment's nesting."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlzoo.errors import ConfigError, unknown

Arrays = dict[str, np.ndarray]
Spaces = dict[str, Space]

SUPPORTED = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
BARE = "obs"  # the name of an observation that is not a dictionary or tuple
SMALLEST_IMAGE = 5  # arrays with a shorter side are read as vectors


def flat_spaces(space: Space, path: str = "") -> Spaces:
    """Return the entries of an observation space by path, such as `arm/angle`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        children = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        return {k: v for name, child in children for k, v in flat_spaces(child, f"{path}/{name}").items()}
    return {path[1:] or BARE: space}


def require_supported(name: str, space: Space) -> None:
    if not isinstance(space, SUPPORTED):
        where, cure = ("", "") if name == BARE else (f" at '{name}'", " preprocess.select.keys can leave it out.")
        raise ConfigError(
            f"Unsupported observation space {type(space).__name__}{where}. "
            f"rlzoo takes Box, Discrete, MultiDiscrete and MultiBinary, and any Dict or Tuple of them.{cure}"
        )


def flat_obs(obs: Any, entries: Spaces) -> dict[str, Any]:
    """Return the `entries` of a bare, nested or already flat observation."""
    if isinstance(obs, Mapping) or BARE not in entries:
        return {path: _entry(obs, path) for path in entries}
    return {BARE: obs}


def _entry(obs: Any, path: str) -> Any:
    if isinstance(obs, Mapping):
        for name, child in obs.items():
            if path == str(name):
                return child
            if path.startswith(f"{name}/"):
                return _entry(child, path.removeprefix(f"{name}/"))
    elif isinstance(obs, tuple | list):
        return _entry(dict(enumerate(obs)), path)
    raise ConfigError(f"The observation has no entry '{path}'. A batch is one dictionary of arrays, not a list.")


def matching(entries: Spaces, paths: list[str] | None) -> list[str]:
    """Return the names of the entries at or under any of `paths`; all of them for None."""

    def under(path: str) -> list[str]:
        found = [name for name in entries if f"{name}/".startswith(f"{path.strip('/')}/")]
        if not found:
            raise unknown("observation entry", path, entries)
        return found

    chosen = entries if paths is None else {name for path in paths for name in under(path)}
    return [name for name in entries if name in chosen]


def require_categories(obs: Arrays, entries: Spaces) -> None:
    for name, space in entries.items():
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            low, high = bounds(space)
            if len(outside := obs[name][(obs[name] < low) | (obs[name] > high)]):
                raise ConfigError(f"The environment gave {outside[0]} for '{name}', whose space is {space}.")


def bounded(space: spaces.Box) -> np.ndarray:
    """Return which elements have both bounds. A huge one only stands for "none"."""
    return np.maximum(abs(space.low), abs(space.high)) < 1e30


def can_mask(entry: Space, actions: Space) -> bool:
    return isinstance(actions, spaces.Discrete) and entry.shape == (actions.n,)


def shape_of(space: Space) -> tuple[int, ...]:
    return tuple(space.shape or ())


def allocate(entries: Spaces, *leading: int) -> Arrays:
    """Return uninitialised arrays for a batch of observations."""
    return {name: np.empty((*leading, *shape_of(space)), space.dtype) for name, space in entries.items()}


def bytes_per_obs(entries: Spaces) -> int:
    return sum(array.nbytes for array in allocate(entries).values())


def image_layout(space: Space, smallest: int = SMALLEST_IMAGE) -> str | None:
    """Return the order of an image's axes (Channel, Height, Width, Stack), or None if `space` is no image."""
    if not isinstance(space, spaces.Box):
        return None
    shape = space.shape
    if len(shape) == 2 and space.dtype == np.uint8:
        layout = "HW"
    elif len(shape) == 3:
        # The channels are whichever end is not one of two equal sides, or else the shorter end.
        first, middle, last = shape
        layout = "CHW" if middle == last or (first != middle and first <= last) else "HWC"
    elif len(shape) == 4:
        layout = "SHWC" if shape[3] <= shape[1] else "SCHW"
    else:
        return None
    return layout if min(shape[layout.index(side)] for side in "HW") >= smallest else None


def bounds(space: Space) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and greatest value of each element."""
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return np.asarray(space.start), np.asarray(space.start + space.n - 1)
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    return np.zeros(shape_of(space), space.dtype), np.ones(shape_of(space), space.dtype)
