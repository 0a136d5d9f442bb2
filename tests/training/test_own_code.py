"""Environments, encoders and callbacks that a Python program hands over."""

import math
import threading
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.wrappers import TimeLimit, TransformReward
from PIL import Image
from torch import nn

import rlzoo
from rlzoo import ConfigError

from helpers import assert_equal, episodes, metrics, saved, summary, weights

SMALL = {"algo": "ppo", "backend": "inline", "num_envs": 4, "unroll_length": 16, "total_steps": 256}


def train(*overrides, **keywords):
    return rlzoo.train(*overrides, **SMALL | keywords)


def cartpole():
    return gymnasium.make("CartPole-v1")


def paying(reward):
    return TransformReward(TimeLimit(cartpole(), 4), lambda _: reward)


def make_encoder(space):
    return nn.Sequential(nn.Linear(space.shape[0], 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.1))


@pytest.mark.parametrize("env", [cartpole, lambda: cartpole(), cartpole()], ids=["function", "lambda", "instance"])
def test_an_object_learns_the_same_weights_as_its_id(env):
    assert_equal(weights(train(env=env).dir), weights(train(env="CartPole-v1").dir))


def test_keywords_are_overrides():
    run = train(env="pendulum", optimizer={"lr": np.float32(0.5)}, run_dir=Path("é (1)"), **{"network.towers": (3, 5)})
    config = saved(run.dir)["config"]
    assert (config["optimizer"]["lr"], config["network"]["towers"], run.dir.name) == (0.5, [3, 5], "é (1)")


@pytest.mark.slow
@pytest.mark.parametrize("choice", [{"backend": "processes"}, {"algo": "a3c", "backend": "hogwild"}], ids=str)
def test_closures_reach_other_processes(choice):
    reward = 2.5
    run = train(env=lambda: paying(reward), encoder=lambda space: nn.Linear(4, 7), **choice)
    assert {row["return"] for row in episodes(run.dir)} == {10}
    assert weights(run.dir)["encoder.module.weight"].shape == (7, 4)


class Locked(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(cartpole())
        self.lock = threading.Lock()


ONE = cartpole()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: {"env": Locked()}, "cannot be copied"),
        (lambda: {"env": gymnasium.make("LunarLander-v3")}, "loses whatever was changed"),
        (lambda: {"env": gymnasium.make_vec("CartPole-v1", 2)}, "function that makes it"),
        (lambda: {"env": lambda: ONE}, "same environment twice"),
        (lambda: {"env": lambda: None}, "must return a gymnasium.Env"),
        (lambda: {"env": 3}, "env must be"),
        (lambda: {"env": cartpole, "env.id": "Acrobot-v1"}, "given twice"),
        (lambda: {"env": cartpole, "env.max_episode_steps": 900}, "cannot lift the limit of 500"),
        (lambda: {"env": cartpole, "encoder": lambda space: 3}, "must be a torch.nn.Module"),
        (lambda: {"env": cartpole, "encoder": make_encoder, "network.vector_layers": [8]}, "built-in encoder"),
        (lambda: {"env": [cartpole, cartpole]}, "one function, not a list"),
        (lambda: {"env": cartpole, "encoder": lambda: nn.Flatten()}, "one argument, the observation space"),
        (lambda: {"env": cartpole, "callbacks": [lambda: None]}, "one argument, the run's status"),
        (lambda: {"env": cartpole, "callback": print}, "callbacks= take objects"),
        (lambda: {"env": cartpole, "callbacks": [3]}, "A callback is a function"),
        (lambda: {"env": cartpole, "network.activation": nn.ReLU}, "network.activation is a setting"),
    ],
)
def test_what_cannot_be_used_is_refused_and_leaves_no_run(arguments, message):
    with pytest.raises(ConfigError, match=message):
        train(run_dir="run", **arguments())
    assert not Path("run").exists()


def test_a_module_is_copied_for_the_policy_and_for_a_separate_critic():
    module = nn.Linear(4, 8)
    before = module.weight.clone()
    learnt = weights(train(env=cartpole, encoder=module, network={"separate": True}).dir)
    assert_equal(module.weight, before)
    assert not torch.equal(learnt["encoder.module.weight"], learnt["critic.module.weight"])
    torch.testing.assert_close(learnt["encoder.module.weight"], before.detach(), atol=0.1, rtol=0)


