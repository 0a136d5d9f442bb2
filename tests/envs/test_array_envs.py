import gymnasium
import numpy as np
import pytest

from rlzoo.envs.cartpole import CartPole, CartPoleConfig
from rlzoo.envs.pendulum import Pendulum, PendulumConfig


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
