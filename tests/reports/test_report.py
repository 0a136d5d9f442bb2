import base64
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import rlzoo
from rlzoo.reports import sweep_table
from rlzoo.reports.reading import find_runs
from rlzoo.reports.study import study_runs
from rlzoo.reports.suites import suites

from helpers import contents, python


class Parsed(HTMLParser):
    """A page's tags, and the text of each row of its tables."""

    def __init__(self, page):
        super().__init__()
        self.tags, self.rows, self.in_row = [], [], False
        self.feed(page)
        self.rows = [" ".join(row.split()) for row in self.rows]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "tr":
            self.rows.append("")
            self.in_row = True

    def handle_endtag(self, tag):
        self.in_row &= tag != "tr"

    def handle_data(self, data):
        if self.in_row:
            self.rows[-1] += f" {data}"


def column(rows, name):
    return [row[name] for row in rows]


def study(**options):
    return study_runs(find_runs(["sweep"]), **options)


def atari(game, **more):
    return {"env.name": "atari", "env.game": game} | more


def test_runs_of_unequal_length_are_scored_at_a_common_step_and_a_failed_seed_is_shown(write_run, reported):
    write_run({"seed": 1}, score=lambda step: step, steps=2000)
    write_run({"seed": 2}, score=lambda step: 2 * step, steps=1000, status="stopped", reason="max_seconds")
    write_run({"seed": 3}, steps=200, status="failed", reason="the loss is not finite")
    page, rows = reported(window=3)
    assert column(rows, "common_step") == ["1000"] * 3
    assert column(rows, "score") == ["990.0", "1980.0", ""]
    assert column(rows, "status") == ["finished", "stopped", "failed"]
    low, high = stats.ttest_1samp([990, 1980], 0).confidence_interval()
    assert [float(rows[0][f"group_{x}"]) for x in ("mean", "low", "high")] == pytest.approx([1485, low, high])
    assert f"ppo 1 stopped, 1 failed, 1 without a score 2 of 3 1,485 {low:,.0f} to {high:,.0f}" in Parsed(page).rows
    assert "the loss is not finite" in page
    assert re.search(r"cartpole +ppo +1,000 +2 +1,432 .* 1 failed", sweep_table(Path("sweep")))


def test_a_chosen_step_leaves_out_the_runs_that_fell_short(write_run, reported):
    write_run({"seed": 1}, score=lambda step: step, steps=2000)
    write_run({"seed": 2})
    page, rows = reported(step=1500, window=1)
    assert [(row["score"], row["left_out"]) for row in rows] == [("1500.0", ""), ("", "did not reach step 1,500")]
    assert (rows[0]["group_low"], "single seed" in page) == ("", True)


def test_an_interrupted_run_does_not_cut_the_others_short(write_run):
    write_run({"seed": 1})
    write_run({"seed": 2}, steps=100, status="stopped", reason="SIGINT")
    write_run({"seed": 3}, steps=200, status=None)
    assert study().tasks[0].step == 1000


def test_a_killed_run_is_read_up_to_its_half_written_lines(write_run, reported):
    run = write_run(score=5.0, steps=300, status=None)
    for name, stump in {"episodes.csv": "300,9", "metrics.jsonl": '{"step": 400, "sec'}.items():
        with (run / name).open("a") as file:
            file.write(stump)
    (row,) = reported()[1]
    assert (row["status"], row["steps"], row["score"]) == ("unfinished", "300", "5.0")


def test_text_in_an_episodes_further_columns_is_passed_over(write_run):
    table = 'step,return,length,info.note\n10,1,10,"迷路, #1\n5,99,5"\n20,3,10,\n30,7'
    (write_run() / "episodes.csv").write_text(table, "utf-8")
    assert study().entries[0].score == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.yaml", "seed: !!python/object/apply:os.mkdir [made]"),
        ("config.yaml", "[1, 2]"),
        ("summary.json", '{"status": "finished"'),
        ("metrics.jsonl", '{"step": 1}\n'),
        ("episodes.csv", "step,return,length\n1,many,3\n"),
        ("episodes.csv", "step,return,length\n1,nan,3\n"),
    ],
)
def test_a_damaged_run_is_listed_with_the_file_at_fault(write_run, name, text):
    write_run({"seed": 1})
    (write_run({"seed": 2}) / name).write_text(text)
    sound, damaged = study().entries
    assert (sound.score, damaged.score) == (1, None)
    assert (damaged.left_out or damaged.record.reason).startswith(name)
    assert not Path("made").exists()


