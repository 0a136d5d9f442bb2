import time

import psutil
import pytest
import torch

import rlzoo
from rlzoo.runtime.seeds import Stream, derive

from helpers import assert_equal, episodes, first_unroll, metrics, toy, trainer_for, weights

SMALL = ["env=cartpole", "num_envs=5", "unroll_length=16"]


@pytest.mark.parametrize(("algo", "lag"), [("ppo", 0), ("vtrace", 2)])
@pytest.mark.slow
@pytest.mark.usefixtures("forked_actors")
def test_processes_learn_exactly_what_inline_actors_do(algo, lag):
    task = ["env=gym", "env.id=CartPole-v1", "num_envs=5", "unroll_length=16", "total_steps=800"]
    shared = [f"algo={algo}", *task, "network.core=gru", "backend.workers=2", f"backend.max_lag={lag}"]
    inline, processes = (rlzoo.train(*shared, f"backend={backend}") for backend in ("inline", "processes"))
    assert_equal(weights(processes.dir), weights(inline.dir))
    assert episodes(processes.dir) == episodes(inline.dir) != []


@pytest.mark.slow
@pytest.mark.usefixtures("forked_actors")
def test_pixels_and_many_final_observations_cross_between_processes_unchanged():
    shared = ["env=pong", "env.max_frames=60", "num_envs=3", "unroll_length=40", "backend.workers=2"]
    inline, processes = (first_unroll(*shared, f"backend={backend}") for backend in ("inline", "processes"))
    assert inline.cutoffs.min() > 1  # more than the shared memory has room for
    assert_equal(processes.tensors(), inline.tensors())


@pytest.mark.usefixtures("forked_actors")
def test_an_environment_plays_the_same_whichever_worker_has_it():
    unrolls = [first_unroll(*SMALL, "unroll_length=60", "precision=fp64", f"backend.workers={n}") for n in (1, 3)]
    torch.testing.assert_close(unrolls[0].tensors(), unrolls[1].tensors())
    assert unrolls[0].episodes == unrolls[1].episodes != []


@pytest.mark.slow
def test_a_slow_learner_holds_the_actors_back():
    ahead = ["backend=processes", "backend.max_lag=3", "num_envs=1", "unroll_length=500"]
    with trainer_for(*toy("Counter"), *ahead) as trainer:
        collector = trainer.collector
        lags = []
        memory = []
        for cycle in range(20):
            lags.append(cycle - int(collector.collect().version.min()))
            time.sleep(0.05)
            collector.publish(trainer.player.policy)
            memory.append(sum(psutil.Process(worker.process.pid).memory_info().rss for worker in collector.remotes))
        time.sleep(1)
        assert all(worker.replies.counter[0] <= 1 + (20 + 3) * 500 for worker in collector.remotes)
    assert lags == [0, 1, 2] + [3] * 17
    assert memory[-1] < memory[8] + 5e6


@pytest.mark.usefixtures("forked_actors")
def test_the_policy_lag_is_logged():
    run = rlzoo.train(*SMALL, "backend.max_lag=2", "log.every_steps=1", "total_steps=400")
    assert [row["policy_lag"] for row in metrics(run.dir)] == [0, 1, 2, 2, 2]


def test_no_two_runs_share_an_environment_seed_nor_do_training_and_tests():
    seeds = [derive(seed, stream, 256) for seed in (1, 2) for stream in (Stream.ENVS, Stream.TEST_ENVS)]
    assert len({int(value) for group in seeds for value in group}) == 4 * 256
    starts = [first_unroll(*SMALL, f"seed={seed}").obs["obs"][0] for seed in (1, 2)]
    assert len(torch.cat(starts).unique(dim=0)) == 10


@pytest.mark.slow
@pytest.mark.usefixtures("forked_actors")
def test_the_largest_lag_fills_no_socket():
    options = ["algo=a2c", "network.towers=[16,16]", "backend=processes", "backend={workers:1,max_lag:64}"]
    run = rlzoo.train(*toy("Counter"), *options, "num_envs=16", "unroll_length=8", "total_steps=2e4")
    assert run.summary["status"] == "finished"
