import logging
import os
import re
import signal
from pathlib import Path

import psutil
import pytest
import yaml

import rlzoo

from helpers import python, running, saved, summary, toy, wait_for

TWO = ["backend=processes", "backend.workers=2", "num_envs=2", "unroll_length=16"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", r"failed:\n(?s:.*)in misbehave(?s:.*)the toy broke"),
        ("die", "was killed by SIGKILL"),
        ("hang", "is stuck"),
    ],
)
def test_a_broken_actor_is_named_and_what_was_learnt_is_saved(fault, message, command):
    children = psutil.Process().children()
    code, _, errors = command(*toy("Counter", fault=fault), *TWO, "backend.timeout=3", "run_dir=run")
    assert code == 1
    assert re.search(rf"Actor \d \(process \d+\) {message}", errors)
    assert summary("run")["status"] == "failed"
    assert saved("run")["progress"]["steps"] == 2 * 96
    assert psutil.Process().children() == children


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGKILL], ids=lambda s: s.name
)
def test_a_signal_saves_if_it_can_and_leaves_nothing_behind(number):
    with running("env=cartpole", *TWO, "backend.max_lag=1") as process:
        workers = psutil.Process(process.pid).children(recursive=True)
        assert len(workers) == 2
        if psutil.LINUX:  # memory with a name could outlive them
            maps = "".join(Path(f"/proc/{worker.pid}/maps").read_text() for worker in workers)
            assert "memfd:rlzoo" in maps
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
for _ in range(2):
    run = rlzoo.train("env=gym", "env.id=Mine-v0", "backend=processes", "total_steps=1", "log.console=false")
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
