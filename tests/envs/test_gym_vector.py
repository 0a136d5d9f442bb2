"""A VectorEnv gives the same transitions in every autoreset mode, and none of its resets counts as a step."""

from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper

import rlzoo
from rlzoo.assembly.build import build_trainer
from rlzoo.config.composition import typed
from rlzoo.config.objects import Objects

from helpers import episodes


class Counting(gymnasium.Env):
    """Shows its step number. One of length 3 terminates and succeeds, and any other is cut off."""

    observation_space = Box(0, 9, (1,))
    action_space = Discrete(2)

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.t += 1
        is_over = self.t == self.length
        info = {"is_success": self.length == 3} if is_over else {}
        return np.full(1, self.t, np.float32), 1.0, is_over and self.length == 3, is_over and self.length != 3, info


def vector(kind, mode, wrap):
    envs = kind([partial(Counting, 3), partial(Counting, 5)], autoreset_mode=mode)
    return VectorWrapper(envs) if wrap else envs


FORMS = [(SyncVectorEnv, False), (SyncVectorEnv, True), pytest.param(AsyncVectorEnv, False, marks=pytest.mark.slow)]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(("kind", "wrap"), FORMS)
def test_transitions_are_the_same_in_every_mode(kind, wrap, mode):
    objects = Objects.of(partial(vector, kind, mode, wrap))
    config = typed(rlzoo.compose(algo="ppo", env=objects.env, backend="inline", unroll_length=16))
    with objects.in_use(), closing(build_trainer(config)) as trainer:
        trainer.collector.publish(trainer.player.policy)
        unroll = trainer.collector.collect()
    assert unroll.width == 2
    for index, length in enumerate((3, 5)):
        real = slice(None) if unroll.valid is None else unroll.valid[:, index]
        times = unroll.acted_obs["obs"][real, index, 0].tolist()
        assert times[:12] == [t % length for t in range(12)]
        assert unroll.raw_reward[real, index].eq(1).all()
        ends = [t == length - 1 for t in times]
        assert unroll.terminated[real, index].tolist() == [end and length == 3 for end in ends]
        assert unroll.truncated[real, index].tolist() == [end and length == 5 for end in ends]
    assert set(unroll.final_obs["obs"].flatten().tolist()) == {5}
    outcomes = {(episode.score, episode.length, episode.info["is_success"]) for episode in unroll.episodes}
    assert outcomes == {(3, 3, 1), (5, 5, 0)}


IDLING = partial(vector, SyncVectorEnv, AutoresetMode.NEXT_STEP, True)


@pytest.mark.parametrize(
    "method", ["algo=ppo", "algo=vtrace", "algo=acer", "algo=a2c replay=poer", "algo=rnd", "network.core=gru"]
)
def test_resets_are_not_counted_in_training_or_in_tests(method):
    run = rlzoo.train(*method.split(), env=IDLING, backend="inline", unroll_length=12, total_steps=38, warmup_steps=0)
    assert run.summary["steps"] == 38  # each 12 steps of the vector hold three episodes of 3 and two of 5
    assert sum(row["length"] for row in episodes(run.dir)) == 38
    result = rlzoo.evaluate(run, env=IDLING, episodes=7, num_envs=3)
    assert result.returns == result.lengths
    assert len(result.returns) == 7


@pytest.mark.parametrize(
    ("override", "message"),
    [("num_envs=3", "whole copies"), ("curriculum=dr", "cannot seed"), ("log.records.episodes=all", "reset steps")],
)
def test_what_a_vector_env_cannot_do_is_refused(override, message):
    with pytest.raises(rlzoo.ConfigError, match=message):
        rlzoo.train("algo=ppo", override, env=IDLING, backend="inline", total_steps=10)


def test_a_factory_that_takes_num_envs_is_given_the_runs():
    sizes = []

    def make(num_envs):
        sizes.append(num_envs)
        return gymnasium.make_vec("CartPole-v1", num_envs)

    rlzoo.train(algo="ppo", env=make, backend="inline", num_envs=5, total_steps=10)
    assert set(sizes) == {1, 5}


@pytest.mark.learning
def test_ppo_learns_on_gymnasiums_native_cartpoles():
    make = partial(gymnasium.make_vec, "CartPole-v1", 16)
    run = rlzoo.train(algo="ppo", env=lambda: make(), backend="inline", stop_at_return=150, total_steps=1e5)
    assert run.summary["reason"] == "stop_at_return"
