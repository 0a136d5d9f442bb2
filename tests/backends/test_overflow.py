import threading
from collections import deque
from types import SimpleNamespace

import pytest

import rlzoo
from rlzoo.backends.overflow import OverflowQueue

from helpers import episodes, metrics, toy, trainer_for, wait_for

pytestmark = pytest.mark.usefixtures("forked_actors")


def offered(overflow, count, size=2):
    queue = OverflowQueue(None, deque(), size, overflow, seed=0)
    for number in range(count):
        queue.offer(SimpleNamespace(stats=number))
    return [unroll.stats for unroll in queue.waiting], queue.dropped


def test_each_strategy_discards_its_own_end_and_only_from_a_full_queue():
    assert offered("keep_latest", 4) == ([2, 3], [0, 1])
    assert offered("keep_oldest", 4) == ([0, 1], [2, 3])
    assert offered("alternating", 2) == ([0, 1], [])
    newcomers_lost = sum(lost == number for number, lost in enumerate(offered("alternating", 1002)[1], 2))
    assert 450 < newcomers_lost < 550


@pytest.mark.parametrize("backend", ["inline", pytest.param("processes", marks=pytest.mark.slow)])
def test_actors_play_on_while_the_learner_is_busy(backend):
    small = [*toy("Counter"), "num_envs=1", "unroll_length=16"]
    with trainer_for(*small, f"backend={backend}", "backend.overflow=keep_latest") as trainer:
        collector = trainer.collector
        collector.collect()
        wait_for(lambda: len(collector.overflow_queue.dropped) > 5)
        collector.collect()
        assert len(collector.discarded) > 5
        assert len(collector.ready) <= 2
    assert not any(thread.name == "rlzoo-overflow" for thread in threading.enumerate())


@pytest.mark.slow
def test_discarded_steps_and_episodes_are_counted_and_the_run_resumes():
    slow_learner = ["algo=ppo", "algo.epochs=30", "num_envs=2", "unroll_length=10", "backend.overflow=keep_oldest"]
    run = rlzoo.train(*toy("Counter"), *slow_learner, "total_steps=2000", "checkpoint.every_cycles=2")
    summary = rlzoo.train(f"resume={run.dir}", f"total_steps={run.summary['steps'] + 500}").summary
    assert len(episodes(run.dir)) == summary["steps"] / 5
    assert summary["updates"] < summary["steps"] / 20
    assert any(row["discarded_unrolls"] for row in metrics(run.dir))


def test_an_actors_error_reaches_the_learner():
    with pytest.raises(ZeroDivisionError, match="the toy broke"):
        rlzoo.train(*toy("Counter", fault="raise"), "backend.overflow=alternating")
