import json
from pathlib import Path

import pytest

import rlzoo
from rlzoo.reports import charts
from rlzoo.reports.reading import find_runs
from rlzoo.reports.study import study_runs

TIMED = {"status": "stopped", "reason": "max_seconds"}
GOING = {"status": None}


def study(**options):
    return study_runs(find_runs(["sweep"]), **options)


def launched(run, *launches):
    (run / "launches.jsonl").write_text("".join(json.dumps({"command": []} | launch) + "\n" for launch in launches))


@pytest.mark.parametrize(("steps", "first_counted"), [(1000, 910), (100, 100), (50_000, 49_010)])
def test_a_score_reaches_back_a_tenth_of_the_run_and_100_episodes_at_most(write_run, steps, first_counted):
    write_run(score=lambda step: step, steps=steps)
    (entry,) = study().entries
    assert entry.score == (first_counted + steps) / 2
    assert entry.curves["steps"].y[-1] == pytest.approx(entry.score)


def test_a_chosen_window_reaches_as_far_as_it_must(write_run):
    write_run(score=lambda step: step)
    assert study(window=100).entries[0].score == 505


def test_a_run_whose_last_episodes_ended_long_ago_is_scored_by_them(write_run):
    (write_run() / "episodes.csv").write_text("step,return,length\n200,0,9\n500,4,9\n500,6,9\n")
    assert study().entries[0].score == 5


def test_the_untrained_agent_is_measured_in_the_first_tenth(write_run):
    write_run(score=lambda step: step, steps=200)
    assert study().entries[0].untrained == 15


@pytest.mark.parametrize("seeds", [2, 3, 12])
def test_bands_lie_within_the_axes_and_the_returns_that_were_seen(write_run, monkeypatch, seeds):
    for seed in range(seeds):
        write_run({"seed": seed}, score=lambda step, seed=seed: step * (seed + 1) / seeds)
    (group,) = study(window=1).tasks[0].groups
    monkeypatch.setattr(charts, "_data_url", lambda axes: axes)
    axes = charts.learning_curves({group: "black"}, "steps")
    heights = axes.collections[0].get_paths()[0].vertices[:, 1]
    bottom, top = axes.get_ylim()
    assert bottom < heights.min() < heights.max() < top
    assert heights.max() == pytest.approx(min(1000, group.final.high))


@pytest.mark.parametrize(
    ("runs", "step"),
    [
        ([(1000, {}), (1000, {}), (700, {})], 1000),
        ([(1000, {}), (100, {})], 1000),
        ([(1000, {}), (1000, {}), (9000, {})], 1000),
        ([(1000, {}), (1000, {}), (600, {}), (600, {})], 600),
        ([(1000, {}), (1000, {}), (300, TIMED)], 1000),
        ([(100, {}), (2000, GOING), (3000, GOING), (4000, GOING)], 2000),
        ([(100, TIMED), (2000, TIMED), (2100, TIMED)], 2000),
    ],
)
def test_one_odd_run_does_not_set_the_step_of_the_others(write_run, runs, step):
    for seed, (steps, ending) in enumerate(runs):
        write_run({"seed": seed, "total_steps": steps}, steps=steps, **ending)
    (task,) = study().tasks
    assert task.step == step
    assert [bool(entry.left_out) for entry in task.entries] == [steps < step for steps, _ in runs]


def test_methods_with_one_budget_are_all_scored_however_far_each_got(write_run):
    for seed, steps in enumerate([300, 2000, 2000]):
        write_run({"seed": seed, "total_steps": 300}, steps=steps)  # large batches overshoot
        timed = write_run({"seed": seed, "env.name": "pendulum", "total_steps": 10**6}, steps=steps, **TIMED)
        (timed / "summary.json").write_text(json.dumps(TIMED | {"steps": steps, "seconds": 60}))
    assert [task.step for task in study().tasks] == [300, 300]