def test_runs_with_nothing_to_score_still_make_a_report(write_run, reported):
    write_run(steps=0, status="failed", reason="no memory")
    (write_run() / "config.yaml").unlink()
    page, rows = reported()
    assert [(row["status"], row["score"]) for row in rows] == [("failed", ""), ("unreadable", "")]
    assert "2 runs without a score" in page
    assert "1 is unreadable: config.yaml" in sweep_table(Path("sweep"))


def test_one_seed_counts_once(write_run, reported):
    write_run(score=9.0, steps=500)
    run = write_run(score=2.0)
    shutil.copytree(run, "sweep/copy")
    page, rows = reported("sweep", run)
    assert column(rows, "score") == ["", "2.0", ""]
    assert {(row["group_seeds"], row["group_low"], row["common_step"]) for row in rows} == {("1", "", "1000")}
    assert "2 repeated, single seed" in page


def test_curves_follow_steps_and_seconds_to_the_end_of_the_shortest_seed(write_run):
    write_run({"seed": 1}, score=lambda step: step, steps=1600)
    write_run({"seed": 2}, steps=800)
    curves = study(window=1).entries[0].curves
    np.testing.assert_allclose(curves["steps"].y, [np.nan, *range(10, 801, 10)])
    assert (curves["seconds"].x[-1], curves["seconds"].y[-1], curves["seconds"].y[40]) == (8, 800, 400)


def test_atari_scores_are_human_normalised_and_aggregated(write_run, reported):
    fractions = {"pong": [0.1, 0.5, 0.9, 1.0], "breakout": [0.2, 0.3, 4.0, 9.0]}
    for game, (random, human) in {"pong": (-20.7, 14.6), "breakout": (1.7, 30.5)}.items():
        for seed, fraction in enumerate(fractions[game]):
            write_run(atari(game, seed=seed), score=random + fraction * (human - random))
    page, rows = reported()
    expected = np.ravel(list(fractions.values()))
    assert list(map(float, column(rows, "human_normalised"))) == pytest.approx(expected)
    assert any(row.startswith(f"ppo {stats.trim_mean(expected, 0.25):.3f} ") for row in Parsed(page).rows)
    assert "DQN Zoo" in page


def test_other_tasks_are_scaled_from_the_untrained_agent_to_the_best_run(write_run, reported):
    finals = {("cartpole", "ppo"): 110, ("cartpole", "a2c"): 35, ("pendulum", "ppo"): 0, ("pendulum", "a2c"): 20}
    for (env, algo), final in finals.items():
        write_run({"env.name": env, "algo.name": algo}, score=lambda step, final=final: final if step > 100 else 10)
    (suite,) = suites(study(window=5).tasks)
    assert {name: np.ravel(x).tolist() for name, x in suite.scores.items()} == {"ppo": [1, 0], "a2c": [0.25, 1]}
    assert any(row.startswith("a2c over ppo 0.500") for row in Parsed(reported(window=5)[0]).rows)


def test_methods_are_aggregated_over_the_same_tasks_and_the_rest_are_named(write_run):
    for algo, games in {"ppo": "pong alien qbert", "a2c": "pong alien", "acer": "pong"}.items():
        for game in games.split():
            write_run(atari(game) | {"algo.name": algo})
    (suite,) = suites(study().tasks)
    assert (list(suite.scales), set(suite.scores)) == (["pong", "alien"], {"ppo", "a2c"})
    assert (suite.tasks_left_out, suite.methods_left_out) == (["qbert"], ["acer"])