def test_a_frozen_encoder_keeps_its_statistics_and_drops_nothing():
    pretrained = make_encoder(cartpole().observation_space).requires_grad_(False)
    run = train(env=cartpole, encoder=pretrained, algo="ppo", **{"algo.epochs": 1, "algo.minibatches": 1})
    assert_equal(rlzoo.load(run, encoder=pretrained).policy.encoder.module.state_dict(), pretrained.state_dict())
    assert metrics(run.dir)[-1]["approx_kl"] < 1e-10


def test_a_saved_run_says_which_object_is_missing_and_works_with_them():
    run = train(env=partial(paying, 2), encoder=make_encoder)
    for use in (partial(rlzoo.evaluate, run.dir, episodes=2), partial(rlzoo.train, resume=run.dir, total_steps=320)):
        with pytest.raises(ConfigError, match=r"environment is missing.*paying\(2\)"):
            use(encoder=make_encoder)
        with pytest.raises(ConfigError, match=r"encoder is missing.*make_encoder"):
            use(env=partial(paying, 2))
        use(env=partial(paying, 2), encoder=make_encoder)
    assert summary(run.dir)["steps"] == 320
    assert rlzoo.evaluate(run, env=partial(paying, 3), encoder=make_encoder, episodes=2).returns == [12, 12]
    assert rlzoo.load(run, encoder=make_encoder).act(np.zeros(4)) in (0, 1)


def test_an_object_that_a_saved_run_has_no_place_for_is_refused(small_run):
    with pytest.raises(ConfigError, match="encoder= would not be used"):
        rlzoo.load(small_run, encoder=make_encoder)
    with pytest.raises(ConfigError, match="env= would not be used"):
        rlzoo.train(resume=small_run.dir, env=cartpole, total_steps=320)


def test_a_factory_without_a_render_mode_can_be_played():
    run = train(env=cartpole)
    assert rlzoo.play(run, env=cartpole, max_episode_steps=2).stat().st_size


class Sprites(CartPoleEnv):
    """Like Flappy Bird and PointMaze, it prepares for drawing only in its constructor."""

    def __init__(self, render_mode=None):
        super().__init__(render_mode=render_mode)
        if render_mode:
            self.sprite = np.full((16, 16, 3), 200, np.uint8)

    def render(self):
        return self.sprite


gymnasium.register("OwnCodeSprites-v0", Sprites)


@pytest.mark.parametrize(
    "env",
    [
        lambda: TimeLimit(gymnasium.make("OwnCodeSprites-v0"), 3),
        partial(gymnasium.make, "OwnCodeSprites-v0"),
        lambda: gymnasium.make_vec("OwnCodeSprites-v0", 2),
        lambda: gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec("OwnCodeSprites-v0", 2)),
    ],
    ids=["wrapped", "partial", "vector", "wrapped_vector"],
)
def test_an_environment_that_needs_its_render_mode_when_it_is_made_can_be_played(env, small_run):
    with Image.open(rlzoo.play(small_run, env=env, max_episode_steps=2, output="play.gif")) as gif:
        assert gif.convert("RGB").getpixel((0, 0)) == (200, 200, 200)
    assert gymnasium.make("OwnCodeSprites-v0").render_mode is None


def by_keywords(**kwargs):
    return gymnasium.make(kwargs["name"])


def by_default(name="Acrobot-v1"):
    return gymnasium.make(name)


@pytest.mark.parametrize("env", [by_keywords, by_default])
def test_a_factory_is_neither_called_nor_labelled_without_its_kwargs(env):
    config = rlzoo.compose(env=env, **{"env.kwargs.name": "CartPole-v1"})
    assert config.env.id == f"<{env.__name__}>"


def test_a_size_that_the_user_binds_is_kept():
    make = partial(gymnasium.make_vec, "CartPole-v1")
    assert rlzoo.compose(env=partial(make, num_envs=3)).num_envs == 3
    assert rlzoo.compose(env=make, **{"env.kwargs.num_envs": 3}).num_envs == 3


def test_vector_factories_of_different_ids_are_different_tasks():
    for name in ("CartPole-v1", "Acrobot-v1"):
        assert name in rlzoo.compose(env=partial(gymnasium.make_vec, name)).env.id


def test_scoring_the_best_agent_on_the_episodes_that_chose_it_warns(caplog):
    run = train(env="cartpole", test={"every_steps": 128, "episodes": 2})
    rlzoo.evaluate(run, checkpoint="best", episodes=2, seed=5)
    assert "flatter" not in caplog.text
    score = rlzoo.evaluate(run, checkpoint="best", episodes=2).mean
    assert score == max(row["test_return"] for row in metrics(run.dir) if "test_return" in row)
    assert "flatter" in caplog.text