@pytest.mark.parametrize(
    ("launches", "key", "value"),
    [
        ([{}, {"step": 500, "changes": {"optimizer.lr": [0.1, 0.001]}}], "optimizer.lr", "0.1→0.001@500"),
        ([{}, {"step": 500, "changes": {"env.kwargs.g": [3, None]}}], "env.kwargs.g", "3→null@500"),
        ([{}, {"step": 500, "command": ["resume=a", "optimizer.lr=1e-3"]}], "optimizer.lr", "?→0.001@500"),
        (
            [{"command": ["env=pendulum"]}, {"step": 500, "command": ["resume=a", "env=cartpole"]}],
            "env.name",
            "pendulum→cartpole@500",
        ),
        (
            [{"command": ["algo.gamma=0.5"]}, {"step": 500, "command": ["resume=auto"]}],
            "algo.gamma",
            "0.5→0.99@500",
        ),
        (
            [{"command": ["algo.gamma=0.99,0.5"]}, {"step": 500, "command": ["algo.gamma=0.1,0.99", "resume=auto"]}],
            "algo.gamma",
            "0.5→0.99@500",
        ),
    ],
)
def test_a_run_that_changed_on_resuming_is_no_seed_of_one_that_did_not(write_run, reported, launches, key, value):
    write_run({"seed": 1})
    launched(write_run({"seed": 2}), *launches)
    page, rows = reported()
    assert [row["group_seeds"] for row in rows] == ["1", "1"]
    assert rows[1][key] == value
    assert f"{key} changed on resuming" in page


@pytest.mark.parametrize(
    "launches",
    [
        [{}, {"step": 500, "changes": {"total_steps": [500, 1000], "backend.name": ["ray", "inline"]}}],
        [{}, {"step": 0, "changes": {"optimizer.lr": [0.1, 0.001]}}],
        [
            {},
            {"step": 500, "changes": {"optimizer.lr": [0.001, 0.1]}},  # killed before it saved
            {"step": 500, "changes": {"optimizer.lr": [0.1, 0.001]}},
        ],
        [{"command": ["-m", "rlzoo", "optimizer.lr=1e-3"]}, {"step": 500, "command": ["resume=a", "total_steps=1e3"]}],
        [{"command": ["optimizer.lr=1e-3"]}, {"step": 500, "command": ["resume=auto", "optimizer.lr=0.001"]}],
        [{"command": ["algo=ppo"]}, {"step": 500, "command": ["resume=auto", "algo=ppo,a2c", "env=cartpole"]}],
    ],
)
def test_a_resume_that_changed_nothing_that_was_learnt_keeps_a_run_in_its_group(write_run, launches):
    write_run({"seed": 1})
    launched(write_run({"seed": 2}), *launches)
    assert [len(group.counted) for task in study().tasks for group in task.groups] == [2]


def test_real_runs_are_parted_by_a_change_on_resuming(reported):
    tiny = ["algo=ppo", "env=cartpole", "backend=inline", "num_envs=2", "unroll_length=32", "total_steps=128"]
    for seed, rate in enumerate([0.001, 0.001, 0.01]):
        run = rlzoo.train(*tiny, f"seed={seed}", f"optimizer.lr={rate}", "max_steps=64", f"run_dir=sweep/{seed}")
        rlzoo.train(f"resume={run.dir}", "optimizer.lr=0.001")
    assert [row["optimizer.lr"] for row in reported()[1]] == ["0.001", "0.001", "0.01→0.001@64"]


@pytest.mark.parametrize("name", [".report.html.partial", ".report.csv.partial", ".plot.png.partial"])
def test_a_link_among_the_runs_leads_no_write_outside(write_run, name):
    write_run()
    Path("mine").write_text("my own work")
    Path("sweep", name).symlink_to(Path("mine").absolute())
    written = [rlzoo.report("sweep"), rlzoo.plot("sweep")]
    assert Path("mine").read_bytes() == b"my own work"
    assert all(path.is_file() and not path.is_symlink() for path in written)
