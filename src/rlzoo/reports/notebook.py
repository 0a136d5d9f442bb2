"""How runs and evaluations show in a notebook."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from rlzoo.reports import charts
from rlzoo.reports.evaluations import EvaluationTable
from rlzoo.reports.study import study_runs
from rlzoo.reports.text import render


class Evaluated(Protocol):
    """What is shown of an `Evaluation`, whose module imports torch."""

    @property
    def returns(self) -> Sequence[float]: ...
    @property
    def lengths(self) -> Sequence[int]: ...
    @property
    def unfinished(self) -> int: ...
    @property
    def solve_rate(self) -> float | None: ...
    @property
    def info_means(self) -> Mapping[str, float]: ...
    @property
    def tests(self) -> Mapping[str, "Evaluated"]: ...


def run_html(run: Path, summary: Mapping[str, Any]) -> str:
    """Return a run's summary beside its learning curve. The folder may since have been removed."""
    study = study_runs([run])
    (entry,) = study.entries
    chart = None
    if entry.score is not None:
        chart = charts.learning_curves({study.tasks[0].groups[0]: charts.COLOURS[0]}, "steps")
    return render("run.html", run=run, summary=summary, entry=entry, chart=chart)


def evaluation_html(evaluation: Evaluated) -> str:
    """Return the figures beside the distribution of returns, and any zero-shot tests."""
    tests = {name: _figures(test) for name, test in evaluation.tests.items() if test.returns}
    chart = charts.histogram(evaluation.returns) if evaluation.returns else None
    return render("evaluation.html", figures=_figures(evaluation), tests=tests, chart=chart)


def evaluations_html(table: EvaluationTable) -> str:
    return render("evaluations.html", table=table)


def _figures(evaluation: Evaluated) -> dict[str, float | None]:
    returns = np.array(evaluation.returns)
    if not len(returns):
        return {"episodes": 0}
    return {
        "episodes": len(returns),
        "mean return": returns.mean(),
        "deviation": returns.std(),
        "lowest": returns.min(),
        "highest": returns.max(),
        "mean length": float(np.mean(evaluation.lengths)),
        **{f"info/{key}": mean for key, mean in evaluation.info_means.items()},
        "solve rate": evaluation.solve_rate,
        "cut short": evaluation.unfinished or None,
    }
