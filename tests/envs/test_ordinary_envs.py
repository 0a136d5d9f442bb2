"""Environments as people write them: each is learnt, or refused in one line."""

import random

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import rlzoo
from rlzoo.spaces import flat_obs, flat_spaces

from helpers import episodes, toy


class Bit(gymnasium.Env):
    """One step, which pays 1 for naming the bit that is shown."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit = int(self.np_random.integers(2))
        return self.observe(), {}

    def observe(self):
        return np.float32([self.bit])

    def pay(self, action):
        return float(action == self.bit)

    def step(self, action):
        return self.observe(), self.pay(action), True, False, {}


class EditsItsAction(Bit):
    action_space = spaces.MultiDiscrete([3, 3])

    def pay(self, action):
        action -= 1
        return float(action.tolist() == [self.bit, -1])


class AtLeastTen(Bit):
    action_space = spaces.Box(10, np.inf, (1,))

    def pay(self, action):
        return 1 - min(1, float(action[0] - 11 - self.bit) ** 2)


class AtMostMinusTen(AtLeastTen):
    action_space = spaces.Box(-np.inf, -10, (1,))

    def pay(self, action):
        return super().pay(-action)


class LargeOffset(Bit):
    def observe(self):
        return np.float32([1e6 + self.bit])


class HugeOffset(Bit):
    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def observe(self):
        return np.float64([1e12 + self.bit])


class Timestamp(Bit):
    observation_space = spaces.Box(0, 2**62, (1,), np.int64)

    def observe(self):
        return np.int64([1_800_000_000_000 + self.bit])


class OneGlitch(Bit):
    resets = 0

    def observe(self):
        self.resets += 1
        return np.float32([1e30 if self.resets == 21 and self.np_random_seed % 4 == 0 else self.bit])


class RewardGlitch(Bit):
    steps = 0

    def pay(self, action):
        self.steps += 1
        return 1e15 if self.steps == 1 + self.np_random_seed % 128 and self.steps < 17 else super().pay(action)


class RewardOffset(Bit):
    def pay(self, action):
        return 20 + super().pay(action)


def train(env, *overrides):
    rlzoo.register("env", "ordinary")(env)
    return rlzoo.train("algo=ppo", "env=ordinary", "backend=inline", *overrides)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "entries", "best"),
    [
        (EditsItsAction, [], 1),
        (AtLeastTen, [], 1),
        (AtMostMinusTen, ["preprocess=none"], 1),
        (LargeOffset, [], 1),
        (HugeOffset, [], 1),
        (HugeOffset, ["preprocess=[flatten,add_timestep,normalize]"], 1),
        (Timestamp, [], 1),
        (OneGlitch, [], 1),
        (RewardOffset, [], 21),
    ],
)
def test_a_one_step_task_is_solved(env, entries, best):
    run = train(env, "total_steps=8000", *entries)
    assert rlzoo.evaluate(run, greedy=True).mean > best - 0.05


@pytest.mark.slow
def test_one_absurd_reward_does_not_shrink_all_later_ones():
    run = train(RewardGlitch, "total_steps=8000")
    assert max(row["return"] for row in episodes(run.dir)) == 1e15
    assert np.median(rlzoo.evaluate(run, greedy=True, episodes=16, num_envs=16).returns) == 1
    assert rlzoo.load(run).reward_scale < 1


@pytest.mark.slow
def test_the_last_pixels_of_an_image_are_seen():
    run = rlzoo.train("algo=ppo", *toy("Corner"), "network.image_layers=[32]", "unroll_length=16", "total_steps=3000")
    assert rlzoo.evaluate(run, greedy=True).mean == 1


class Gambler(Bit):
    """Its info has a draw from each source of chance."""

    action_space = spaces.Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):  # as many do, it does not pass the seed on
        return np.float32([0]), {}

    def step(self, action):
        draws = {
            "numpy": np.random.random(),
            "python": random.random(),
            "torch": torch.rand((), dtype=torch.float64).item(),
            "own": self.np_random.random(),
            "space": self.action_space.np_random.random(),
        }
        return np.float32([0]), 0.0, True, False, draws


@pytest.mark.parametrize("backend", ["inline", pytest.param("processes", marks=pytest.mark.slow)])
def test_every_source_of_chance_is_seeded_by_the_run_and_never_repeats(backend):
    sources = ["numpy", "python", "torch", "own"]
    if backend == "inline":  # the class's one space is shared within a process, so other processes draw differently
        sources.append("space")

    def draws(run):
        return [row[f"info.{source}"] for row in episodes(run.dir) for source in sources]

    settings = [f"env.info_keys={sources}", "num_envs=4", "unroll_length=8", "backend.workers=2", "total_steps=64"]
    first = train(Gambler, *settings, f"backend={backend}")
    assert draws(first) == draws(train(Gambler, *settings))
    assert not set(draws(first)) & set(draws(train(Gambler, *settings, "seed=1")))
    rlzoo.train(f"resume={first.dir}", "total_steps=128", "backend=inline")
    assert len(set(draws(first))) == 128 * len(sources)


def test_an_environment_may_change_its_arguments_and_options():
    class Consumer(Bit):
        def __init__(self, items):
            assert items.pop() == 1

        def reset(self, *, seed=None, options=None):
            assert options.pop("start") == 2
            return super().reset(seed=seed)

    run = train(Consumer, "env.kwargs.items=[1]", "env.reset_options={start:2}", "total_steps=1")
    assert run.summary["episodes"] == 1024


def broken(**members):
    return type("Broken", (Bit,), members)


def stepping(obs=(0.0,), reward=0.0, terminated=False, info={}, **members):  # noqa: B006
    return broken(step=lambda self, action: (obs, reward, terminated, False, info), **members)


BYTES = spaces.Box(0, 255, (1,), np.uint8)
BROKEN = {
    "old_reset_signature": (broken(reset=lambda self: np.float32([0])), "reset must take the keywords"),
    "reset_without_info": (broken(reset=lambda self, **_: np.float32([0])), r"return \(observation, info\)"),
    "old_step": (broken(step=lambda self, _: ([0], 0, False, {})), "step must return"),
    "step_without_return": (broken(step=lambda self, _: None), "step must return"),
    "no_reward": (stepping(reward=None), "reward must be one number"),
    "many_rewards": (stepping(reward=np.ones(2)), "reward must be one number"),
    "many_endings": (stepping(terminated=np.ones(2, bool)), "one flag each"),
    "no_info": (stepping(info=None), "info must be a dictionary"),
    "no_observation": (stepping(obs=None), "must be one array of numbers"),
    "scalar_observation": (stepping(obs=1.0), r"has shape \(\)"),
    "nan_observation": (stepping(obs=[np.nan]), "gave nan for 'obs'"),
    "fraction_in_bytes": (stepping(obs=[0.5], observation_space=BYTES), "must fit its space's type, uint8"),
    "too_large_for_bytes": (stepping(obs=[300], observation_space=BYTES), "must fit its space's type, uint8"),
    "no_space": (broken(action_space=None), "action_space"),
    "missing_entry": (broken(observation_space=spaces.Dict(a=BYTES)), "no entry 'a'"),
    "wide_integer_box": (broken(action_space=spaces.Box(0, 1024, (1,), np.int64)), "at most 1024 values"),
    "clashing_keys": (
        broken(observation_space=spaces.Dict({"a/b": BYTES, "a": spaces.Dict(b=BYTES)})),
        "Two entries of the observation have the path 'a/b'",
    ),
}


@pytest.mark.parametrize("limit", ["null", 9])
@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_contract_gets_one_line(fault, limit):
    env, cause = BROKEN[fault]
    with pytest.raises(rlzoo.ConfigError, match=cause) as error:
        train(env, f"env.max_episode_steps={limit}", "num_envs=2", "unroll_length=4", "total_steps=8")
    assert "\n" not in str(error.value)


def test_a_key_with_a_slash_is_found_beside_a_dictionary_of_its_first_part():
    entries = flat_spaces(spaces.Dict({"a": spaces.Dict(c=BYTES), "a/b": BYTES}))
    assert flat_obs({"a": {"c": 1}, "a/b": 2}, entries) == {"a/c": 1, "a/b": 2}


@pytest.mark.parametrize(
    ("change", "cause"), [("offset=nan", "gave nan for 'obs'"), ("reward=nan", "reward that is not finite")]
)
def test_numbers_that_are_not_finite_are_refused_in_evaluation_too(change, cause):
    run = rlzoo.train("algo=ppo", *toy("Counter"), "total_steps=1")
    with pytest.raises(rlzoo.RlzooError, match=cause):
        rlzoo.evaluate(run, f"env.kwargs.{change}")
