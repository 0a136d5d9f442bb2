"""`Locks` raises at any forbidden action, so a run that ends has taken none."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import rlzoo
from rlzoo.envs.gym_batch import GymEnvs
from rlzoo.envs.wrapper import Wrapped
from rlzoo.networks.actions import actions_for
from rlzoo.spaces import flat_mask

from helpers import toy
from toy_envs import Locks

BRIEF = ["num_envs=4", "unroll_length=8", "warmup_steps=32", "total_steps=96"]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["obs", "info", "method"])
@pytest.mark.parametrize(
    "entries",
    [
        "",
        "preprocess.flatten={}",
        "preprocess.frame_stack.frames=3",
        "preprocess.add_timestep={}",
        "preprocess.select_actions.actions=[4,3,2,1]",
        "preprocess=[select_actions,flatten,add_timestep,frame_stack] preprocess.select_actions.actions=[2,1,4,3,1]",
    ],
)
def test_no_preprocessing_lets_a_forbidden_action_through(source, entries):
    run = rlzoo.train("algo=ppo", *toy("Locks", source=source, start=1), *BRIEF, *entries.split())
    assert rlzoo.evaluate(run, episodes=8).mean == 3
    assert rlzoo.play(run).exists()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["obs", "obs_tuple", "info", "info_tuple", "method"])
@pytest.mark.parametrize("algo", ["vtrace", "acer", "mixreg"])
def test_each_component_of_an_action_is_masked(source, algo):
    run = rlzoo.train(f"algo={algo}", *toy("Locks", source=source, counts="[2,5,3]"), *BRIEF)
    assert rlzoo.evaluate(run, episodes=8, greedy=True).mean == 3


def test_selecting_other_entries_keeps_the_mask():
    run = rlzoo.train("algo=ppo", *toy("Locks"), *BRIEF, "preprocess.select.keys=[x]")
    assert run.summary["mean_return"] == 3


def test_taxis_mask_is_used_and_an_agent_asks_for_it():
    taxi = next(name for name in gymnasium.registry if name.startswith("Taxi-"))
    run = rlzoo.train("algo=ppo", "env=gym", f"env.id={taxi}", "backend=inline", *BRIEF)
    assert min(rlzoo.evaluate(run, episodes=4).returns) >= -200  # each illegal pick-up would cost 10
    agent = rlzoo.load(run)
    assert agent.act({"obs": [3], "action_mask": [[0, 0, 0, 1, 0, 0]]}).tolist() == [3]
    with pytest.raises(rlzoo.ConfigError, match="holds obs, action_mask"):
        agent.act(np.array([3]))


@pytest.mark.parametrize("source", ["obs", "info"])
def test_a_mask_of_the_wrong_size_is_refused_unless_it_is_turned_off(source):
    @rlzoo.register("env", "short_mask")
    class ShortMask(Locks):
        def __init__(self):
            super().__init__(source)
            self.action_space = spaces.Discrete(5)

        def step(self, action):
            return super().step(self.legal[0])

    command = ["algo=ppo", "env=short_mask", "backend=inline", *BRIEF]
    with pytest.raises(rlzoo.ConfigError, match=r"needs \(?5,?\)? elements"):
        rlzoo.train(*command)
    assert rlzoo.train(*command, "network.action_mask=null").summary["mean_return"] == 3


def test_a_masked_distribution_is_the_softmax_of_the_allowed_choices():
    actions = actions_for(spaces.MultiDiscrete([2, 3, 2]))
    logits = torch.randn(1, 9)
    masked = actions.masked(logits, torch.tensor([[0, 1, 1, 0, 1, 0, 0]])).exp()[0]
    first, last = logits[0, [3, 5]].softmax(0).tolist()
    torch.testing.assert_close(masked, torch.tensor([[0, 1, 0], [first, 0, last], [0.5, 0.5, 0]]))
    switches = actions_for(spaces.MultiBinary(2)).masked(torch.ones(1, 2), torch.tensor([[1, 0, 1, 1]])).exp()[0]
    torch.testing.assert_close(switches[:, 1], torch.tensor([0, torch.tensor(1.0).sigmoid()]))


NESTED = spaces.Dict(
    {
        "arm": spaces.Tuple([spaces.Box(0, 1, (2,)), spaces.MultiBinary(3), spaces.MultiDiscrete([[2, 3]])]),
        "free": spaces.Discrete(2),
        "tool": spaces.Discrete(3, start=1),
    },
    seed=0,
)
NESTED_MASK = {
    "tool": np.int8([1, 0, 1]),
    "free": None,
    "arm": (None, np.int8([0, 1, 2]), ((np.int8([0, 1]), np.int8([1, 1, 0])),)),
}


def test_a_nested_mask_allows_just_what_gymnasium_would_sample():
    samples = [NESTED.sample(NESTED_MASK) for _ in range(100)]
    chosen = np.array([[*x["arm"][1], *x["arm"][2][0], x["free"], x["tool"] - 1] for x in samples])
    counts = [2, 2, 2, 2, 3, 2, 3]
    expected = [choice in column for column, count in zip(chosen.T, counts, strict=True) for choice in range(count)]
    assert flat_mask(NESTED_MASK, NESTED).tolist() == expected
    assert flat_mask(expected, NESTED).tolist() == expected

    class Shown(gymnasium.Env):
        """Its mask's space is in another order than its action's, and leaves out what is not masked."""

        action_space = NESTED
        arm = spaces.Dict(
            {"1": spaces.Box(0, 2, (3,), np.int8), "2": spaces.Tuple([spaces.MultiBinary(2), spaces.MultiBinary(3)])}
        )
        observation_space = spaces.Dict(action_mask=spaces.Dict([("tool", spaces.MultiBinary(3)), ("arm", arm)]))

        def reset(self, *, seed=None, options=None):
            _, bits, (choices,) = NESTED_MASK["arm"]
            return {"action_mask": {"tool": NESTED_MASK["tool"], "arm": {"1": bits, "2": choices}}}, {}

    envs = Wrapped(lambda count, **_: GymEnvs(Shown, count), [], "action_mask")(1)
    assert envs.reset([0])["action_mask"][0].tolist() == expected


@pytest.mark.parametrize(
    ("mask", "reason"),
    [
        ({"tools": np.ones(3)}, "has a part 'tools'"),
        ({"tool": np.ones(4)}, "needs 3 elements"),
        ({"arm": (np.ones(2), None, None)}, "needs 0 elements"),
        ({"arm": (None, np.ones(3, bool), None)}, "needs 6 elements"),
        ({"tool": "yes"}, "numbers or flags"),
    ],
)
def test_a_nested_mask_that_does_not_fit_is_refused(mask, reason):
    with pytest.raises(rlzoo.ConfigError, match=reason):
        flat_mask(mask, NESTED)
