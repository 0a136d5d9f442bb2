"""A run survives being killed at any moment."""

import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import rlzoo
from rlzoo.runs import checkpoints

from helpers import assert_equal, episodes, saved, start_python, wait_for, weights

COMMAND = ["algo=ppo", "env=cartpole", "num_envs=4", "unroll_length=16", "total_steps=1e6", "backend.workers=1"]
AUTO = ["resume=auto", "run_dir=run", "checkpoint.every_cycles=2", "log.console=false"]
# Forking a server that has already imported and compiled everything saves seconds for each start.
LAUNCHER = """
import os, sys, rlzoo
rlzoo.train("algo=ppo", "env=cartpole", "total_steps=1", "log.console=false")
for line in sys.stdin:
    if not (child := os.fork()):
        rlzoo.train(*line.split())
        os._exit(0)
    print(child, flush=True)
    print(os.waitpid(child, 0)[1], flush=True)
"""


@pytest.mark.slow
def test_twenty_kills_change_nothing_and_leave_nothing():
    rng = random.Random(0)
    folder = Path("run")
    shared = set(Path("/dev/shm").iterdir())
    left = []  # the children of the processes that were killed
    in_saves = 0
    with start_python("-c", LAUNCHER, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        for kill in range(20):
            newest = checkpoints.listed(folder)[-1:]
            print(
                *COMMAND, *AUTO, f"backend={'processes' if kill % 8 == 7 else 'inline'}", file=server.stdin, flush=True
            )
            process = psutil.Process(int(server.stdout.readline()))
            if kill == 0:  # before there is any checkpoint
                wait_for((folder / "run.log").exists)
            else:
                wait_for(lambda newest=newest: checkpoints.listed(folder)[-1:] != newest)
                time.sleep(rng.uniform(0, 0.02))
            while kill % 2 and not any(folder.glob("checkpoints/.*.partial")):
                assert process.is_running()
            process.suspend()
            left += process.children(recursive=True)
            in_saves += any(folder.glob("checkpoints/.*.partial"))
            process.kill()
            assert int(server.stdout.readline()) == signal.SIGKILL
    # The rate's schedule is the same for any budget of up to a million steps.
    budget = f"total_steps={saved(folder)['progress']['steps'] + 640}"
    rlzoo.train(*COMMAND, *AUTO, budget)
    whole = rlzoo.train(*COMMAND, budget)
    assert_equal(weights(folder), weights(whole.dir))
    assert (folder / "episodes.csv").read_bytes() == (whole.dir / "episodes.csv").read_bytes()
    assert (in_saves > 0, len(left)) == (True, 2)
    wait_for(lambda: not any(x.is_running() and x.status() != psutil.STATUS_ZOMBIE for x in left), seconds=10)
    assert not [
        name for name in set(Path("/dev/shm").iterdir()) - shared if name.match("*rlzoo*") or name.match("torch*")
    ]


def test_resume_auto_needs_a_folder_and_never_takes_over_another_run(small_run):
    with pytest.raises(rlzoo.ConfigError, match="needs a run_dir"):
        rlzoo.train(*COMMAND, "resume=auto")
    with pytest.raises(rlzoo.ConfigError, match="cannot change seed"):
        rlzoo.train(*COMMAND, "resume=auto", f"run_dir={small_run.dir}", "seed=5")
    shutil.rmtree(small_run.dir / "checkpoints")
    logged = episodes(small_run.dir)
    with pytest.raises(rlzoo.ConfigError, match="never overwrites"):
        rlzoo.train(*COMMAND, "resume=auto", f"run_dir={small_run.dir}")
    assert episodes(small_run.dir) == logged