def test_a_run_that_finishes_without_an_update_says_so(caplog):
    assert train(env="cartpole").summary["updates"]
    assert "untrained" not in caplog.text
    assert not train(env="cartpole", warmup_steps=512).summary["updates"]
    assert "untrained" in caplog.text


def test_callbacks_see_every_cycle_and_can_log_and_stop():
    seen = []

    def watch(status):
        seen.append((status.steps, status.mean_return, status.metrics["loss"]))
        status.log("mine", status.steps)
        if status.steps == 192:
            status.stop()

    run = train(env=partial(paying, 2), callbacks=[watch], log={"every_cycles": 1})
    assert [row[:2] for row in seen] == [(64, 8), (128, 8), (192, 8)]
    assert [row["loss"] for row in metrics(run.dir)] == [row[2] for row in seen]
    assert [row["mine"] for row in metrics(run.dir)] == [64, 128, 192]
    assert (run.summary["status"], run.summary["reason"], saved(run.dir)["progress"]["steps"]) == (
        "stopped",
        "callback",
        192,
    )


def test_using_the_agent_in_a_callback_changes_nothing_that_is_learnt():
    scores = []

    def meddle(status):
        scores.append(rlzoo.evaluate(status.agent, episodes=2).returns)
        for weight in status.agent.policy.parameters():
            weight.zero_()

    watched = train(env=cartpole, encoder=make_encoder, callbacks=meddle)
    assert_equal(weights(watched.dir), weights(train(env=cartpole, encoder=make_encoder).dir))
    assert scores[-1] == rlzoo.evaluate(watched, env=cartpole, encoder=make_encoder, episodes=2).returns


def test_the_mean_return_is_nan_before_the_first_episode():
    seen = []
    train(env="pendulum", callbacks=lambda status: seen.append(status.mean_return))
    assert math.isnan(seen[0])


def test_a_callback_that_fails_loses_no_training():
    with pytest.raises(ConfigError, match="already logs 'loss'"):
        train(env=cartpole, run_dir="run", callbacks=lambda status: status.steps == 128 and status.log("loss", 1))
    assert saved("run")["progress"]["steps"] == 128


def test_stop_at_return_waits_for_a_full_window_and_then_finishes():
    words = {"env": partial(paying, 2), "log.window": 40, "total_steps": 640}
    run = train(stop_at_return=8, **words)  # 16 episodes end in each cycle
    assert [run.summary[key] for key in ("status", "reason", "steps")] == ["finished", "stop_at_return", 192]
    assert rlzoo.train(resume=run.dir, env=words["env"]).summary["steps"] == 192
    assert rlzoo.train(resume=run.dir, env=words["env"], stop_at_return=8.1).summary["steps"] == 640


def scripted(rewards):
    """Return a factory whose episodes pay what `rewards` holds first, and a callback that moves on to the next."""
    return (lambda: TransformReward(TimeLimit(cartpole(), 1), lambda _: rewards[0])), lambda _: rewards.pop(0)


def test_the_best_checkpoint_is_that_of_the_best_test_even_across_a_resume():
    env, next_reward = scripted([1, 5, 2, 4, 3, 3, 3])
    tests = {"every_cycles": 1, "episodes": 1}
    agents = []
    run = train(env=env, callbacks=[next_reward, lambda status: agents.append(status.agent)], test=tests, max_steps=192)
    rlzoo.train(resume=run.dir, env=env, callbacks=next_reward, total_steps=320)
    assert [row["test_return"] for row in metrics(run.dir)] == [1, 5, 2, 4, 3]
    assert_equal(rlzoo.load(run, checkpoint="best").policy.state_dict(), agents[1].policy.state_dict())


def test_with_tests_stop_at_return_goes_by_them():
    env, next_reward = scripted([1, 2, 5, 5])
    run = train(
        env=env, callbacks=next_reward, test={"every_cycles": 1, "episodes": 1}, stop_at_return=5, total_steps=640
    )
    assert (run.summary["reason"], run.summary["steps"]) == ("stop_at_return", 192)


def test_there_is_no_best_checkpoint_without_tests(small_run):
    with pytest.raises(ConfigError, match=r"test\.every_steps"):
        rlzoo.evaluate(small_run, checkpoint="best")


@pytest.mark.slow
def test_videos_are_recorded_and_change_nothing_that_is_learnt():
    run = train(env=cartpole, log={"videos": {"every_steps": 128, "max_episode_steps": 3}})
    assert sorted(path.name for path in run.dir.glob("videos/*")) == [f"step_{n:012d}.mp4" for n in (128, 256)]
    assert_equal(weights(run.dir), weights(train(env=cartpole).dir))
