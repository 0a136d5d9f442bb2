import json
import os
import pty
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlzoo

from helpers import assert_equal, contents, episodes, metrics, running, saved, start_python, summary, toy, weights


def test_only_finished_episodes_are_logged():
    task = toy("Counter", length=50, reward=0.14)
    run = rlzoo.train(*task, "num_envs=2", "unroll_length=5", "total_steps=250", "log.every_steps=1")
    assert [(row["step"], row["length"]) for row in episodes(run.dir)] == [(99, 50), (100, 50), (199, 50), (200, 50)]
    assert [row["return"] for row in episodes(run.dir)] == pytest.approx([7] * 4)
    assert [row.get("mean_return") for row in metrics(run.dir)] == [None] * 9 + [pytest.approx(7)] * 16
    assert rlzoo.train(*task, "unroll_length=5", "total_steps=1").summary["mean_return"] is None


def test_the_folder_holds_what_is_promised(small_run):
    assert small_run.summary == summary(small_run.dir)
    assert small_run.summary.items() >= {"status": "finished", "steps": 256, "updates": 4}.items()
    returns = [row["return"] for row in episodes(small_run.dir)]
    assert small_run.summary["mean_return"] == pytest.approx(sum(returns) / len(returns))
    assert yaml.safe_load((small_run.dir / "config.yaml").read_text()) == saved(small_run.dir)["config"]
    assert json.loads((small_run.dir / "launches.jsonl").read_text()).keys() >= {"command", "versions", "git_revision"}
    (event,) = EventAccumulator(str(small_run.dir / "tensorboard")).Reload().Scalars("entropy")
    assert (event.step, event.value) == (256, pytest.approx(metrics(small_run.dir)[-1]["entropy"]))


@pytest.mark.parametrize(("limit", "steps"), [("max_steps=100", 100), ("max_seconds=1e-9", 10)])
def test_a_launchs_limits_stop_it_and_count_afresh_on_resuming(limit, steps):
    run = rlzoo.train("env=cartpole", "num_envs=2", "unroll_length=5", limit)
    assert (run.summary["status"], run.summary["reason"], run.summary["steps"]) == (
        "stopped",
        limit.split("=")[0],
        steps,
    )
    assert rlzoo.train(f"resume={run.dir}").summary["steps"] == 2 * steps


def test_warm_up_steps_fit_the_normalisers_and_teach_nothing():
    options = ["algo=ppo", *toy("Counter", offset=100), "num_envs=2", "unroll_length=10", "warmup_steps=40"]
    short, long, learning = (rlzoo.train(*options, f"total_steps={steps}") for steps in (20, 40, 60))
    assert [run.summary["updates"] for run in (short, long, learning)] == [0, 0, 1]
    assert_equal(weights(short.dir)["policy_head.weight"], weights(long.dir)["policy_head.weight"])
    assert weights(long.dir)["encoder.entries.0.standardizer.center"].item() == pytest.approx(102, abs=0.01)


def test_periodic_tests_are_logged_and_change_nothing_that_is_learnt():
    options = ["algo=ppo", "env=cartpole", "num_envs=4", "unroll_length=25", "total_steps=600"]
    tested = rlzoo.train(*options, "test={every_steps:200,episodes:3,greedy:true}", "test.env.max_episode_steps=4")
    assert [(row["step"], row["test_return"]) for row in metrics(tested.dir)] == [(200, 4), (400, 4), (600, 4)]
    assert_equal(weights(tested.dir), weights(rlzoo.train(*options).dir))


def test_a_new_run_never_overwrites(small_run):
    Path("notes").mkdir()
    Path("notes/config.yaml").write_text("mine")
    for folder in ("small", "notes"):
        before = contents(folder)
        with pytest.raises(rlzoo.ConfigError, match="not empty"):
            rlzoo.train("env=cartpole", f"run_dir={folder}")
        assert contents(folder) == before
    with pytest.raises(rlzoo.ConfigError, match="Cannot use"):
        rlzoo.train("env=cartpole", "run_dir=notes/config.yaml")


@pytest.mark.slow
def test_a_folder_in_use_is_refused_and_a_second_interrupt_quits_at_once():
    with running(
        *toy("Counter", fault="hang", fault_at=30), "env.id=toy_envs:Counter-v0", "log.every_steps=1"
    ) as process:
        for override in ("resume=run", "run_dir=run"):
            with pytest.raises(rlzoo.ConfigError, match="in use"):
                rlzoo.train(*toy("Counter")[:1], "env.id=toy_envs:Counter-v0", override)
        process.send_signal(signal.SIGINT)
        time.sleep(1)
        assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read()) == (130, "")
    assert summary("run")["status"] == "stopped"


@pytest.mark.slow
def test_a_terminal_gets_a_live_panel_and_a_pipe_plain_lines(command):
    words = ["algo=a2c", "env=cartpole", "total_steps=5000"]
    _, plain, _ = command(*words)
    assert "steps/s" in plain
    assert "\x1b" not in plain
    ours, theirs = pty.openpty()
    shown = b""
    with start_python("-m", "rlzoo", *words, stdout=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert all(text in shown.decode() for text in ("━", "left", "steps/s", "recent scores"))


@pytest.mark.slow
def test_a_closed_pipe_does_not_end_the_run():
    words = ["-m", "rlzoo", "env=cartpole", "total_steps=2000", "run_dir=run"]
    with start_python(*words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.close()
    assert saved("run")["progress"]["steps"] >= 2000


def test_an_error_in_a_periodic_test_loses_no_training():
    options = ["num_envs=2", "unroll_length=5", "test={every_steps:30,env:{kwargs:{fault:raise,fault_at:1}}}"]
    with pytest.raises(ZeroDivisionError):
        rlzoo.train(*toy("Counter"), *options, "run_dir=run")
    assert saved("run")["progress"]["steps"] == 30