def test_zero_shot_tables_take_the_test_nearest_the_common_step_and_keep_greedy_tests_apart(write_run, reported):
    def test(a, b):
        return {"test_return": 1, "test_solve_rate/A": a, "test_solve_rate/B": b}

    write_run({"seed": 1}, logged={500: test(0, 0), 1000: test(0.2, 0.6)})
    write_run({"seed": 2}, steps=2000, logged={1100: test(0.4, 0.6), 2000: test(1, 1)})
    write_run({"seed": 3, "test.greedy": True}, logged={1000: test(0.1, 0.1)})
    page, rows = reported()
    table = {"Level ppo ppo test.greedy=true", "B 0.600 ± 0.000 0.100", "Mean 0.450 ± 0.635 0.100", "Seeds 2 1"}
    assert table <= set(Parsed(page).rows)
    assert column(rows, "test_solve_rate/A") == ["0.2", "0.4", "0.1"]


def test_names_stay_text_and_the_page_needs_no_other_file(write_run, reported):
    name = '=1+1"><script>$\\x$ {{ 7 * 7 }} 迷路'
    for algo in (name, "ppo"):
        for env in (name, "cartpole"):
            settings = {"algo.name": algo, "env.name": env, f"algo.@{algo}": -0.5}
            logged = {1000: {"test_return": 1, f"test_return/{name}": 1}}
            write_run(settings, score=-2.0, status="failed", reason=f" {name}", logged=logged, name=f"{algo}{env}")
    page, rows = reported()
    parsed = Parsed(page)
    assert "script" not in dict(parsed.tags)
    assert any(row.startswith(f"{name} on {name}") for row in parsed.rows)
    assert all(attrs["href"].startswith("#") for _, attrs in parsed.tags if "href" in attrs)
    pictures = [attrs["src"].removeprefix("data:image/svg+xml;base64,") for _, attrs in parsed.tags if "src" in attrs]
    assert len(pictures) == 5
    assert not any(b"<script" in base64.b64decode(picture, validate=True) for picture in pictures)
    assert set(column(rows, "method")) == {"ppo", f"'{name}"}
    starts_a_formula = {cell for row in rows for cell in [*row, *row.values()] if re.match(r"\s*[=+@-]", cell)}
    assert starts_a_formula == {"-2.0", "-0.5"}


def test_markup_in_a_name_is_printed_as_it_is(write_run):
    write_run({"algo.name": "[/bold]:smile:"})
    assert "[/bold]:smile:" in sweep_table(Path("sweep"))


def test_a_sweep_without_runs_has_no_table():
    assert sweep_table(Path()) == ""


def test_a_long_table_keeps_the_best_and_the_failed(write_run):
    for index in range(45):
        write_run({"num_envs": index}, score=index)
    write_run({"num_envs": 99}, steps=0, status="failed")
    lines = sweep_table(Path("sweep")).splitlines()
    assert ("num_envs=44" in lines[1], "1 failed" in lines[-2], len(lines)) == (True, True, 43)
    assert lines[-1] == "and 5 rows with lower returns"


@pytest.mark.parametrize("name", ["report.html", "report.csv"])
def test_only_an_earlier_report_is_overwritten(write_run, reported, name):
    write_run({"seed": 1}, steps=0)
    reported()
    write_run({"seed": 2}, steps=0)
    assert len(reported()[1]) == 2
    Path("sweep", name).write_text("my own work")
    before = contents(".")
    with pytest.raises(rlzoo.ConfigError, match=f"{name} is not an earlier report"):
        reported()
    with pytest.raises(rlzoo.ConfigError, match="Cannot write"):
        reported(output=f"sweep/{name}")
    assert contents(".") == before


@pytest.mark.slow
def test_the_commands_take_folders_named_like_overrides_and_need_no_torch(write_run):
    write_run().rename("algo=ppo")
    script = """
import sys
from rlzoo.__main__ import main
assert main(["report", "algo=ppo", "output=out 1", "step=5e2"]) == main(["plot", "algo=ppo", "metrics=[mean_*]"]) == 0
assert "torch" not in sys.modules
"""
    assert python("-c", script) == "Wrote out 1/report.html and out 1/report.csv\nWrote algo=ppo/plot.png\n"
    assert "Scored at step 500" in Path("out 1/report.html").read_text("utf-8")
