import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st

import rlzoo
from rlzoo.environment import EnvSource
from rlzoo.environment.draws import Draws
from rlzoo.environment.tensors import TensorEnvs
from rlzoo.envs.cartpole import CartPole, CartPoleConfig
from rlzoo.envs.pendulum import Pendulum, PendulumConfig

from helpers import episodes, weights


@pytest.mark.parametrize(
    ("source", "kwargs"),
    [
        (CartPole(CartPoleConfig(max_episode_steps=20)), {"max_episode_steps": 20}),
        (CartPole(CartPoleConfig(kwargs={"sutton_barto_reward": True})), {"sutton_barto_reward": True}),
        (Pendulum(PendulumConfig()), {}),
        (Pendulum(PendulumConfig(kwargs={"g": 3})), {"g": 3}),
    ],
)
def test_they_equal_gymnasiums_step_for_step(source, kwargs):
    envs, seeds = source(3), [5, 6, 70]
    twins = [gymnasium.make(envs.twin, **kwargs) for _ in seeds]
    assert (envs.obs_spaces["obs"], envs.action_space) == (twins[0].observation_space, twins[0].action_space)
    first = [twin.reset(seed=seed)[0] for twin, seed in zip(twins, seeds, strict=True)]
    np.testing.assert_array_equal(envs.reset(seeds)["obs"], first)
    envs.action_space.seed(0)
    endings = 0
    our_obs, their_obs = [], []
    for _ in range(450):
        actions = np.array([envs.action_space.sample() for _ in seeds])
        step = envs.step(actions)
        for index, twin in enumerate(twins):
            obs, reward, terminated, truncated, _ = twin.step(actions[index])
            assert (step.terminated[index], step.truncated[index]) == (terminated, truncated and not terminated)
            assert step.reward[index] == pytest.approx(reward, abs=1e-8)
            if terminated or truncated:
                np.testing.assert_allclose(step.final_obs["obs"][index], obs, atol=1e-6)
                obs, endings = twin.reset()[0], endings + 1
            our_obs.append(step.obs["obs"][index].copy())
            their_obs.append(obs)
    np.testing.assert_allclose(our_obs, their_obs, atol=1e-6)
    assert endings >= 6


class Drift(TensorEnvs):
    """Written in torch alone, with noise in each step and a dictionary as its observation."""

    start_size = noise_size = 1

    def __init__(self, num_envs):
        super().__init__(num_envs, max_episode_steps=5)
        self.obs_spaces = {"place": Box(-9, 9, (1,))}
        self.action_space = Discrete(2)

    def start(self, uniform):
        return uniform.float()

    def advance(self, state, action, uniform):
        state = state + action[:, None] - uniform.float()
        return state, -state[:, 0].abs(), state[:, 0].abs() > 1.5

    def observe(self, state):
        return {"place": state}


@rlzoo.register("env", "drift")
class DriftSource(EnvSource):
    def __call__(self, num_envs, *, threads=1, render=False):
        return Drift(num_envs)


DRIFT = ["algo=ppo", "env=drift", "backend=inline", "num_envs=4", "unroll_length=12", "total_steps=480"]


@pytest.mark.parametrize("flag", [True, False], ids=["fused", "step_by_step"])
def test_a_users_noisy_environment_plays_alike_in_any_actor_and_across_a_resume(flag, interpreted):
    expected = rlzoo.train(*DRIFT, precision="fp64", compile=False)
    half = rlzoo.train(*DRIFT, "backend.workers=2", precision="fp64", compile=flag, max_steps=240)
    run = rlzoo.train(resume=half.dir, max_steps=None)
    assert ("acting and simulating" in interpreted) == flag
    torch.testing.assert_close(episodes(run.dir), episodes(expected.dir))
    torch.testing.assert_close(weights(run.dir), weights(expected.dir))


@given(st.lists(st.tuples(st.sampled_from(["take", "reserve", "save"]), st.integers(1, 40)), max_size=12))
def test_draws_are_each_generators_own_numbers_however_they_are_asked_for(calls):
    draws, oracles = Draws([3, 4], width=2), [np.random.default_rng(seed) for seed in (3, 4)]
    for call, count in [*calls, ("take", 3)]:
        if call == "take":
            expected = np.stack([rng.random((count, 2)) for rng in oracles], 1)
            np.testing.assert_array_equal(draws.take(count), expected)
        elif call == "reserve":
            draws.reserve(count)
        else:
            saved, draws = draws.save(), Draws([0, 0], width=2)
            draws.load(saved)
