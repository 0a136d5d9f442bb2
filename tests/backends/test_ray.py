"""Real Ray, kept to loopback."""

import ipaddress
import re
import signal
from contextlib import suppress
from pathlib import Path

import gymnasium
import psutil
import pytest
import torch

import rlzoo
from rlzoo.backends.local_ray import connected
from rlzoo.runtime.environ import variables_set
from rlzoo.runtime.system import STOP_SIGNALS

from helpers import (
    assert_equal,
    episodes,
    metrics,
    python,
    record_names,
    running,
    saved,
    summary,
    toy,
    trainer_for,
    wait_for,
    weights,
)  # fmt: skip

pytestmark = pytest.mark.slow

POLE = ["env=gym", "env.id=CartPole-v1", "env.max_episode_steps=20"]
LOCK_STEP = ["algo=ppo", *POLE, "num_envs=4", "unroll_length=16", "precision=fp64"]
COUNTER = ["env=gym", "env.id=toy_envs:Counter-v0"]  # for a process that has not imported the toy tasks
ONE = ["backend=ray", "num_envs=1", "unroll_length=16"]


@pytest.fixture(scope="module", autouse=True)
def equal_priority():
    """Ray lowers its workers' priority, so on a busy machine they would starve, and seem stuck."""
    with variables_set({"RAY_worker_niceness": "0"}):
        yield


@pytest.fixture(scope="module")
def shared_ray():
    """Runs use a connection that the program already has."""
    with connected(None, cores=1):
        yield


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_local_ray_listens_only_on_loopback_outlasts_a_schedulers_warning_and_ends_with_the_run():
    with running(*COUNTER, *ONE) as learner:
        started = psutil.Process(learner.pid).children(recursive=True)
        sockets = [connection for process in started for connection in process.net_connections("inet")]
        homes = {process.environ().get("HOME") for process in started} - {None}
        assert homes
        assert all(Path(home, "ray_bootstrap_config.yaml").exists() for home in homes)

        for process in started:
            process.send_signal(signal.SIGUSR1)
        rows = Path("run/metrics.jsonl").read_text().count("\n")
        wait_for(lambda: learner.poll() is not None or Path("run/metrics.jsonl").read_text().count("\n") > rows + 3)
        learner.send_signal(signal.SIGUSR1)
        assert learner.wait(60) == 0
    assert "Another takes its place" not in Path("run/run.log").read_text()
    assert saved("run")["progress"]["steps"] == summary("run")["steps"] > 0

    addresses = {ipaddress.ip_address(end.ip) for x in sockets for end in (x.laddr, x.raddr) if end}
    assert addresses
    assert all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in addresses)
    wait_for(lambda: not any(map(is_alive, started)), seconds=20)


@pytest.mark.usefixtures("shared_ray")
def test_in_lock_step_every_backend_learns_the_same_weights():
    settings = [*LOCK_STEP, "total_steps=320", "backend.workers=2", "log.records={episodes:best,gif:false}"]
    inline, *others = (rlzoo.train(*settings, f"backend={name}").dir for name in ("inline", "processes", "ray"))
    for run in others:
        assert_equal(weights(run), weights(inline))
        assert episodes(run) == episodes(inline)
        assert record_names(run) == record_names(inline) != []
    brief = [*LOCK_STEP, "total_steps=1", "backend=inline"]
    one, three = (weights(rlzoo.train(*brief, f"backend.workers={n}").dir) for n in (1, 3))
    torch.testing.assert_close(one, three, rtol=1e-9, atol=1e-12)


@pytest.mark.usefixtures("shared_ray")
def test_closures_for_the_environment_and_the_encoder_reach_an_actor():
    limit = 3
    own = {
        "env": lambda: gymnasium.make("CartPole-v1", max_episode_steps=limit),
        "encoder": lambda space: torch.nn.Linear(space.shape[0], limit),
    }
    run = rlzoo.train("algo=ppo", *ONE, **own, total_steps=32)
    assert {row["return"] for row in episodes(run.dir)} == {limit}


CLUSTER = """
import sys, threading, time, json, pathlib, ray, rlzoo
from ray.cluster_utils import Cluster
from rlzoo.backends.local_ray import kept_to_loopback

with kept_to_loopback(pathlib.Path.cwd()):
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    try:
        node = cluster.add_node(num_cpus=1)
        sys.path.append(str(pathlib.Path("private").absolute()))  # which the nodes, already started, do not have
        import own_task

        def kill_node():
            log = pathlib.Path("run/metrics.jsonl")
            while not (log.exists() and log.stat().st_size):
                time.sleep(0.05)
            cluster.remove_node(node, allow_graceful=False)

        threading.Thread(target=kill_node, daemon=True).start()
        backend = ["backend=ray", f"backend.address={cluster.address}", "backend.max_lag=1", "log.every_steps=2000"]
        rlzoo.train("algo=vtrace", "env=own_pole", *backend, "total_steps=4e4", "run_dir=run")
    finally:
        cluster.shutdown()
"""
OWN_TASK = """
import rlzoo
from gymnasium.envs.classic_control import CartPoleEnv

@rlzoo.register("env", "own_pole")
class OwnPole(CartPoleEnv):
    pass
"""


@pytest.mark.learning
def test_vtrace_learns_a_users_task_on_two_nodes_and_goes_on_when_one_is_killed():
    Path("private").mkdir()
    Path("private/own_task.py").write_text(OWN_TASK)
    output = python("-c", CLUSTER)
    assert output.count("Another takes its place") == 1
    rows = metrics("run")
    assert rows[0]["mean_return"] < 50
    assert max(row["mean_return"] for row in rows) > 150


@pytest.mark.usefixtures("shared_ray")
def test_a_stuck_ray_actor_ends_itself_and_is_named():
    settings = [*ONE, "backend.timeout=3", "backend.restarts=0"]
    with pytest.raises(rlzoo.RunError, match="Actor 0 died, lost its node, or took no step"):
        rlzoo.train(*toy("Counter", fault="hang"), *settings)


@pytest.mark.usefixtures("shared_ray")
def test_a_ray_actor_ignores_stop_signals_and_is_replaced_if_it_freezes(caplog):
    settings = [*toy("Counter", fault="hello", fault_at=1), *ONE]
    with trainer_for(*settings, "backend.timeout=3", "backend.max_lag=0") as trainer:
        trainer.collector.collect()
        frozen = psutil.Process(int(re.search(r"process (\d+) was told hello", caplog.text)[1]))
        assert frozen in psutil.Process().children(recursive=True)
        for number in STOP_SIGNALS:
            frozen.send_signal(number)
        for _ in range(3):
            trainer.collector.collect()
        assert "Another takes its place" not in caplog.text

        frozen.suspend()
        try:
            assert trainer.collector.collect().length == 16
            assert "Actor 0 is frozen" in caplog.text
            wait_for(lambda: not is_alive(frozen), seconds=30)
        finally:
            with suppress(psutil.NoSuchProcess):
                frozen.kill()
