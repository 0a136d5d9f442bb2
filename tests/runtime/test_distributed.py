"""Two real learners, on Gloo and loopback."""

import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch

import rlzoo

from helpers import episodes, metrics, python, record_names, saved, summary, wait_for, weights

pytestmark = pytest.mark.slow

SMALL = ["num_envs=6", "unroll_length=12", "precision=fp64", "total_steps=216", "warmup_steps=0"]
SMALL += ["log.every_seconds=1e9"]  # so that a row holds the same cycles, however long they took
RECORDS = "log.records={episodes:all,gif:false}"
RUNS = {
    "ppo": ["algo=ppo", "env=cartpole", "algo.minibatches=5", "intrinsic=rnd", RECORDS, *SMALL],
    "summed": ["algo=vtrace", "env=pendulum", "algo.reduction=sum", "replay=prioritized", *SMALL],
    "acer": ["algo=acer", "env=cartpole", "network.core=gru", "network.core_size=4", "replay=poer", *SMALL],
    "levels": ["algo=plr", "env=maze", "env.max_episode_steps=12", "test.every_steps=null", *SMALL],
}
SCRIPT = """
import datetime, json, os, pathlib, signal, sys, threading, time, rlzoo
from rlzoo.runtime import distributed
from rlzoo.optim.elastic import ElasticAverage, ElasticConfig
import torch
from helpers import wait_for
from toy_envs import Counter

def interrupt():
    wait_for(lambda: os.path.exists("stopped/checkpoints"))
    os.kill(os.getpid(), signal.SIGUSR1)

def is_done(run):
    return run.summary["status"] == "finished" or rlzoo.evaluate(run.dir).mean >= 475

with distributed.joined():
    for name, overrides in json.loads(sys.argv[1]).items():
        rlzoo.train(*overrides, f"run_dir={name}")

    # In stages, until it has passed.
    stage = ["max_steps=1e4", "checkpoint.every_seconds=0.5", "log.console=false"]
    run = rlzoo.train("algo=ppo", "env=cartpole", "total_steps=1e5", "run_dir=learnt", *stage)
    while not distributed.all_gather(distributed.rank() == 0 and is_done(run))[0]:
        run = rlzoo.train("resume=learnt", *stage)

    if distributed.rank() == 1:
        threading.Thread(target=interrupt).start()
    rlzoo.train("algo=ppo", "env=cartpole", "total_steps=1e9", "run_dir=stopped")
    rlzoo.train("resume=stopped", "max_steps=1")

    try:
        rlzoo.train("algo=plr", "env=maze", "optimizer=elastic_average", "run_dir=refused")
    except rlzoo.ConfigError as error:
        print(error)

    weight, gradients = torch.ones(1, requires_grad=True), torch.tensor([1.0, 3.0])
    elastic = ElasticAverage(ElasticConfig(lr=0.1, period=1, inner={"name": "sgd"}, max_grad_norm=None), [weight])
    elastic.step(lambda index: {"loss": (gradients[index] * weight).mean()}, torch.arange(2))
    with open(f"elastic_{distributed.rank()}", "w") as file:
        json.dump([weight.item(), elastic.rule.state[weight]["centre"].item()], file)

    # Half an hour is too long to wait, so the limit is lowered, and the test outlasts that.
    Counter.misbehave = lambda self: time.sleep(6) or 1.0
    slow = "test={every_steps:1e9,episodes:1,env:{kwargs:{fault:slow,fault_at:1}}}"
    torch.distributed.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=5))
    rlzoo.train("algo=ppo", "env=gym", "env.id=Counter-v0", "backend=inline", "total_steps=1", slow, "run_dir=slow")

assert not any("gloo" in path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm"))
"""


@pytest.fixture
def torchrun(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    return ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]


def test_learners_save_and_stop_when_a_signal_kills_torchrun(torchrun):
    options = ["algo=ppo", "env=cartpole", "total_steps=1e9", "run_dir=run", "log.every_steps=1", "log.console=false"]
    learners, log = [], Path("run/metrics.jsonl")
    with subprocess.Popen([sys.executable, *torchrun, "-m", "rlzoo", *options]) as launcher:
        try:
            wait_for(lambda: launcher.poll() is not None or (log.exists() and log.stat().st_size))
            learners = psutil.Process(launcher.pid).children()
            launcher.send_signal(signal.SIGUSR1)
            wait_for(lambda: not any(map(is_alive, learners)), seconds=60)
        finally:
            launcher.terminate()
            for learner in filter(is_alive, learners):
                learner.kill()
    assert len(learners) == 2
    assert summary("run")["status"] == "stopped"
    assert saved("run")["progress"]["steps"] == summary("run")["steps"] > 0


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.learning
def test_two_learners_do_what_one_does_and_stop_together(torchrun):
    Path("script.py").write_text(SCRIPT)
    output = python(*torchrun, "script.py", json.dumps(RUNS))

    for name, overrides in RUNS.items():
        alone = rlzoo.train(*overrides)
        torch.testing.assert_close(weights(name), weights(alone.dir), rtol=1e-6, atol=1e-8)
        assert (episodes(name), summary(name)["updates"]) == (episodes(alone.dir), alone.summary["updates"])
        assert record_names(name) == record_names(alone.dir)
        assert metrics(name)[-1]["loss"] == pytest.approx(metrics(alone.dir)[-1]["loss"])
    assert len(record_names("ppo")) == len(episodes("ppo")) > 0
    assert rlzoo.evaluate("learnt").mean >= 475
    assert "Stopped at SIGUSR1" in Path("stopped/run.log").read_text()
    assert summary("stopped")["reason"] == "max_steps"
    assert len(re.findall(r"Training ppo\S* on cartpole", output)) == 3
    assert metrics("slow")[-1]["test_return"] == 5
    assert "copies must agree" in output
    # Each steps by its own gradient to 0.9 or 0.7, and 0.45 of its gap then passes to the centre.
    ends = [json.loads(Path(f"elastic_{rank}").read_text()) for rank in (0, 1)]
    assert ends == [pytest.approx([0.945, 0.82]), pytest.approx([0.835, 0.82])]
