"""A policy's spaces as plain values, so that a checkpoint can be opened without its environment."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlzoo.spaces import Spaces


def describe_all(obs_spaces: Spaces, action_space: Space) -> dict[str, Any]:
    return {"obs": {name: _describe(space) for name, space in obs_spaces.items()}, "action": _describe(action_space)}


def rebuild_all(saved: dict[str, Any]) -> tuple[Spaces, Space]:
    return {name: _rebuild(space) for name, space in saved["obs"].items()}, _rebuild(saved["action"])


def _describe(space: Space) -> dict[str, Any]:
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "children": [(key, _describe(child)) for key, child in space.spaces.items()]}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "children": [_describe(child) for child in space.spaces]}
    layout = {"shape": [int(size) for size in space.shape or ()], "dtype": np.dtype(space.dtype).name}
    if isinstance(space, spaces.Box):
        return {"type": "Box", "low": _listed(space.low), "high": _listed(space.high), **layout}
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start), **layout}
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist(), **layout}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
    return {"type": "other"}  # which only a policy of the user's can read


def _listed(bound: np.ndarray) -> Any:
    """An image's bounds are one number, which need not be kept for each pixel."""
    return bound.flat[0].item() if len(np.unique(bound)) == 1 else bound.tolist()


def _rebuild(saved: dict[str, Any]) -> Space:
    match saved["type"]:
        case "Dict":  # from a list, whose order it keeps
            return spaces.Dict([(key, _rebuild(child)) for key, child in saved["children"]])
        case "Tuple":
            return spaces.Tuple(map(_rebuild, saved["children"]))
        case "Box":
            low, high = (np.full(saved["shape"], saved[end], saved["dtype"]) for end in ("low", "high"))
            return spaces.Box(low, high, dtype=saved["dtype"])
        case "Discrete":
            return spaces.Discrete(saved["n"], start=saved["start"], dtype=saved["dtype"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(saved["nvec"], saved["dtype"], start=saved["start"])
        case "MultiBinary":
            return spaces.MultiBinary(saved["n"])
    return Space()
