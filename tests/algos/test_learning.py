import math

import numpy as np
import pytest

import rlzoo

from helpers import ALGOS, toy
from learning import score_on_reaching

pytestmark = pytest.mark.learning
QUICK = ["num_envs=16", "unroll_length=8", "warmup_steps=0", "optimizer.lr=3e-3"]

# PPO makes 16 steps for each small batch. At the rate above it learns the cues at once, and then loses them again.
CALMER = {"ppo": ["optimizer={lr:1e-3,schedule:{shape:linear,final:0,span:20000}}"]}


def with_core(core):
    return [] if core == "none" else [f"network.core={core}", "network.core_size=16"]


def final_score(*overrides, episodes=100):
    return score_on_reaching(math.inf, *overrides, episodes=episodes)


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("algo", [*ALGOS, "acktr"])
def test_the_defaults_balance_cartpole(algo, seed):
    assert score_on_reaching(475, f"algo={algo}", "env=cartpole", f"seed={seed}") >= 475


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("algo", ["ppo", "a2c"])
def test_the_defaults_swing_the_pendulum_up(algo, seed):
    assert score_on_reaching(-200, f"algo={algo}", "env=pendulum", f"seed={seed}") >= -200


@pytest.mark.parametrize("algo", ALGOS)
@pytest.mark.parametrize(
    ("obs", "action", "core"),
    [
        ("vector", "multi_discrete", "none"),
        ("discrete", "continuous", "gru"),
        ("image", "binary", "none"),
        ("dict", "discrete", "lstm"),
    ],
)
def test_every_kind_of_space_is_learnt(algo, obs, action, core):
    small = [*with_core(core), "total_steps=20_000"]
    if obs in ("image", "dict"):
        small.append("network.image_layers=[16]")
    task = toy("Cue", obs=obs, action=action)
    assert score_on_reaching(0.91, f"algo={algo}", *task, *QUICK, *CALMER.get(algo, []), *small) > 0.9


@pytest.mark.parametrize("algo", ALGOS)
@pytest.mark.parametrize("core", ["none", "lstm", "gru"])
def test_only_a_recurrent_network_recalls_a_hidden_cue(algo, core):
    network = [*with_core(core), "total_steps=20_000"]
    command = [f"algo={algo}", *toy("Cue", delay=4), *QUICK, *CALMER.get(algo, []), *network]
    mean = score_on_reaching(0.9, *command, episodes=400)
    assert mean == pytest.approx(0.5 if core == "none" else 1, abs=0.1)


@pytest.mark.parametrize(
    "options",
    [["algo=vtrace"], ["algo=a2c"], ["algo=ppo"], ["algo=ppo", "algo.popart=true", "preprocess=none"]],
    ids=" ".join,
)
def test_a_time_limit_bootstraps_so_the_value_tends_to_ten(options):
    """The defaults scale rewards, and PopArt scales values. `agent.value` must undo both."""
    run = rlzoo.train(*options, *toy("Counter", blind=True), *QUICK, "algo.gamma=0.9", "total_steps=30_000")
    assert rlzoo.load(run.dir).value(np.zeros((1, 1)))[0] == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize("algo", ALGOS)
def test_the_defaults_find_acrobots_rare_ending_under_a_constant_penalty(algo):
    command = [f"algo={algo}", "env=gym", "env.id=Acrobot-v1", "backend=inline", "total_steps=150_000"]
    assert score_on_reaching(-149, *command, episodes=30) > -150


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_acer_swings_the_pendulum_up(seed):
    command = ["algo=acer", "env=pendulum", "total_steps=150_000", f"seed={seed}"]
    assert score_on_reaching(-299, *command) > -300  # random play: -1,200


def test_ppo_learns_to_keep_the_car_on_its_road():
    command = ["algo=ppo", "env=car_controller", "backend=inline"]
    before = final_score(*command, "total_steps=1", episodes=30)
    after = score_on_reaching(2.01, *command, "total_steps=50_000", episodes=30)
    assert before < 0 < 2 < after


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_rnd_finds_the_mountain_cars_goal_and_its_control_does_not(seed):
    command = ["algo=rnd", "env=gym", "env.id=MountainCarContinuous-v0", "backend=inline", "total_steps=1e5"]
    goal = max(75, final_score(*command, f"seed={seed}", "intrinsic=none", episodes=10) + 20)
    assert score_on_reaching(goal, *command, f"seed={seed}", episodes=10) >= goal


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_bonuses_find_the_bottom_of_deep_sea_and_their_control_does_not(seed):
    """At size 10 chance alone often finds it. At 13, random play is paid once in 106,000 steps."""
    command = ["algo=rnd", "env=deep_sea", "env.kwargs.size=13", "backend=inline", "total_steps=1.5e5", f"seed={seed}"]
    for bonus in ("rnd", "counts"):
        assert score_on_reaching(0.91, *command, f"intrinsic={bonus}", episodes=20) > 0.9
    assert final_score(*command, "intrinsic=none", episodes=20) < 0.1
