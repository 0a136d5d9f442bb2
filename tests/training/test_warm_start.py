from pathlib import Path

import pytest

import rlzoo
from rlzoo.runs import checkpoints

from helpers import assert_equal, saved

BRIEF = ["algo=ppo", "num_envs=3", "unroll_length=8", "total_steps=1", "backend=inline", "seed=5"]
PARTIAL = ["init_from=small", "init_partial=true"]


def at_start(*overrides):
    run = rlzoo.train(*BRIEF, *overrides)
    return checkpoints.read(checkpoints.find(run.dir, "0"))["players"]["agent"]


def test_a_misfit_is_refused_with_its_layers_and_the_key_that_allows_it(small_run):
    with pytest.raises(rlzoo.ConfigError, match=r"policy_head \(\[2, 64\] there, \[3, 64\] here\).*init_partial=true"):
        rlzoo.train(*BRIEF, "env=Acrobot-v1", "init_from=small")


def test_layers_are_taken_whole_or_not_at_all(small_run):
    # Acrobot has other observations and actions. The first layers' biases and the normaliser's count alone would fit.
    start = at_start("env=Acrobot-v1", *PARTIAL)["policy"]
    fresh = at_start("env=Acrobot-v1")["policy"]
    source = saved("small")["players"]["agent"]["policy"]
    assert source["policy_tower.0.bias"].any()
    for name, tensor in start.items():
        fits = name.startswith(("policy_tower.1.", "value_tower.1.", "value_head."))
        assert_equal(tensor, source[name] if fits else fresh[name])


def test_normalisers_come_along_and_the_rest_is_listed(small_run):
    start = at_start("env=cartpole", "network.towers=[64]", "network.joint_layers=[4]", "run_dir=new", *PARTIAL)
    source = saved("small")["players"]["agent"]
    for name in ("center", "moments.count"):
        key = f"encoder.entries.0.standardizer.{name}"
        assert source["policy"][key].all()
        assert_equal(start["policy"][key], source["policy"][key])
    key = "normalize_reward.moments.variance"
    assert_equal(start["transforms"][key], source["transforms"][key])
    (log,) = (path.read_text() for path in Path("new").glob("*.log"))
    assert "Left fresh in the policy: encoder.joint.0 (only here)." in log
    assert "Saved but unused in the policy: policy_tower.1, value_tower.1." in log


def test_it_is_refused_if_only_a_normaliser_fits(small_run):
    with pytest.raises(rlzoo.ConfigError, match="in any layer"):
        rlzoo.train(*BRIEF, "env=cartpole", "network.towers=[7]", *PARTIAL)


def test_the_optimisers_state_is_taken_only_if_every_layer_fits(small_run):
    with pytest.raises(rlzoo.ConfigError, match="init_optimizer=true needs every layer"):
        rlzoo.train(*BRIEF, "env=Acrobot-v1", *PARTIAL, "init_optimizer=true")
    start = at_start("env=cartpole", *PARTIAL, "init_optimizer=true")
    assert_equal(start["optimizer"], saved("small")["players"]["agent"]["optimizer"])
