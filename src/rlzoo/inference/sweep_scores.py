"""Scoring every run under a folder."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rlzoo.errors import ConfigError, RlzooError, RunError
from rlzoo.inference.scores import Evaluation
from rlzoo.runs.layout import Folders

if TYPE_CHECKING:
    from rlzoo.reports.evaluations import EvaluationTable

log = logging.getLogger(__name__)

# `rlzoo.reports` is imported where it is used, so that scoring one run does not wait for it.


class Evaluations(Mapping[Path, Evaluation]):
    """Each run's `Evaluation` by its folder. `failures` says why each of the other runs has none."""

    def __init__(self, results: Mapping[Path, Evaluation], failures: Mapping[Path, str]) -> None:
        self._results = dict(results)
        self.failures = dict(failures)

    def __getitem__(self, run: str | Path) -> Evaluation:
        return self._results[Path(run).expanduser().resolve()]

    def __iter__(self) -> Iterator[Path]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        from rlzoo.reports.terminal import evaluations_text

        return evaluations_text(self._table())

    def _repr_html_(self) -> str:
        from rlzoo.reports.notebook import evaluations_html

        return evaluations_html(self._table())

    def _table(self) -> "EvaluationTable":
        from rlzoo.reports.evaluations import evaluation_table

        return evaluation_table({run: _figures(result) for run, result in self._results.items()}, self.failures)


def runs_under(folder: str | Path) -> list[Path]:
    """Return the runs under a folder such as a sweep's, or none if it is one run, a file or nothing."""
    path = Path(folder).expanduser()
    if not path.is_dir() or any((path / Folders.CHECKPOINTS).glob("*.pt")):
        return []
    from rlzoo.reports import reading

    runs = reading.runs_under(path)
    return [] if path.resolve() in runs else runs


def evaluate_each(runs: Sequence[Path], evaluate_one: Callable[[Path], Evaluation]) -> Evaluations:
    """Evaluate the runs in turn. One that fails does not stop the others, but it is an error if all do."""
    results: dict[Path, Evaluation] = {}
    failures: dict[Path, str] = {}
    all_refused = True
    for number, run in enumerate((run.resolve() for run in runs), 1):
        try:
            results[run] = evaluate_one(run)
        except Exception as error:  # a user's environment may raise anything
            is_ours = isinstance(error, RlzooError)
            failures[run] = str(error) if is_ours else f"{type(error).__name__}: {error}"
            all_refused &= isinstance(error, ConfigError)
            log.warning("Run %d of %d, %s, failed: %s", number, len(runs), run, failures[run], exc_info=not is_ours)
        else:
            log.info("Run %d of %d, %s: %s", number, len(runs), run, results[run])
    if not results:
        reasons = "".join(f"\n{reason}" for reason in dict.fromkeys(failures.values()))
        raise (ConfigError if all_refused else RunError)(f"No run could be evaluated.{reasons}")
    return Evaluations(results, failures)


def _figures(result: Evaluation) -> dict[str, float]:
    figures = {"return": result.mean} | {f"info/{key}": mean for key, mean in result.info_means.items()}
    if (rate := result.metrics().get("test_solve_rate")) is not None:
        figures["zero-shot solve rate"] = rate
    return figures
