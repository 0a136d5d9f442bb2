"""Finding runs and reading their files, which may be growing or cut short."""

import csv
import json
import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
import yaml

from rlzoo.errors import ConfigError
from rlzoo.reports.history import Launch, Phase, phases
from rlzoo.runs.layout import Files

RUN_FILES = {Files.CONFIG, Files.LAUNCHES, Files.EPISODES, Files.METRICS, Files.SUMMARY}
UNREADABLE = "unreadable"


class _Part(pydantic.BaseModel):
    name: str


class _Config(pydantic.BaseModel):
    """As much of a config as a report relies on."""

    seed: int
    algo: _Part
    env: _Part


class _Ending(pydantic.BaseModel):
    status: str = "unfinished"
    reason: str = "no summary.json: it was killed, or is still going"
    steps: int
    seconds: float


@dataclass(eq=False)
class Record:
    """What a run's folder says of it, but for its episodes, which can be too many to hold for every run."""

    dir: Path
    status: str = UNREADABLE
    reason: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    history: list[Phase] = field(default_factory=list)  # its settings, which a resume may have changed
    given_keys: frozenset[str] = frozenset()  # the keys on its command lines
    steps: int = 0
    seconds: float = 0.0
    clock: np.ndarray = field(default_factory=lambda: np.zeros((2, 1)))  # seconds, and the steps taken by then
    tests: dict[int, dict[str, float]] = field(default_factory=dict)  # by step
    logged: frozenset[str] = frozenset()  # the names in metrics.jsonl
    info_keys: list[str] = field(default_factory=list)  # those with a column in episodes.csv

    @property
    def seed(self) -> int | None:
        return self.config.get("seed")

    @property
    def ended_as_planned(self) -> bool:
        return self.status == "finished" or (self.status == "stopped" and "SIG" not in self.reason)


def find_runs(dirs: Sequence[str | Path]) -> list[Path]:
    """Return each run in or under `dirs` once, however many paths or links lead to it."""
    if not dirs:
        raise ConfigError("Name at least one folder of runs.")
    runs: dict[Path, None] = {}
    for root in (Path(item).expanduser() for item in dirs):
        if not root.is_dir():
            fault = "is not a folder" if root.exists() else "does not exist"
            raise ConfigError(f"{root} {fault}.")
        if not (found := runs_under(root)):
            raise ConfigError(f"There are no runs in or under {root}.")
        runs |= dict.fromkeys(found)
    return list(runs)


def runs_under(root: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):  # a live run may remove a folder of its own
            raise ConfigError(f"Cannot search {error.filename}: {error.strerror}.") from error

    found = []
    seen = set()  # links may lead in a circle
    for name, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        if (path := Path(name).resolve()) in seen:
            folders.clear()
            continue
        seen.add(path)
        folders.sort(key=lambda folder: (len(folder), folder))  # a sweep's job 2 comes before its job 10
        if len(RUN_FILES.intersection(files)) > 1:  # many a folder has a config.yaml
            found.append(path)
    return found


def short_names(runs: Sequence[Path]) -> dict[Path, str]:
    """Return the runs' paths without what they all begin with."""
    root = os.path.commonpath([run.parent for run in runs])
    return {run: str(run.relative_to(root)) for run in runs}


def read_record(run: Path) -> Record:
    """Read a run. One whose files make no sense comes back as `unreadable`, with the reason."""
    name = Files.CONFIG  # of the file being read
    try:
        config = read_config(run)
        name = Files.LAUNCHES
        launches = [Launch.model_validate(json.loads(line)) for line in _whole_lines(run / name)]
        words = [word for launch in launches for word in launch.command]
        given_keys = frozenset(word.lstrip("+~").partition("=")[0] for word in words if "=" in word)
        name = Files.METRICS
        rows = read_metrics(run)
        moments = [(0.0, 0), *((row["seconds"], int(row["step"])) for row in rows)]
        name = Files.SUMMARY
        if (run / name).exists():
            ending = _Ending.model_validate_json((run / name).read_bytes())
        else:
            ending = _Ending(seconds=moments[-1][0], steps=moments[-1][1])
    except (OSError, ValueError, KeyError, TypeError, AttributeError, yaml.YAMLError) as error:
        return Record(run, reason=f"{name}: {cause(error)}")
    clock = np.array([*moments, (ending.seconds, ending.steps)]).T
    tests = {
        int(row["step"]): {key: value for key, value in row.items() if key.startswith("test_")}
        for row in rows
        if "test_return" in row
    }
    return Record(
        run,
        status=ending.status,
        reason=ending.reason,
        config=config,
        history=phases(config, launches, ending.steps),
        given_keys=given_keys,
        steps=ending.steps,
        seconds=ending.seconds,
        clock=clock,
        tests=tests,
        logged=frozenset().union(*rows),
        info_keys=_info_keys(run),
    )


def read_config(run: Path) -> dict[str, Any]:
    config = yaml.load((run / Files.CONFIG).read_bytes(), yaml.CSafeLoader)
    config["seed"] = _Config.model_validate(config).seed
    return config


_ROW = pydantic.TypeAdapter(dict[str, float])


def read_metrics(run: Path) -> list[dict[str, float]]:
    return [_ROW.validate_json(line) for line in _whole_lines(run / Files.METRICS)]


def read_episodes(run: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the step at which each episode ended, in order, and its return."""
    rows = _whole_lines(run / Files.EPISODES)[1:]
    if not any(rows):
        return np.zeros(0), np.zeros(0)
    steps, returns = np.loadtxt(rows, delimiter=",", quotechar='"', usecols=(0, 1), ndmin=2).T
    if not np.isfinite(returns).all():
        raise ValueError("a return is not finite")
    order = np.argsort(steps, kind="stable")  # within an unroll, episodes are written actor by actor
    return steps[order], returns[order]


def read_episode_column(run: Path, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the step at which each episode ended, in order, and its number in `column`, or NaN if it has none."""
    rows = csv.DictReader(_decoded(line) + "\n" for line in _whole_lines(run / Files.EPISODES))
    steps, values = np.array([(float(row["step"]), _number(row.get(column))) for row in rows]).reshape(-1, 2).T
    order = np.argsort(steps, kind="stable")
    return steps[order], values[order]


def read_logged(run: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the steps at which a metric was logged, and its values."""
    steps, values = np.array([(row["step"], row[name]) for row in read_metrics(run) if name in row]).reshape(-1, 2).T
    return steps, values


def _info_keys(run: Path) -> list[str]:
    # A damaged episodes.csv is named when its rows are read.
    with suppress(OSError, csv.Error), (run / Files.EPISODES).open("rb") as file:
        header = next(csv.reader([_decoded(file.readline())]), [])
        return [name.removeprefix("info.") for name in header if name.startswith("info.")]
    return []


def _number(cell: str | None) -> float:
    text = (cell or "nan").lower()
    if text in ("true", "false"):
        return float(text == "true")
    try:
        return float(text)
    except ValueError:
        return math.nan


def _decoded(line: bytes) -> str:
    return line.decode("utf-8-sig", "replace")


def cause(error: Exception) -> str:
    """Return in one line why a file could not be read."""
    if isinstance(error, pydantic.ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
    if isinstance(error, KeyError):
        return f"{error} is missing"
    return getattr(error, "strerror", None) or str(error).partition("\n")[0]


def _whole_lines(path: Path) -> list[bytes]:
    return path.read_bytes().split(b"\n")[:-1] if path.exists() else []
