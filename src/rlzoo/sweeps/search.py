"""A sweep whose sweeper learns from its jobs: the objective that each returns, and the best one found."""

import json
import math
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import yaml
from omegaconf import DictConfig, ListConfig

from rlzoo.config.composition import typed
from rlzoo.config.overrides import parse_line
from rlzoo.errors import ConfigError, RunError, unknown
from rlzoo.reports.reading import read_metrics, runs_under
from rlzoo.reports.scoring import final_score
from rlzoo.reports.terminal import trial_table
from rlzoo.runs.layout import Files
from rlzoo.training.train import Run

RESULTS = "optimization_results.yaml"


class UnknownObjective(BaseException):
    """Ends the search. Hydra would take an `Exception` for one trial's failure, and spend the whole budget."""


def is_search(sweeper: DictConfig) -> bool:
    return not sweeper._target_.endswith("BasicSweeper")


def is_objective(line: str) -> bool:
    return line.lstrip("+").startswith("objective=")


def objectives(lines: Sequence[str]) -> list[str]:
    """Return the names of what a search measures, from the last `objective=` among its overrides."""
    given = [parse_line(line).value() for line in lines if is_objective(line)]
    named = given[-1] if given else "score"
    return [str(name) for name in (named if isinstance(named, list) else [named])]


def check_job(lines: Sequence[str], config: DictConfig, sweeper: DictConfig) -> None:
    """Refuse, before it trains, a job that cannot give its sweeper what that needs."""
    if not is_search(sweeper):
        if any(map(is_objective, lines)):
            raise ConfigError("objective has an effect only in a search. Add hydra/sweeper=optuna.")
        return
    names = objectives(lines)
    if len(names) != len(_directions(sweeper)):
        raise ConfigError("hydra.sweeper.direction needs one entry for each objective, as in [maximize,minimize].")
    if config.resume:
        raise ConfigError("A trial cannot resume another's run. To continue a search, use hydra.sweeper.storage.")
    for name in names:
        if name.startswith("test_") and not typed(config).test.ever:
            raise ConfigError(f"objective={name} needs a test. With test.every_steps=1e9, one ends each run.")


def measure(run: Run, name: str) -> float:
    """Return the run's `score` as in a report, a figure of its summary, or else the last value logged as `name`."""
    figures: dict[str, float] = {}
    for row in read_metrics(run.dir):
        figures |= row
    figures |= {key: value for key, value in run.summary.items() if isinstance(value, int | float)}
    if (score := final_score(run.dir, run.summary["steps"])) is not None:
        figures["score"] = score
    if name not in figures and not run.summary["episodes"]:
        raise RunError(f"It finished no episode, and has no {name}.")
    if name.startswith("test_") and "test_return" not in figures:
        raise RunError(f"It stopped at {run.summary['reason']}, before its first test.")
    if name not in figures:
        raise UnknownObjective(str(unknown("objective", name, figures)))
    if not math.isfinite(figures[name]):
        raise RunError(f"Its {name} is {figures[name]}.")
    return figures[name]


def results(root: Path, sweeper: DictConfig, lines: Sequence[str]) -> str:
    """Return a table of the trials, the best by the first objective first, and then the best one's overrides."""
    names = objectives(lines)
    sign = -1 if _directions(sweeper)[0].endswith("maximize") else 1
    trials = {run: _values(run, names) for run in runs_under(root)}
    if not trials:
        return ""
    ranked = sorted(trials.items(), key=lambda trial: sign * trial[1][0] if trial[1] else math.inf)
    return "\n".join([trial_table(names, dict(ranked)), *_best_trials(root)])


def _directions(sweeper: DictConfig) -> list[str]:
    direction = sweeper.get("direction")
    return [str(item) for item in direction] if isinstance(direction, ListConfig) else [str(direction)]


def _values(folder: Path, names: Sequence[str]) -> list[float] | None:
    """Return what a trial gave the sweeper, which is nothing if it failed or was interrupted."""
    with suppress(OSError, ValueError, RunError, UnknownObjective):
        summary = json.loads((folder / Files.SUMMARY).read_bytes())
        if summary["status"] != "failed" and "SIG" not in summary["reason"]:
            return [measure(Run(folder, summary), name) for name in names]
    return None


def _best_trials(root: Path) -> list[str]:
    """Return a line for Optuna's best trial or, with several objectives, for each that no other beats."""
    if not (path := root / RESULTS).exists():
        return []
    found = yaml.safe_load(path.read_bytes())
    trials = found.get("solutions") or [{"values": [found["best_value"]], "params": found["best_params"]}]
    lines = []
    for trial in trials:
        values = ", ".join(f"{value:.6g}" for value in trial["values"])
        overrides = shlex.join(f"{key}={value}" for key, value in trial["params"].items())
        lines.append(f"Best: {values} with {overrides}")
    return lines
