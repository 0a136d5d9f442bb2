"""At which step runs are compared, and which episodes stand for a run there."""

import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rlzoo.reports.reading import Record, read_episodes

MOST_EPISODES = 100  # in a score
FIRST_EPISODES = 10  # at most, that stand for the untrained agent
REACH = 0.1  # the fraction of a run's steps that either may span
NEARLY = 0.9  # a run of this fraction of the usual length does not count as short


class Window(NamedTuple):
    """The latest episodes, or logged values: at most so many, and none from `steps` or more before the last."""

    episodes: int
    steps: float

    @staticmethod
    def of(episodes: int | None, step: int) -> "Window":
        """Return the window of exactly so many episodes, or the default one for a run of `step` steps."""
        return Window(episodes, math.inf) if episodes else Window(MOST_EPISODES, REACH * max(step, 1))

    def bounds(self, ends: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where the window starts and stops among the episodes that ended at `ends`, for each step of `at`."""
        stop = np.searchsorted(ends, at, side="right")
        last_end = np.concatenate([[0], ends])[stop]
        recent = np.searchsorted(ends, last_end - self.steps, side="right")
        return np.maximum(stop - self.episodes, recent), stop


def trailing_means(ends: np.ndarray, values: np.ndarray, at: np.ndarray, window: Window) -> np.ndarray:
    """Return the mean of the window's finite values at each step of `at`, or NaN where it has none."""
    is_finite = np.isfinite(values)
    sums = np.concatenate([[0.0], np.cumsum(np.where(is_finite, values, 0))])
    counts = np.concatenate([[0], np.cumsum(is_finite)])
    start, stop = window.bounds(ends, at)
    in_window = counts[stop] - counts[start]
    return (sums[stop] - sums[start]) / np.where(in_window > 0, in_window, np.nan)


def score_at(ends: np.ndarray, values: np.ndarray, step: int, window: Window) -> float | None:
    """Return the mean of the window's finite values at `step`, or None if it has none."""
    (start,), (stop,) = window.bounds(ends, np.array([step]))
    return finite_mean(values[start:stop])


def finite_mean(values: np.ndarray) -> float | None:
    finite = values[np.isfinite(values)]
    return math.fsum(finite) / len(finite) if len(finite) else None  # an exact sum, so that equal runs tie


def final_score(run: Path, steps: int) -> float | None:
    """Return the score that a report of this run alone would give it."""
    return score_at(*read_episodes(run), steps, Window.of(None, steps))


def untrained_score(ends: np.ndarray, values: np.ndarray, step: int) -> float | None:
    """Return the mean of the episodes that stand for the untrained agent."""
    return finite_mean(values[ends < ends[0] + REACH * max(step, 1)][:FIRST_EPISODES])


def common_step(records: Sequence[Record]) -> int:
    """Return the length of the shortest run, but for those that broke off or had a smaller budget than most."""
    started = [record for record in records if record.steps]
    if not started:
        return 0
    # A run that broke off says nothing of the budget, unless it got further than one that used up its own.
    shortest_planned = min((record.steps for record in started if record.ended_as_planned), default=0)
    sound = [record for record in started if record.status != "failed"] or started
    runs = [record for record in sound if record.steps >= shortest_planned]

    # Given the same time, a slow method takes fewer steps, and must still be compared.
    by_time = sum(record.reason == "max_seconds" for record in runs) > len(runs) / 2
    lengths = {record: record.seconds if by_time else _budgeted_steps(record) for record in runs}
    # Between two equally common lengths the shorter wins, as both can be scored there, unless it is far shorter.
    usual = max(statistics.median_low(lengths.values()), statistics.median_high(lengths.values()) / 2)
    planned = [record for record in runs if record.ended_as_planned and lengths[record] >= NEARLY * usual]
    unplanned = [record for record in runs if not record.ended_as_planned and lengths[record] >= usual / 2]
    return min(record.steps for record in planned or unplanned)


def _budgeted_steps(record: Record) -> int:
    """Runs overshoot one budget by different amounts, as each ends with a whole batch."""
    budget = record.config.get("total_steps")
    return min(record.steps, budget) if isinstance(budget, int) else record.steps
