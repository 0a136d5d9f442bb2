"""Observations as rlzoo holds them: a flat dictionary of entries, whatever the environment's nesting."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlzoo.errors import ConfigError, unknown
from rlzoo.spaces.text import TEXT_SHAPE, encode_text, encoded_text_space, is_text_space

Arrays = dict[str, np.ndarray]
Spaces = dict[str, Space]

SUPPORTED = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
BARE = "obs"  # the name of an observation that is not a dictionary or tuple
MASK = "action_mask"  # the name under which Gymnasium, PettingZoo and RLlib say which actions are allowed
SMALLEST_IMAGE = 5  # arrays with a shorter side are read as vectors


def flat_spaces(space: Space, path: str = "") -> Spaces:
    """Return the entries of an observation space by path, such as `arm/angle`. Text becomes a Box."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return {path[1:] or BARE: encoded_text_space() if is_text_space(space) else space}
    children = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
    entries: Spaces = {}
    for key, child in children:
        for name, entry in flat_spaces(child, f"{path}/{key}").items():
            if name in entries:
                raise ConfigError(f"Two entries of the observation have the path '{name}'. Rename one of their keys.")
            entries[name] = entry
    return entries


def require_supported(name: str, space: Space) -> None:
    if not isinstance(space, SUPPORTED):
        where = "" if name == BARE else f" at '{name}'"
        advice = "" if name == BARE else " preprocess.select.keys can leave it out."
        raise ConfigError(
            f"Unsupported observation space {type(space).__name__}{where}. "
            f"rlzoo takes Box, Discrete, MultiDiscrete, MultiBinary and Text, and any Dict or Tuple of them.{advice}"
        )


def flat_obs(obs: Any, entries: Spaces) -> dict[str, Any]:
    """Return the `entries` of a bare, nested or already flat observation, with any text as numbers."""
    if len(entries) == 1 and BARE in entries and not isinstance(obs, Mapping):
        found = {BARE: obs}
    else:
        found = {path: _entry(obs, path) for path in entries}
    for path, entry in found.items():
        if entry is None:
            raise ConfigError(
                f"The observation has no entry '{path}'. It must be one dictionary that holds {', '.join(entries)}."
            )
        if entries[path].shape == TEXT_SHAPE:
            found[path] = encode_text(entry)
    return found


def has_entries(obs: Any, entries: Spaces) -> bool:
    return list(entries) == [BARE] or all(_entry(obs, path) is not None for path in entries)


def _entry(obs: Any, path: str) -> Any:
    """Return the entry at `path`, or None. A key may itself hold a slash, so several keys can start the path."""
    if isinstance(obs, tuple | list):
        obs = dict(enumerate(obs))
    if not isinstance(obs, Mapping):
        return None
    for key, child in obs.items():
        if path == str(key):
            return child
        if path.startswith(f"{key}/") and (entry := _entry(child, path.removeprefix(f"{key}/"))) is not None:
            return entry
    return None


def matching(entries: Spaces, paths: list[str] | None) -> list[str]:
    """Return the names of the entries at or under any of `paths`; all of them for None."""

    def under(path: str) -> list[str]:
        found = [name for name in entries if f"{name}/".startswith(f"{path.strip('/')}/")]
        if not found:
            raise unknown("observation entry", path, entries)
        return found

    chosen = entries if paths is None else {name for path in paths for name in under(path)}
    return [name for name in entries if name in chosen]


def require_valid(obs: Arrays, entries: Spaces) -> None:
    """Refuse what a network would misread: a category outside its space, or a number that is not finite."""
    for name, space in entries.items():
        values = obs[name]
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            low, high = bounds(space)
            invalid = (values < low) | (values > high)
        elif values.dtype.kind == "f":
            invalid = ~np.isfinite(values)
        else:
            continue
        if invalid.any():
            raise ConfigError(f"The environment gave {values[invalid][0]} for '{name}', whose space is {space}.")


def bounded(space: spaces.Box) -> np.ndarray:
    """Return which elements have both bounds. A huge one only stands for "none"."""
    return np.maximum(abs(space.low), abs(space.high)) < 1e30


def exact_float(entries: Iterable[Space]) -> type[np.floating]:
    """Return float32, or float64 if one of the entries holds numbers with more digits than that keeps."""
    boxes = [np.dtype(space.dtype) for space in entries if isinstance(space, spaces.Box)]
    return np.result_type(np.float32, *boxes).type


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
        channels_first = middle == last or (first != middle and first <= last)
        layout = "CHW" if channels_first else "HWC"
    elif len(shape) == 4:
        layout = "SHWC" if shape[3] <= shape[1] else "SCHW"
    else:
        return None
    shorter_side = min(shape[layout.index(side)] for side in "HW")
    return layout if shorter_side >= smallest else None


def bounds(space: Space) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and greatest value of each element."""
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return np.asarray(space.start), np.asarray(space.start + space.n - 1)
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    return np.zeros(shape_of(space), space.dtype), np.ones(shape_of(space), space.dtype)
