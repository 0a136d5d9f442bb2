"""Estimates with 95% intervals. Those across tasks follow Agarwal et al., 2021 (arXiv:2108.13264).

There, `scores` holds an array for each task, with a normalised score for each seed. Every task weighs the same,
whatever its number of seeds. The bootstrap is stratified: it draws seeds anew within each task.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

RESAMPLES = 2000
Scores = Sequence[np.ndarray]


class Estimate(NamedTuple):
    """Arrays of one shape. The bounds are NaN where one seed leaves the spread unknown."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def mean_over_seeds(values: np.ndarray) -> Estimate:
    """Return the mean along the first axis, with Student's interval."""
    count = len(values)
    mean = values.mean(0)
    margin = stdtrit(count - 1, 0.975) * values.std(0, ddof=1) / np.sqrt(count) if count > 1 else np.nan
    return Estimate(mean, mean - margin, mean + margin)


def interquartile_mean(scores: Scores) -> Estimate:
    """Return the mean of the middle half of all runs. As in SciPy's `trim_mean`, a quarter of them is rounded down."""
    pooled, weights = _pooled(scores)
    order = np.argsort(pooled)
    cut = (len(pooled) // 4) / len(pooled)
    # Each run keeps the part of its weight that lies between the two cuts.
    kept = np.diff(np.cumsum(weights[:, order], 1).clip(cut, 1 - cut), prepend=cut)
    return _estimate(kept @ pooled[order] / (1 - 2 * cut), scores)


def performance_profile(scores: Scores, thresholds: np.ndarray) -> Estimate:
    """Return the fraction of runs that score above each threshold."""
    pooled, weights = _pooled(scores)
    return _estimate(weights @ (pooled[:, None] > thresholds), scores)


def probability_of_improvement(scores: Scores, others: Scores) -> Estimate:
    """Return the chance that a run beats one of the `others` on a random task. A tie counts as half."""
    rng = np.random.default_rng(0)
    chances = []
    for own, other in zip(scores, others, strict=True):
        wins = (np.sign(own[:, None] - other) + 1) / 2
        own_weights = _weights(len(own), rng)
        other_weights = _weights(len(other), rng)
        chances.append(((own_weights @ wins) * other_weights).sum(1))
    return _estimate(np.mean(chances, 0), [*scores, *others])


def _pooled(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """Return all runs' scores, [runs], and their weights in the sample and each resample, [1 + RESAMPLES, runs]."""
    rng = np.random.default_rng(0)
    weights = np.hstack([_weights(len(seeds), rng) for seeds in scores]) / len(scores)
    return np.concatenate(scores), weights


def _weights(seeds: int, rng: np.random.Generator) -> np.ndarray:
    """Return each seed's weight in the sample as it is, and then in each resample: [1 + RESAMPLES, seeds]."""
    even = np.full(seeds, 1 / seeds)
    return np.vstack([even, rng.multinomial(seeds, even, RESAMPLES) / seeds])


def _estimate(values: np.ndarray, scores: Scores) -> Estimate:
    if min(map(len, scores)) < 2:  # resampling one seed would claim that it has no spread
        return Estimate(values[0], values[0] * np.nan, values[0] * np.nan)
    return Estimate(values[0], *np.percentile(values[1:], [2.5, 97.5], axis=0))
