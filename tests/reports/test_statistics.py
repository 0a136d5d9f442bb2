from itertools import product

import numpy as np
import pytest
from scipy import stats

from rlzoo.reports import statistics
from rlzoo.reports.scoring import Window, trailing_means


def scores(seed, tasks=5, seeds=6):
    rng = np.random.default_rng(seed)
    return list((rng.normal(size=(tasks, seeds)) + rng.normal(size=(tasks, 1))).round(1))  # rounded, for ties


def scipy_interval(samples, statistic):
    """SciPy resamples each sample by itself, which is the stratified bootstrap."""
    result = stats.bootstrap(samples, statistic, n_resamples=4000, method="percentile", rng=1, vectorized=True)
    return tuple(result.confidence_interval)


def test_a_mean_has_students_interval():
    values = np.array([3.0, 5.0, 10.0])
    mean, *bounds = statistics.mean_over_seeds(values)
    assert mean == 6
    assert bounds == pytest.approx(list(stats.ttest_1samp(values, 0).confidence_interval()))


def test_trailing_means_cover_the_last_episodes_to_have_ended():
    steps, returns = np.array([5, 10, 10, 30]), np.array([1.0, 2.0, 6.0, 10.0])
    means = trailing_means(steps, returns, np.array([4, 5, 29, 30]), Window.of(2, step=30))
    np.testing.assert_array_equal(means, [np.nan, 1, 4, 8])


@pytest.mark.parametrize(("tasks", "seeds"), [(5, 6), (4, 8), (7, 5)])
def test_the_interquartile_mean_is_scipys_trimmed_mean(tasks, seeds):
    sample = scores(0, tasks, seeds)
    value, *bounds = statistics.interquartile_mean(sample)
    assert value == pytest.approx(stats.trim_mean(np.ravel(sample), 0.25))
    expected = scipy_interval(sample, lambda *x, axis: stats.trim_mean(np.concatenate(x, axis), 0.25, axis))
    assert bounds == pytest.approx(expected, abs=0.03)


def test_a_task_with_more_seeds_weighs_no_more():
    few, many = np.array([0.0, 1.0]), np.array([2.0, 3.0, 4.0, 5.0, 6.0, 20.0])
    balanced = np.concatenate([few.repeat(3), many])
    assert statistics.interquartile_mean([few, many]).value == pytest.approx(stats.trim_mean(balanced, 0.25))
    assert statistics.performance_profile([few, many], np.array([1.5])).value == pytest.approx([0.5])


def test_a_profile_counts_runs_strictly_above_each_threshold():
    sample = scores(1)
    thresholds = np.array([-9, sample[0][0], 9])
    value, low, high = statistics.performance_profile(sample, thresholds)
    assert value == pytest.approx([sum(x > t for x in np.ravel(sample)) / 30 for t in thresholds])
    expected = scipy_interval(sample, lambda *x, axis: (np.concatenate(x, axis) > thresholds[1]).mean(axis))
    assert (low[1], high[1]) == pytest.approx(expected, abs=1.01 / 30)


def test_the_probability_of_improvement_is_the_mean_of_mann_whitneys_statistic():
    def chance(*samples, axis=-1):
        pairs = zip(samples[:5], samples[5:], strict=True)
        return np.mean([stats.mannwhitneyu(x, y, axis=axis, method="asymptotic").statistic / 24 for x, y in pairs], 0)

    ours, theirs = scores(2), [seeds[:4] + 0.3 * (task % 2) for task, seeds in enumerate(scores(2))]
    assert any(x == y for x, y in product(ours[0], theirs[0]))
    value, *bounds = statistics.probability_of_improvement(ours, theirs)
    assert value == pytest.approx(chance(*ours, *theirs))
    assert bounds == pytest.approx(scipy_interval([*ours, *theirs], chance), abs=0.02)


def test_one_seed_gives_no_interval():
    lone, several = [np.array([1.0]), np.array([1.0, 2.0])], scores(0, tasks=2)
    for estimate in (
        statistics.mean_over_seeds(lone[0]),
        statistics.interquartile_mean(lone),
        statistics.performance_profile(lone, np.array([0.0])),
        statistics.probability_of_improvement(several, lone),
    ):
        assert np.isfinite(estimate.value).all()
        assert np.isnan([estimate.low, estimate.high]).all()
