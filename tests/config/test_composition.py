from pathlib import Path

import pytest

import rlzoo
from rlzoo.algos.ppo import PPO
from rlzoo.config.catalog import Catalog

from helpers import toy


def test_with_no_arguments_it_is_vtrace_on_atlantis_with_replay_and_processes():
    config = rlzoo.compose()
    names = config.algo.name, config.env.game, config.replay.name, config.backend.name
    assert names == ("vtrace", "atlantis", "buffered", "processes")


def test_defaults_follow_the_spaces():
    pixels, vectors, control = (
        rlzoo.compose("algo=ppo", *toy("Cue", **kind)) for kind in ({"obs": "dict"}, {}, {"action": "continuous"})
    )
    assert pixels.algo == rlzoo.compose("algo=ppo", "env=pong").algo != vectors.algo
    assert vectors.algo == rlzoo.compose("algo=ppo", "env=cartpole").algo
    assert ("rescale_action" in control.preprocess, "rescale_action" in vectors.preprocess) == (True, False)


def test_layers_win_in_order_and_a_recipe_can_skip_the_tuned_one():
    for name, text in {
        "algo/brisk": "name: ppo\nepochs: 7\nclip: 0.3",
        "experiment/mine": "# @package _global_\nuse_tuned: false\nalgo: {clip: 0.4, gamma: 0.5}",
    }.items():
        Path("mine", name).parent.mkdir(parents=True)
        Path(f"mine/{name}.yaml").write_text(text)
    tuned = rlzoo.compose("algo=ppo", "env=pong").algo
    composed = rlzoo.compose("algo=brisk", "env=pong", config_dirs=["mine"]).algo
    assert (composed.epochs, composed.clip, composed.lam) == (7, 0.3, tuned.lam)
    recipe = rlzoo.compose("algo.gamma=0.6", "algo=brisk", "env=pong", "experiment=mine", config_dirs=["mine"]).algo
    assert (recipe.epochs, recipe.clip, recipe.gamma) == (7, 0.4, 0.6)
    assert recipe.lam == PPO.Config().lam != tuned.lam


def test_every_published_recipe_skips_the_tuned_layers():
    with Catalog().opened() as catalog:
        tuned = [name for name in catalog.describe("experiment") if catalog.experiment({"experiment": name}).use_tuned]
    assert tuned == []


@pytest.mark.parametrize("env", ["maze", "car_racing", "walker"])
def test_a_composition_takes_its_learners_tuning_for_a_level_family(env):
    assert rlzoo.compose("algo=rnd", f"env={env}") == rlzoo.compose("algo=ppo", "intrinsic=rnd", f"env={env}")
    budget = rlzoo.compose("algo=ppo", f"env={env}").total_steps
    assert [rlzoo.compose(f"algo={algo}", f"env={env}").total_steps for algo in ("a3c", "acktr")] == [budget] * 2


def test_swapping_a_part_drops_the_settings_of_the_one_it_replaces():
    config = rlzoo.compose("experiment=impala_replay", "replay=none", "optimizer=adam")
    assert config.replay == {"name": "none", "batch_size": 100}
    assert config.optimizer.lr == 8e-4
    assert rlzoo.compose("experiment=digideep_control", "preprocess=none").preprocess == {}


def test_numbers_booleans_interpolations_and_deletions_mean_what_they_say():
    overrides = [
        "total_steps=1e7",
        "log.console=False",
        "run_dir=007/${algo.name}_${algo.rho_bar}",
        "~preprocess.normalize_obs",
    ]
    config = rlzoo.compose("env=cartpole", *overrides)
    assert (config.total_steps, config.log.console, config.run_dir) == (10_000_000, False, "007/vtrace_1.0")
    assert isinstance(config.total_steps, int)
    assert list(config.preprocess) == ["normalize_reward"]


def test_a_composed_config_can_be_edited_and_is_checked_again():
    config = rlzoo.compose("env=cartpole", "num_envs=2", "unroll_length=5", "replay=none")
    config.total_steps = 20
    first, second = rlzoo.train(config), rlzoo.train(config)
    assert (first.summary["steps"], second.summary["steps"]) == (20, 20)
    assert first.dir != second.dir
    config.algo.gamma = 2
    with pytest.raises(rlzoo.ConfigError, match=r"algo\.gamma"):
        rlzoo.train(config)


def test_a_registered_subclass_inherits_what_was_tuned_and_built_in_names_are_safe():
    @rlzoo.register("algo", "my_ppo")
    class Mine(PPO):
        """My own PPO."""

    assert rlzoo.compose("algo=my_ppo", "env=pong").algo.clip == rlzoo.compose("algo=ppo", "env=pong").algo.clip
    assert Catalog().describe("algo")["my_ppo"] == "My own PPO."
    with pytest.raises(rlzoo.ConfigError, match="built in"):
        rlzoo.register("algo", "ppo")(Mine)


def test_an_option_chosen_by_name_beats_what_was_tuned():
    assert rlzoo.compose("algo=vtrace", "env=cartpole", "replay=poer").replay.share == 0
    assert rlzoo.compose("algo=acer", "env=cartpole", "replay=uniform").replay.poisson_mean == 0


def test_a_span_is_refused_for_a_constant_rate_but_a_tuned_one_may_be_made_constant():
    assert rlzoo.compose("algo=ppo", "env=cartpole", "optimizer.schedule.shape=constant").optimizer.schedule.span
    with pytest.raises(rlzoo.ConfigError, match="no effect while its shape is constant"):
        rlzoo.compose("algo=ppo", "env=cartpole", "algo.clip_schedule.span=1e5")


def test_a_kinds_tuning_reaches_only_the_sections_that_a_curriculum_has():
    accel, dr = (rlzoo.compose(f"algo={name}", "env=walker").curriculum for name in ("accel", "dr"))
    assert (accel.editor.edits, accel.buffer.score) == (3, "positive_value_loss")
    assert (dr.editor, dr.buffer) == (None, None)
    assert rlzoo.compose("algo=accel", "env=walker", "curriculum.editor.edits=7").curriculum.editor.edits == 7


def test_a_key_without_its_group_is_pointed_to_it():
    with pytest.raises(rlzoo.ConfigError, match=r"Did you mean 'optimizer\.lr'"):
        rlzoo.compose("env=cartpole", "lr=0.1")
