import logging
import os
import re
import signal
import time
from pathlib import Path

import psutil
import pytest
import torch
import yaml

import rlzoo

from helpers import episodes, learn, payouts, python, running, saved, summary, toy, trainer_for, turns, wait_for

pytestmark = pytest.mark.slow

COUNTER = ["env=gym", "env.id=toy_envs:Counter-v0"]  # for a process that has not imported the toy tasks
ONE = ["backend=processes", "num_envs=1", "unroll_length=16"]
TWO = ["backend=processes", "backend.workers=2", "num_envs=2", "unroll_length=16"]


def test_a_broken_actor_ends_the_others_and_what_was_learnt_is_saved(command):
    children = psutil.Process().children()
    code, _, errors = command(*toy("Counter", fault="raise"), *TWO, "backend.restarts=0", "run_dir=run")
    assert code == 1
    assert re.search(r"Actor \d \(process \d+\) failed", errors)
    assert saved("run")["progress"]["steps"] == 2 * 96
    assert set(psutil.Process().children()) <= set(children)


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGKILL], ids=lambda s: s.name
)
def test_a_signal_saves_if_it_can_and_leaves_nothing_behind(number):
    with running(*COUNTER, *ONE, "backend.max_lag=1") as process:
        workers = psutil.Process(process.pid).children(recursive=True)
        assert len(workers) == 1
        if psutil.LINUX:  # memory with a name could outlive them
            maps = "".join(Path(f"/proc/{worker.pid}/maps").read_text() for worker in workers)
            shared = [line for line in maps.splitlines() if line.split()[1] == "rw-s"]
            assert shared
            assert all(line.endswith("(deleted)") for line in shared)
            assert ("memfd:rlzoo" in maps) == hasattr(os, "memfd_create")  # which some builds of Python lack
            assert "/dev/shm" not in maps
        if number != signal.SIGKILL:  # as a scheduler does
            for worker in workers:
                worker.send_signal(number)
        process.send_signal(number)
        code, errors = process.wait(60), process.stderr.read()
    wait_for(lambda: not any(map(is_alive, workers)), seconds=10)
    assert errors == ""
    if number != signal.SIGKILL:
        assert code == 0
        assert (summary("run")["status"], summary("run")["reason"]) == ("stopped", number.name)
        assert saved("run")["progress"]["steps"] == summary("run")["steps"] > 0


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_actors_start_twice_from_an_unguarded_script_that_used_threads_and_defines_its_environment():
    script = """
import gymnasium, torch, rlzoo
torch.set_num_threads(2)
torch.randn(1500, 1500) @ torch.randn(1500, 1500)

class Mine(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None): return 0, {}
    def step(self, action): return 0, 7.0, True, False, {}

gymnasium.register("Mine-v0", "__main__:Mine")
quiet = ["log.console=false"]
for _ in range(2):
    run = rlzoo.train("env=gym", "env.id=Mine-v0", "backend=processes", "backend.workers=1", "total_steps=1", *quiet)
    print(run.summary["mean_return"], torch.get_num_threads())
"""
    Path("script.py").write_text(script)
    assert python("script.py").split() == ["7.0", "2"] * 2


def test_an_actor_gets_resolved_values_and_its_warnings_reach_the_log():
    handlers = list(logging.getLogger().handlers)
    run = rlzoo.train(*toy("Counter", fault="${now:%H-%M-%S-%f}", fault_at=1), *TWO, "total_steps=1")
    told = yaml.safe_load((run.dir / "config.yaml").read_text())["env"]["kwargs"]["fault"]
    assert re.fullmatch(r"[\d-]+", told)
    warned = re.findall(rf"WARNING toy: process (\d+) was told {told}", (run.dir / "run.log").read_text())
    assert len(set(warned) - {str(os.getpid())}) == 2
    assert logging.getLogger().handlers == handlers


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", r"failed:\n(?s:.*)in misbehave(?s:.*)the toy broke"),
        ("die", "was killed by SIGKILL"),
        ("hang", "is stuck"),
    ],
)
def test_a_lost_actor_is_replaced_up_to_the_limit_and_then_named(fault, message, command):
    """Each environment breaks on its 100th step, after six unrolls."""
    children = psutil.Process().children()
    limits = ["backend.timeout=1.5", "backend.restarts=1", "backend.max_lag=1"]
    code, output, errors = command(*toy("Counter", fault=fault), *ONE, *limits, "run_dir=run")
    assert (code, output.count("Another takes its place")) == (1, 1)
    assert re.search(rf"Actor 0 \(process \d+\) {message}", errors)
    assert "more than backend.restarts=1" in errors
    assert summary("run")["status"] == "failed"
    assert set(psutil.Process().children()) <= set(children)
    assert saved("run")["progress"]["steps"] == 2 * 96
    assert {row["length"] for row in episodes("run")} == {5}


def test_an_actor_that_only_waits_is_not_blamed_and_one_that_is_stopped_holds_up_no_independent_other():
    apart = ["backend.max_lag=1", "backend.independent=true", "backend.timeout=0.6", "backend.restarts=0"]
    with trainer_for("algo=ppo", *toy("Counter"), *TWO, *apart) as trainer:
        collector = trainer.collector
        collector.wait_until_ready()
        learn(trainer)
        time.sleep(1.5)
        assert set(torch.cat([collector.collect().env_indices for _ in range(4)]).tolist()) == {0, 1}
        collector.remotes[0].process.send_signal(signal.SIGSTOP)
        assert [collector.collect().env_indices.tolist() for _ in range(5)][-2:] == [[1, 1], [1, 1]]
        learn(trainer)
        with pytest.raises(rlzoo.RunError, match=r"Actor 0 .* is stuck"):
            wait_for(lambda: not collector.collect())


def test_a_fixed_sets_scores_stay_with_their_levels_when_an_actor_is_replaced():
    settings = ["curriculum.count=10", "curriculum.score=grounded_signed_value_loss", "unroll_length=2"]
    with payouts("algo=level_set", "backend=processes", "backend.workers=1", *settings) as trainer:
        list(turns(trainer, 3))
        trainer.collector.remotes[0].process.kill()
        for _ in turns(trainer, 10):
            held = trainer.curriculum.replay.buffer.arrays()
            assert held["notes"][:, 0] == pytest.approx(held["levels"][:, 1])
