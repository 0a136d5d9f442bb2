"""launches.jsonl: how each launch of a run was started."""

import json
import platform
import sys
from contextlib import suppress
from datetime import datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rlzoo.runs.revision import git_revision
from rlzoo.version import __version__

LIBRARIES = ("torch", "numpy", "gymnasium", "ale-py", "hydra-core")

Values = dict[str, Any]


def describe_launch(step: int) -> Values:
    """Return the entry for a launch of this process, from `step`."""
    return {
        "time": datetime.now().astimezone().isoformat(timespec="seconds"),
        "step": step,
        "command": sys.orig_argv,
        "versions": {"rlzoo": __version__, "python": platform.python_version(), **_library_versions()},
        "git_revision": git_revision(),
    }


@cache
def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def read_launches(path: Path) -> list[Values]:
    """Return the entries so far, without any whose writing was cut short."""
    if not path.exists():
        return []
    launches = []
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):
            launches.append(json.loads(line))
    return [launch for launch in launches if isinstance(launch, dict)]


def config_changes(saved: Values, launches: list[Values], step: int, config: Values) -> dict[str, list[Any]]:
    """Return `[old, new]`, by dotted key, for each setting in which `config` differs from the previous launch's.

    `saved` is the config in the checkpoint from `step`. config.yaml would not do: people edit it, to no effect.
    """
    old = flattened(saved)
    for launch in launches:
        if launch.get("step", 0) >= step:  # it left no checkpoint, so `saved` lacks what it changed
            old |= {key: value for key, (_, value) in launch.get("changes", {}).items()}
    new = flattened(config)
    return {key: [old.get(key), new.get(key)] for key in old | new if old.get(key) != new.get(key)}


def flattened(section: Values, prefix: str = "") -> Values:
    flat: Values = {}
    for key, value in section.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
