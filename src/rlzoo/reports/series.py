"""One run's values of a metric over its steps, and the score and curve that they give."""

import csv
from dataclasses import dataclass

import numpy as np

from rlzoo.reports.metric import RETURN, Metric
from rlzoo.reports.reading import Record, cause, read_episode_column, read_episodes, read_logged
from rlzoo.reports.scoring import Window, score_at, trailing_means, untrained_score
from rlzoo.runs.layout import Files


class NoSeriesError(Exception):
    """Says why a run has no values of a metric."""


@dataclass
class Series:
    """A value for each episode, with the step at which it ended. Those that are not finite count in no mean."""

    steps: np.ndarray
    values: np.ndarray
    window: Window

    def scoring_step(self, common_step: int) -> int:
        return common_step

    def score(self, common_step: int) -> float | None:
        return score_at(self.steps, self.values, self.scoring_step(common_step), self.window)

    def untrained(self, common_step: int) -> float | None:
        return untrained_score(self.steps, self.values, common_step)

    def curve(self, at: np.ndarray) -> np.ndarray:
        return trailing_means(self.steps, self.values, at, self.window)


class LoggedSeries(Series):
    """A value for each row of metrics that has one. Rows are few, and fall at different steps in each run."""

    def scoring_step(self, common_step: int) -> int:
        return int(self.steps[np.argmin(np.abs(self.steps - common_step))])

    def untrained(self, common_step: int) -> None:
        """Even the first row may come long after the first update."""

    def curve(self, at: np.ndarray) -> np.ndarray:
        return np.interp(at, self.steps, super().curve(self.steps), left=np.nan, right=np.nan)


def read_series(record: Record, metric: Metric, length: int | None, step: int) -> Series:
    """Read a run's values, to be averaged `length` at a time, or as is usual for a run of `step` steps."""
    window = Window.of(length or (1 if metric.is_from_tests else None), step)
    try:
        if metric.column == RETURN:
            return Series(*read_episodes(record.dir), window)
        if metric.column and metric.column.removeprefix("info.") in record.info_keys:
            return Series(*read_episode_column(record.dir, metric.column), window)
        if metric.name in record.logged:
            return LoggedSeries(*read_logged(record.dir, metric.name), window)
    except (OSError, ValueError, KeyError, TypeError, csv.Error) as error:
        raise NoSeriesError(f"{Files.EPISODES if metric.column else Files.METRICS}: {cause(error)}") from error
    raise NoSeriesError(f"it has no {metric.name}")
