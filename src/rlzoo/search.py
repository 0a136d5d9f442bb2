"""A sweep whose sweeper learns from its jobs: the objective that each returns, and the best one found."""

import math
import shlex
from collections.abc import Sequence
from pathlib import Path

import yaml
from omegaconf import DictConfig, ListConfig

from rlzoo.composition import typed
from rlzoo.config.overrides import parse_line
from rlzoo.errors import ConfigError, RunError, unknown
from rlzoo.reports.reading import read_metrics
from rlzoo.training import Run

# The plugin's own defaults would seek the lowest return, and give up at the first trial that diverges.
OPTUNA_DEFAULTS = ("hydra.sweeper.direction=maximize", "hydra.sweeper.max_failure_rate=1.0")


class UnknownObjective(BaseException):
    """Ends the search. Hydra would take an `Exception` for one trial's failure, and spend the whole budget."""


def is_search(sweeper: DictConfig) -> bool:
    return not sweeper._target_.endswith("BasicSweeper")


def is_objective(line: str) -> bool:
    return line.lstrip("+").startswith("objective=")


def objectives(lines: Sequence[str]) -> list[str]:
    named = ["mean_return", *(parse_line(line).value() for line in lines if is_objective(line))][-1]
    return [str(name) for name in (named if isinstance(named, list) else [named])]


def check_job(lines: Sequence[str], config: DictConfig, sweeper: DictConfig) -> None:
    """Refuse, before it trains, a job that cannot give its sweeper what that needs."""
    if not is_search(sweeper):
        if any(map(is_objective, lines)):
            raise ConfigError("objective has an effect only in a search. Add hydra/sweeper=optuna.")
        return
    names, direction = objectives(lines), sweeper.get("direction")
    if len(names) != (len(direction) if isinstance(direction, ListConfig) else 1):
        raise ConfigError("hydra.sweeper.direction needs one entry for each objective, as in [maximize,minimize].")
    if config.resume:
        raise ConfigError("A trial cannot resume another's run. To continue a search, use hydra.sweeper.storage.")
    for name in names:
        if name.startswith("test_") and not typed(config).test.ever:
            raise ConfigError(f"objective={name} needs a test. With test.every_steps=1e9, one ends each run.")


def measure(run: Run, name: str) -> float:
    """Return a figure of the run's summary, or else the last value logged under that name."""
    figures: dict[str, float] = {}
    for row in read_metrics(run.dir):
        figures |= row
    figures |= {key: value for key, value in run.summary.items() if isinstance(value, int | float)}
    if name not in figures and not run.summary["episodes"]:
        raise RunError(f"It finished no episode, and has no {name}.")
    if name.startswith("test_") and "test_return" not in figures:
        raise RunError(f"It stopped at {run.summary['reason']}, before its first test.")
    if name not in figures:
        raise UnknownObjective(str(unknown("objective", name, figures)))
    if not math.isfinite(figures[name]):
        raise RunError(f"Its {name} is {figures[name]}.")
    return figures[name]


def best_trials(root: Path) -> list[str]:
    """Return a line for Optuna's best trial or, with several objectives, for each that no other beats."""
    if not (path := root / "optimization_results.yaml").exists():
        return []
    found = yaml.safe_load(path.read_text())
    trials = found.get("solutions") or [{"values": [found["best_value"]], "params": found["best_params"]}]
    return [
        f"Best: {', '.join(f'{value:.6g}' for value in trial['values'])} with "
        + shlex.join(f"{key}={value}" for key, value in trial["params"].items())
        for trial in trials
    ]
