import csv
import json
import math
import re
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from scipy import stats

import rlzoo
from rlzoo.inference.score_files import output_path, write_scores
from rlzoo.inference.scores import Evaluation
from rlzoo.inference.sweep_scores import evaluate_each, runs_under

from helpers import metrics, toy


class Errand(gymnasium.Env):
    """Episodes last 2 and 4 steps by turns, pay 1 a step and succeed. Only the short ones have a cost."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, arrived_at=None):
        self.arrived_at, self.length = arrived_at, 4

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.length = 0, 2 if seed is not None else 6 - self.length
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.t += 1
        over = self.t == self.length
        info = {"is_success": True} if over or self.t == self.arrived_at else {}
        return np.zeros(1, np.float32), 1.0, over, False, info | ({"cost": 5} if self.length == 2 else {})


gymnasium.register("ScoredErrand-v0", Errand)
ERRAND = ["algo=a2c", *toy("ScoredErrand"), "env.info_keys=[cost]", "num_envs=1", "unroll_length=4", "total_steps=4"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return rlzoo.train(*ERRAND, "test={every_steps:4,episodes:2}", f"run_dir={tmp_path_factory.mktemp('errand')}").dir


@pytest.fixture
def sweep(trained):
    """Copies of one run that pass for three seeds of one method, and one seed of another."""
    for index, (seed, method) in enumerate([(1, "mine"), (2, "mine"), (3, "mine"), (1, "=[b]<i>")]):
        config = shutil.copytree(trained, Path("sweep", str(index))) / "config.yaml"
        text = re.sub(r"(?m)^seed: .*", f"seed: {seed}", config.read_text())
        config.write_text(re.sub(r"(?m)^method: .*", f"method: '{method}'", text))
    return runs_under("sweep")


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def test_an_evaluation_holds_each_episodes_numbers_and_shows_their_means(trained):
    result = rlzoo.evaluate(trained, episodes=3, num_envs=1)
    np.testing.assert_equal(result.info, {"cost": [5, math.nan, 5], "is_success": [1, 1, 1]})
    assert result.metrics() == {"test_return": 8 / 3, "test_info/cost": 5, "test_info/is_success": 1}
    assert str(result).endswith("; mean cost 5 in the 2 that gave it; mean is_success 1")
    assert "<th>info/cost</th><td>5.000</td>" in result._repr_html_()


def test_periodic_tests_log_the_means_and_a_report_scores_by_them(trained):
    assert metrics(trained)[-1]["test_info/cost"] == 5
    (row,) = rows_of(rlzoo.report(trained, metric="test_info/cost", output="out").with_suffix(".csv"))
    assert row["score"] == "5.0"


@pytest.mark.parametrize(("arrived_at", "successes"), [(1, [1, 0]), (3, [1, 1])])
def test_an_episode_cut_short_has_failed_unless_its_last_step_says_otherwise(trained, arrived_at, successes):
    result = rlzoo.evaluate(trained, f"env.kwargs.arrived_at={arrived_at}", episodes=2, num_envs=1, max_episode_steps=3)
    assert (result.info["is_success"], result.cut_short, result.unfinished) == (successes, {1}, 1)


def test_episodes_before_the_first_to_give_a_key_keep_their_places():
    result = Evaluation()
    result.add(1, 9, {}, finished=False)
    result.add(1, 2, {})
    result.add(1, 2, {"is_success": 1, "cost": math.inf})
    np.testing.assert_equal(result.info, {"is_success": [0, math.nan, 1], "cost": [math.nan, math.nan, math.inf]})
    assert result.info_means == {"is_success": 0.5}


def test_a_file_has_a_row_for_each_episode_with_those_of_zero_shot_tests():
    result = Evaluation([1.0, -2.0], [3, 4], info={"cost": [math.nan, 7.0]}, cut_short={0})
    result.tests["=sum"] = Evaluation([0.5], [9])
    write_scores(output_path("scores.csv"), result)
    write_scores(output_path("scores.JSON"), result)
    assert Path("scores.csv").read_text().splitlines() == [
        "test,episode,return,length,cut_short,info.cost",
        ",1,1.0,3,True,",
        ",2,-2.0,4,False,7.0",
        "'=sum,1,0.5,9,False,",
    ]
    rows = json.loads(Path("scores.JSON").read_text())
    assert [(row["test"], row["return"], row["info.cost"]) for row in rows] == [
        (None, 1, None),
        (None, -2, 7),
        ("=sum", 0.5, None),
    ]
    assert sorted(path.name for path in Path().iterdir()) == ["scores.JSON", "scores.csv"]


@pytest.mark.parametrize(
    ("output", "reason"),
    [("mine.csv", "already exists"), ("scores.txt", ".csv or .json"), ("absent/scores.csv", "does not exist")],
)
def test_an_output_that_cannot_be_written_is_refused(output, reason):
    Path("mine.csv").write_text("my own work")
    with pytest.raises(rlzoo.ConfigError, match=reason):
        output_path(output)


def test_only_a_folder_of_runs_has_runs_under_it(sweep):
    assert [run.name for run in sweep] == ["0", "1", "2", "3"]
    shutil.rmtree("sweep/1/checkpoints")
    assert not any(map(runs_under, ["sweep/0", "sweep/1", "sweep/0/config.yaml", "sweep/0/checkpoints", "absent"]))


def test_a_sweeps_table_has_the_mean_and_interval_of_each_groups_seeds(sweep):
    returns = dict(zip(sweep, [10.0, 20.0, 60.0, 70.0], strict=True))
    results = evaluate_each(sweep, lambda run: Evaluation([returns[run]], [1], info={"cost": [returns[run] / 10]}))
    low, high = stats.t.interval(0.95, 2, 30, stats.sem([10, 20, 60]))
    header, best, other = (line.split() for line in str(results).splitlines())
    assert header[:4] == ["task", "method", "seeds", "return"]
    assert best[1:4] + best[-2:] == ["=[b]<i>", "1", "70.00", "single", "seed"]
    assert other[1:8] == ["mine", "3", "30.00", f"{low:.2f}", "to", f"{high:.2f}", "3.000"]
    assert "<td>=[b]&lt;i&gt;</td>" in results._repr_html_()
    assert results["sweep/1"].mean == 20


def test_a_run_that_fails_is_shown_and_written_with_its_reason(sweep):
    shutil.rmtree("sweep/1/checkpoints")
    results = evaluate_each(sweep, lambda run: rlzoo.evaluate(run, episodes=1))
    assert (list(results), list(results.failures)) == ([sweep[0], *sweep[2:]], [sweep[1]])
    assert "1 without a score" in str(results)
    assert re.search(r"1/ \(mine on ScoredErrand-v0, seed 2\) could not be evaluated: .*no checkpoints", str(results))
    write_scores(output_path("scores.csv"), results)
    rows = rows_of("scores.csv")
    assert [(row["method"], row["seed"], row["return"], "no checkpoints" in row["error"]) for row in rows] == [
        ("mine", "1", "2.0", False),
        ("mine", "3", "2.0", False),
        ("'=[b]<i>", "1", "2.0", False),
        ("mine", "2", "", True),
    ]


def test_a_repeated_a_short_and_an_unreadable_run_are_each_pointed_out(sweep):
    shutil.copytree("sweep/0", "sweep/4")
    Path("sweep/2/summary.json").write_text('{"status": "failed", "reason": "a fault", "steps": 1, "seconds": 1}')
    Path("sweep/3/config.yaml").write_text("[")
    shown = str(evaluate_each(runs_under("sweep"), lambda _: Evaluation([7.0], [1])))
    assert "1 failed, 1 repeated, 1 trained for fewer steps" in shown
    assert "3/ has a return of 7.000, but is in no mean: config.yaml" in shown
    assert "seed 1) has a return of 7.000, but is in no mean: same settings and seed as 0" in shown


def test_it_is_an_error_if_no_run_can_be_evaluated(sweep):
    with pytest.raises(rlzoo.RunError, match=r"No run could be evaluated\.\nZeroDivisionError: division by zero$"):
        evaluate_each(sweep, lambda _: 1 / 0)
    with pytest.raises(rlzoo.ConfigError, match="no checkpoint 99"):
        evaluate_each(sweep, lambda run: rlzoo.evaluate(run, checkpoint=99))
