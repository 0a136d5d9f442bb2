"""An `Agent` in the user's hands: one observation at a time, evaluated, changed and saved."""

import gymnasium
import numpy as np
import pytest
import torch

import rlzoo
from rlzoo import ConfigError


@pytest.mark.parametrize("task", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_one_observation_gives_the_action_of_a_batch_of_one(task):
    run = rlzoo.train(algo="ppo", env=task, backend="inline", num_envs=2, unroll_length=8, total_steps=16)
    agent = rlzoo.load(run)
    env = gymnasium.make(task)
    obs, _ = env.reset(seed=0)
    batch = tuple(np.array([entry]) for entry in obs) if isinstance(obs, tuple) else np.array([obs])
    action = agent.act(obs, greedy=True)
    assert env.action_space.contains(action)
    np.testing.assert_array_equal(action, agent.act(batch, greedy=True)[0], strict=True)
    assert agent.value(obs) == agent.value(batch)[0]


def test_an_agent_scores_as_its_run_does_and_keeps_its_own_random_numbers(small_run):
    agent = rlzoo.load(small_run)
    assert rlzoo.evaluate(agent, episodes=5).returns == rlzoo.evaluate(small_run, episodes=5).returns
    obs = np.zeros((50, 4))
    np.testing.assert_array_equal(agent.act(obs), rlzoo.load(small_run).act(obs))


def test_changed_weights_are_evaluated_saved_and_started_from(small_run):
    agent = rlzoo.load(small_run)
    agent.policy.policy_head.bias.copy_(torch.tensor([-50.0, 50.0]))
    file = agent.save("right.pt")
    assert rlzoo.load(file).act(np.zeros((9, 4))).tolist() == [1] * 9
    scores = rlzoo.evaluate(agent, episodes=5).returns
    assert max(scores) < 12
    assert rlzoo.evaluate(file, episodes=5).returns == scores

    words = {"algo": "ppo", "env": "cartpole", "backend": "inline", "total_steps": 1, "init_from": file}
    assert rlzoo.train(**words).summary["mean_return"] < 12
    with pytest.raises(ConfigError, match="only an agent"):
        rlzoo.train(**words, init_optimizer=True)
    with pytest.raises(ConfigError, match="already exists"):
        agent.save(file)


def test_an_agent_refuses_an_environment_that_it_cannot_play(small_run):
    with pytest.raises(ConfigError, match="cannot play"):
        rlzoo.evaluate(rlzoo.load(small_run), env=lambda: gymnasium.make("Acrobot-v1"))


def test_an_agent_built_by_hand_is_evaluated_in_a_given_environment(small_run):
    agent = rlzoo.Agent(rlzoo.load(small_run).policy)
    result = rlzoo.evaluate(agent, env=lambda: gymnasium.make("CartPole-v1", max_episode_steps=3), episodes=2)
    assert result.returns == [3, 3]
    with pytest.raises(ConfigError, match="comes from no run"):
        rlzoo.evaluate(agent)


def test_the_command_evaluates_a_sweep_into_a_file(command):
    for seed in (1, 2):
        rlzoo.train(algo="ppo", env="cartpole", backend="inline", total_steps=1, seed=seed, run_dir=f"sweep/{seed}")
    code, output, errors = command("evaluate", "sweep", "episodes=3", "output=scores.csv")
    assert code == 0, errors
    assert "ppo" in output
    assert len(np.genfromtxt("scores.csv", delimiter=",", skip_header=1)) == 6
