"""Rules for configs that come from a checkpoint."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from rlzoo.errors import ConfigError

AUTO = "auto"  # as `resume`: continue the run in `run_dir` if there is one, and otherwise start it
OPTIMIZER_SHAPE = ("name", "centered", "momentum")  # the settings that decide which tensors an optimiser keeps
_BUFFER_SHAPE = ("capacity", "compression", "classes", "insertion", "sampling", "priority", "feature_size")
# What the saved state was shaped by, or what gives it its meaning.
FIXED = (
    *("seed", "num_envs", "unroll_length", "algo.name", "algo.augmentations", "intrinsic.name", "network.*"),
    *("env.name", "env.game", "env.id", "env.info_keys", "env.size", "env.walls", "env.mazes", "env.full_grid"),
    *("env.mode", "env.difficulty", "env.terrain", "env.tracks", "env.control_points", "env.goal_bins"),
    *(f"curriculum.{key}" for key in ("name", "generator", "antagonist", "count", "first", "score", "window")),
    *(f"curriculum.buffer{key}" for key in ("", ".capacity", ".score", ".window", ".scored_by")),
    *("curriculum.teacher.network.*", "curriculum.*.algo.name", "curriculum.*.optimizer.name"),
    *("preprocess", "preprocess.atari.size", "preprocess.atari.stack", "preprocess.atari.ram"),
    *(f"replay.{inner}{key}" for inner in ("", "more.*.") for key in _BUFFER_SHAPE),
    *("replay.name", "replay.more", "optimizer.inner.name"),
    *(f"intrinsic.{key}" for key in ("keys", "own_value", "newest_frame", "*convs", "padded", "*_layers", "outputs")),
    *(f"intrinsic.{key}" for key in ("bins", "image_size", "table_bits")),
    *(f"optimizer.{key}" for key in OPTIMIZER_SHAPE),
)


def escaped(value: Any) -> Any:
    """Return plain values in a form that OmegaConf reads as they are. A saved `${oc.env:KEY}` must stay text."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escaped(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def check_resumable(saved: dict[str, Any], wanted: dict[str, Any]) -> None:
    before, after = (dict(_flat(side)) | {"preprocess": list(side["preprocess"])} for side in (saved, wanted))
    for key in before:
        if key in after and before[key] != after[key] and any(fnmatchcase(key, pattern) for pattern in FIXED):
            raise ConfigError(
                f"A resumed run cannot change {key} from {before[key]} to {after[key]}. "
                "To start a new run from these weights, use init_from."
            )


def _outline(key: str, value: Any) -> Any:
    """Of a dictionary only its presence counts here, unless its keys are the names of buffers."""
    if not isinstance(value, dict):
        return value
    return list(value) if key == "more" else "{...}"


def _flat(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        yield f"{prefix}{key}", _outline(key, value)
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
