from pathlib import Path

import pytest

import rlzoo
from rlzoo.reports.reading import find_runs
from rlzoo.reports.settings import Grouping
from rlzoo.reports.study import group_runs

from helpers import ROOT

DECAY = {"optimizer.schedule.shape": "linear"}
HOGWILD = {"method": "a3c", "algo.name": "a2c", "backend.name": "hogwild"}


def labels(**grouping):
    return [(entry.task, entry.method) for entry in group_runs(find_runs(["sweep"]), Grouping(**grouping)).entries]


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"backend.name": "ray", "backend.workers": 9, "backend.independent": True},
        {"device": "cuda", "threads": 3, "resume": "there", "max_seconds": 5},
        {"log.window": 3, "checkpoint.keep": 1, "test.episodes": 2, "env.info_keys": ["rooms"]},
        {"total_steps": 5000},
    ],
    ids=str,
)
def test_where_and_how_long_a_run_ran_is_no_setting(write_run, change):
    write_run()
    write_run(change)
    assert labels() == [("cartpole", "ppo")] * 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"algo.gamma": 0.9900001}),
        ({}, {"backend.max_lag": 1}),
        ({}, {"init_from": "elsewhere"}),
        ({}, {"preprocess.flatten": {}}),
        ({}, {"env.kwargs.limit": None}),
        ({"env.kwargs.size": 1}, {"env.kwargs.size": "1"}),
        ({"preprocess.a": {}, "preprocess.b": {}}, {"preprocess.b": {}, "preprocess.a": {}}),
        (DECAY, DECAY | {"total_steps": 5000}),
        (HOGWILD | {"backend.workers": 2}, HOGWILD | {"backend.workers": 4}),
        ({"network.towers": [1] + [64] * 30}, {"network.towers": [2] + [64] * 30}),
    ],
    ids=str,
)
def test_runs_that_learn_differently_get_different_short_labels(write_run, first, second):
    write_run(first)
    write_run(second)
    one, other = labels()
    assert one != other
    assert max(map(len, [*one, *other])) < 50


def test_tuned_defaults_stay_out_of_labels_and_a_method_keeps_its_label_across_tasks(write_run):
    for env, gamma in (("cartpole", 0.9), ("pendulum", 0.95)):
        write_run({"env.name": env, "algo.name": "a2c", "algo.gamma": gamma / 2, "optimizer.lr": gamma})
        write_run({"env.name": env, "algo.gamma": gamma})
    write_run({"algo.gamma": 0.9, "optimizer.lr": 0.5})  # its fellow on the pendulum is missing
    slow, fast = "ppo optimizer.lr=0.001", "ppo optimizer.lr=0.5"
    assert [method for _, method in labels()] == ["a2c", slow, "a2c", slow, fast]


def test_a_label_names_the_key_that_was_typed_before_those_that_followed_from_it(write_run):
    for workers in (2, 4):
        run = write_run(HOGWILD | {"backend.workers": workers, "num_envs": workers})
        (run / "launches.jsonl").write_text('{"command": ["rlzoo", "-m", "backend.workers=2,4"]}\n')
    assert labels() == [("cartpole", "a3c backend.workers=2"), ("cartpole", "a3c backend.workers=4")]


def test_an_environments_settings_make_another_task(write_run):
    for sticky in (0.0, 0.25):
        write_run({"env.name": "atari", "env.game": "pong", "env.sticky_actions": sticky})
    assert labels() == [("pong env.sticky_actions=0", "ppo"), ("pong env.sticky_actions=0.25", "ppo")]


def test_by_and_ignore_overrule_what_counts_as_a_setting(write_run):
    write_run({"init_from": "a"})
    write_run({"init_from": "b", "backend.name": "ray"})
    assert labels(ignore=("init_from",)) == [("cartpole", "ppo")] * 2
    assert [x for _, x in labels(ignore=("init_from",), by=("backend",))] == ["ppo backend=inline", "ppo backend=ray"]
    with pytest.raises(rlzoo.ConfigError, match="Did you mean 'init_from'"):
        labels(ignore=("init_form",))


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        ("algo=a3c", "a3c"),
        ("algo=acktr intrinsic=rnd", "acktr+rnd"),
        ("algo=rnd intrinsic=none", "ppo"),
        ("algo=ued", "ppo+dr"),
        ("algo=accel curriculum.lookahead=7", "ppo+accel"),
        ("experiment=maze25_repaired", "ppo+repaired"),
        ("algo=paired method=mine", "mine"),
    ],
)
def test_a_method_goes_by_the_options_that_chose_it(overrides, name):
    assert rlzoo.compose(*overrides.split(), "env=maze").method == name


def test_each_run_is_found_once_and_other_configs_are_not_runs(write_run):
    runs = [write_run(name=name).resolve() for name in ("2", "10", "deep/er")]
    Path("sweep/deep/loop").symlink_to(Path("sweep").resolve())
    Path("sweep/settings").symlink_to(ROOT / "conf")
    assert find_runs(["sweep", runs[1], "sweep/deep/../2"]) == runs
