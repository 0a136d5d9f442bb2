"""Which of a config's values make the task, which make the method, and which only say where and how it ran."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

Settings = dict[str, str]  # values as text, by dotted key
UNSET = "null"

# Keys that say where, how or how long a run goes, and not what it learns.
_PLACEMENT = (
    "method",
    "seed",
    "total_steps",
    "max_seconds",
    "max_steps",
    "run_dir",
    "resume",
    "trust",
    "log",
    "checkpoint",
    "test",
    "device",
    "threads",
    "deterministic",
    "compile",
    "cuda_graphs",
    "tracker",
    "env.info_keys",
    "backend",
)
TESTING = ("test.greedy", "test.max_episode_steps", "test.env")


@dataclass(frozen=True)
class Grouping:
    by: tuple[str, ...] = ()  # keys that tell runs apart, though they do not change what is learnt
    ignore: tuple[str, ...] = ()  # keys that do not, though they may
    measuring: tuple[str, ...] = ()  # keys that tell runs apart because they change what the score measures

    def split(self, values: Settings) -> tuple[Settings, Settings]:
        """Return those of a run's settings that make its task, and those that make its method."""
        wanted = (*self.by, *self.measuring, *_conditional_keys(values))
        task: Settings = {}
        method: Settings = {}
        for key, value in values.items():
            counts = is_under(key, wanted) or not is_placement(key)
            if not counts or is_under(key, self.ignore):
                continue
            if key.startswith("env."):
                task[key] = value
            else:
                method[key] = value
        return task, method


def flat(config: dict[str, Any]) -> Settings:
    """Return a nested config as text by dotted key, without its nulls."""
    values = {key: as_text(value) for key, value in _leaves(config)}
    if entries := config.get("preprocess"):
        values["preprocess"] = as_text(list(entries))  # their order counts
    return values


def test_settings(config: dict[str, Any]) -> Settings:
    """Return the settings that change what a run's tests measure."""
    return {key: value for key, value in flat(config).items() if is_under(key, TESTING)}


def is_placement(key: str) -> bool:
    """Return whether a key says, in most runs, only where, how or how long a run goes."""
    return is_under(key, _PLACEMENT)


@cache
def is_under(key: str, patterns: tuple[str, ...]) -> bool:
    """Return whether a key, or a section that holds it, matches one of the patterns."""
    return any(fnmatchcase(key, pattern) or fnmatchcase(key, f"{pattern}.*") for pattern in patterns)


def differing(group: Iterable[Settings]) -> list[str]:
    """Return the keys on which some of these settings disagree."""
    group = list(group)
    keys = dict.fromkeys(key for settings in group for key in settings)
    return [key for key in keys if len({settings.get(key) for settings in group}) > 1]


def _conditional_keys(values: Settings) -> Sequence[str]:
    """Return the keys that are mere placement in some runs, but change what this one learns."""
    keys = ["backend.max_lag"]
    if values.get("backend.name") == "hogwild":
        keys += ["backend.name", "backend.workers"]
    if values.get("backend.overflow", "block") != "block":
        keys += ["backend.overflow", "backend.queue_size"]
    if values.get("backend.independent") == "true" and values.get("backend.max_lag") != "0":
        keys += ["backend.independent"]
    decaying = (key for key, value in values.items() if key.endswith("schedule.shape") and value != "constant")
    if any(key.removesuffix("shape") + "span" not in values for key in decaying):
        keys += ["total_steps"]  # which is then the schedule's span
    return keys


def _leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        elif value is not None or ".kwargs." in prefix:  # a constructor may tell None from its default
            yield f"{prefix}{key}", value


def as_text(value: Any) -> str:
    """Return JSON, but leave the quotes off a word that cannot be taken for anything else."""
    if isinstance(value, str) and re.fullmatch(r"(?!(true|false|null)$)[A-Za-z_/]\S*", value):
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)
