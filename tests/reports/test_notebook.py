import shutil

import pytest

import rlzoo
from rlzoo.reports import evaluation_html


def test_a_real_run_shows_its_summary_and_curve_and_is_reported_with_its_own_mean(small_run, reported):
    shown = small_run._repr_html_()
    assert all(part in shown for part in ("ppo on cartpole", "<th>steps</th><td>256</td>", "<img"))
    (row,) = reported(small_run.dir, window=100)[1]
    assert float(row["score"]) == pytest.approx(small_run.summary["mean_return"])
    shutil.rmtree(small_run.dir)
    assert "<td>256</td>" in small_run._repr_html_()


def test_an_evaluation_shows_its_figures_and_zero_shot_tests():
    test = rlzoo.Evaluation([0.0, 0.0, 0.0, 0.8], [9, 9, 9, 5], solved_above=0)
    shown = evaluation_html(rlzoo.Evaluation([10.0, 30.0], [5, 7], unfinished=1, tests={"<b>": test}))
    assert "<th>mean return</th><td>20.00</td>" in shown
    assert "<th>cut short</th><td>1</td>" in shown
    assert "<th>&lt;b&gt;</th><td>0.250</td><td>0.200</td><td>8.000</td>" in shown
    assert "<img" in shown
