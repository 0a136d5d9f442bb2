import math

import numpy as np
import pytest
from scipy import stats

import rlzoo
from rlzoo.reports import panels
from rlzoo.reports.metric import find_metric
from rlzoo.reports.reading import find_runs, read_record
from rlzoo.reports.settings import Grouping
from rlzoo.reports.study import studies
from rlzoo.reports.suites import suites


def with_info(run, key, value):
    """Add a column to a run's episodes. `value` is a cell, or gives one for each step."""
    at = value if callable(value) else lambda _: value
    header, *rows = (run / "episodes.csv").read_text().splitlines()
    lines = [f"{header},info.{key}", *(f"{row},{at(int(row.split(',')[0]))}" for row in rows)]
    (run / "episodes.csv").write_text("".join(line + "\n" for line in lines))


def study_by(name, window=None, **options):
    records = [read_record(run) for run in find_runs(["sweep"])]
    return studies(records, [find_metric(name, records, **options)], Grouping(), step=None, window=window)[0]


@pytest.mark.parametrize("name", ["is_success", "info/is_success"])
def test_success_ranks_the_methods_in_place_of_the_return(write_run, reported, name):
    rates = [0.2, 0.4, 0.9]
    for seed, rate in enumerate(rates):
        with_info(write_run({"seed": seed, "algo.name": "sure"}, score=1), "is_success", rate)
        with_info(write_run({"seed": seed, "algo.name": "rich"}, score=50), "is_success", 0.1)
    page, rows = reported(metric=name)
    assert page.index("</span>sure") < page.index("</span>rich")
    assert 'alt="info/is_success against seconds' in page
    assert (rows[0]["metric"], float(rows[0]["score"]), float(rows[0]["return"])) == ("info/is_success", 0.2, 1)
    interval = stats.t.interval(0.95, 2, np.mean(rates), stats.sem(rates))
    assert (float(rows[0]["group_low"]), float(rows[0]["group_high"])) == pytest.approx(interval)


def test_the_usual_report_shows_each_number_from_the_infos_on_the_tasks_that_have_it(write_run, reported):
    with_info(write_run(score=7), "<b>$\\x$", lambda step: step)
    write_run({"env.name": "pendulum"})
    page, rows = reported()
    assert page.count('alt="info/&lt;b&gt;$\\x$ against steps') == 1
    assert "<td>955.0 <small>" in page
    assert [(row["score"], row["info/<b>$\\x$"]) for row in rows] == [("7.0", "955.0"), ("1.0", "")]


def test_only_the_finite_numbers_in_the_window_count(write_run):
    cells = {900: 100, 950: "True", 960: "nan", 970: "inf", 980: "word", 990: 4}
    with_info(write_run(), "cost", lambda step: cells.get(step, ""))
    (entry,) = study_by("cost").entries
    assert entry.score == entry.curves["steps"].y[-1] == 2.5
    assert np.isnan(entry.curves["steps"].y[:70]).all()


def test_a_run_that_lacks_the_metric_is_listed_with_that_reason(write_run, reported):
    with_info(write_run({"seed": 1}), "cost", 3)
    with_info(write_run({"seed": 2}), "cost", lambda step: 3 if step < 500 else "")
    write_run({"seed": 3})
    page, rows = reported(metric="cost")
    reasons = ["", "it has no finite info/cost at step 1,000", "it has no info/cost"]
    assert [row["left_out"] for row in rows] == reasons
    assert "2 without a score" in page


def test_a_test_scores_a_run_if_it_is_the_nearest_to_the_common_step(write_run, reported):
    tests = {500: {"test_return": 1}, 1100: {"test_return": 2}, 2000: {"test_return": 9}}
    write_run({"seed": 1}, steps=2000, logged=tests)
    write_run({"seed": 2}, logged={500: {"test_return": 6}})
    page, rows = reported(metric="test_return")
    assert [(row["score"], row["score_step"]) for row in rows] == [("2.0", "1100"), ("6.0", "500")]
    assert "1 scored far from this step" in page
    assert study_by("test_return", window=2).entries[0].score == 1.5


def test_runs_that_were_tested_differently_are_no_seeds_of_each_other_by_their_tests(write_run):
    for seed, greedy in enumerate([True, False]):
        write_run({"seed": seed, "test.greedy": greedy}, logged={1000: {"test_return": 1}})
    assert study_by("return").methods == ["ppo"]
    assert study_by("test_return").methods == ["ppo test.greedy=true", "ppo test.greedy=false"]


def test_another_logged_metric_is_averaged_over_the_rows_of_the_last_tenth(write_run):
    logged = {step: {"mine": step} for step in range(100, 3001, 100)} | {2900: {"mine": math.nan}}
    write_run(steps=3000, logged=logged)
    (entry,) = study_by("mine").entries
    assert entry.score == entry.curves["steps"].y[-1] == (2800 + 3000) / 2


def test_a_logged_name_comes_before_a_key_of_the_same_name(write_run):
    with_info(write_run(logged={1000: {"entropy": 5}}), "entropy", 2)
    assert [study_by(name).entries[0].score for name in ("entropy", "info/entropy")] == [5, 2]


def test_where_lower_is_better_the_lowest_ranks_first_on_each_task_and_across_them(write_run):
    for task in ("cartpole", "pendulum"):
        for algo, cost in (("dear", 6), ("cheap", 2)):
            run = write_run({"env.name": task, "algo.name": algo})
            with_info(run, "cost", lambda step, cost=cost: cost if step > 500 else 10)
    study = study_by("cost", lower_is_better=True)
    assert [task.groups[0].method for task in study.tasks] == ["cheap", "cheap"]
    (suite,) = suites(study.tasks)
    np.testing.assert_allclose([suite.scores["cheap"], suite.scores["dear"]], [[[1], [1]], [[0.5], [0.5]]])


@pytest.mark.parametrize(("metric", "is_normalised"), [("mean_return", True), ("test_return", True), ("rooms", False)])
def test_only_returns_are_set_against_a_humans(write_run, reported, metric, is_normalised):
    with_info(write_run({"env.name": "atari", "env.game": "pong"}, logged={1000: {"test_return": 3}}), "rooms", 2)
    page, (row,) = reported(metric=metric)
    assert bool(row["human_normalised"]) == ("Human-normalised" in page) == is_normalised


def test_an_unknown_metric_is_refused_with_those_that_the_runs_have(write_run, command):
    run = write_run(logged={100: {"loss": 1}})
    with_info(run, "is_success", 1)
    code, _, errors = command("report", "sweep", "metric=los")
    assert code == 2
    assert "Did you mean 'loss'? These runs have: info/is_success, loss, mean_return, return," in errors
    with pytest.raises(rlzoo.ConfigError, match=r"test\.every_steps"):
        rlzoo.report("sweep", metric="test_return")
    assert not (run.parent / "report.html").exists()


def test_a_plot_puts_the_infos_after_the_return_and_takes_their_bare_keys():
    logs = {"run": [{"step": 1, "loss": 1, "info/is_success": 1, "mean_return": 1}]}
    assert panels._chosen(logs, None) == ["mean_return", "info/is_success", "loss"]
    assert panels._chosen(logs, ["is_success"]) == ["info/is_success"]
