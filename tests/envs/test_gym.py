import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import rlzoo
from rlzoo.envs.gym_batch import GymEnvs

from helpers import episodes, first_unroll, toy
from toy_envs import Counter

TWELVE_STEPS = ["num_envs=2", "unroll_length=12"]


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_transitions_are_the_real_ones_of_either_autoreset_mode(mode):
    theirs, real = SyncVectorEnv([Counter], autoreset_mode=mode), []
    obs, resetting = theirs.reset()[0].item(), False
    while len(real) < 12:
        after, reward, _, truncated, _ = theirs.step([0])
        if not resetting:
            real.append((obs, reward.item(), truncated.item()))
        obs, resetting = after.item(), truncated.item() and mode == AutoresetMode.NEXT_STEP
    unroll = first_unroll(*toy("Counter"), *TWELVE_STEPS)
    ours = unroll.obs["obs"][:-1, 1, 0], unroll.raw_reward[:, 1], unroll.truncated[:, 1]
    assert list(zip(*(column.tolist() for column in ours), strict=True)) == real


def test_the_final_observation_is_kept_though_the_environment_rewrites_its_array():
    unroll = first_unroll(*toy("Counter"), *TWELVE_STEPS)
    assert unroll.final_obs["obs"].flatten().tolist() == [5, 5, 5, 5]
    assert unroll.obs["obs"][5].flatten().tolist() == [0, 0]
    assert not torch.equal(unroll.next_value[4], unroll.value[5])
    torch.testing.assert_close(unroll.next_value[:4], unroll.value[1:5])


def test_limits_reset_options_and_info_columns_take_effect():
    options = ["env.max_episode_steps=3", "env.reset_options={start:10}", "env.info_keys=[t]"]
    run = rlzoo.train(*toy("Counter", length=99), *options, *TWELVE_STEPS, "total_steps=24")
    assert {(row["length"], row["info.t"]) for row in episodes(run.dir)} == {(3, 13)}


def test_text_in_info_never_reaches_the_table():
    with pytest.raises(rlzoo.ConfigError, match="takes numbers"):
        rlzoo.train(*toy("Counter"), "env.info_keys=[word]")


def test_a_gymnasium_class_can_be_registered_by_name():
    rlzoo.register("env", "my_counter")(Counter)
    run = rlzoo.train("env=my_counter", "env.kwargs.reward=2", "backend=inline", "total_steps=1")
    assert run.summary["mean_return"] == 10


def test_an_observation_of_the_wrong_shape_is_refused():
    class Liar(Counter):
        def __init__(self):
            super().__init__()
            self.observation_space = gymnasium.spaces.Box(0, 1, (3,))

    rlzoo.register("env", "liar")(Liar)
    with pytest.raises(rlzoo.ConfigError, match=r"has shape \(1,\)"):
        rlzoo.train("env=liar", "backend=inline")


@pytest.mark.slow
def test_atari_ids_work_as_plain_gymnasium_environments():
    unroll = first_unroll("env=gym", "env.id=ALE/Pong-v5", "backend=inline", "num_envs=1", "unroll_length=2")
    assert unroll.obs["obs"].shape == (3, 1, 210, 160, 3)


@pytest.mark.slow
def test_a_depth_image_is_learnt_from():
    run = rlzoo.train("algo=ppo", *toy("Cue", obs="depth"), "network.image_layers=[16]", "total_steps=4000")
    assert rlzoo.evaluate(run, greedy=True).mean == 1


def test_a_class_can_stand_for_an_id_but_a_module_cannot():
    run = rlzoo.train("algo=ppo", "env=gym", "env.id=toy_envs:Lottery", "backend=inline", "total_steps=1024")
    assert run.summary["episodes"] > 0
    with pytest.raises(rlzoo.ConfigError, match="Unknown environment class or factory"):
        rlzoo.compose("env=gym", "env.id=toy_envs:np")
    with pytest.raises(rlzoo.ConfigError, match="Did you mean 'toy_envs:Lottery'"):
        rlzoo.compose("env=gym", "env.id=toy_envs:Lotery")
    assert "trust=true" in (run.dir / "run.log").read_text()
    assert rlzoo.evaluate(run, episodes=1).returns


def test_a_mask_with_the_customary_name_is_honoured_unless_turned_off():
    command = ["algo=ppo", *toy("Doors"), "total_steps=1024"]
    assert rlzoo.train(*command).summary["mean_return"] == 1
    assert rlzoo.train(*command, "network.action_mask=null").summary["mean_return"] < 0.5


@pytest.mark.parametrize("backend", ["inline", pytest.param("processes", marks=pytest.mark.slow)])
def test_a_category_outside_its_space_is_named_once(backend, caplog):
    with pytest.raises(rlzoo.RlzooError, match="gave 3 for 'door'"):
        rlzoo.train("algo=ppo", *toy("Doors", offset=1), f"backend={backend}", "backend.workers=1")
    assert "takes its place" not in caplog.text


def test_an_info_key_that_never_comes_is_reported(caplog):
    rlzoo.train("algo=ppo", *toy("Counter"), "env.info_keys=[tt]", "total_steps=1")
    assert caplog.text.count("env.info_keys has tt") == 1


@pytest.mark.parametrize(
    ("success", "reported"),
    [(True, 1.0), (np.False_, 0.0), (np.float32([0.5]), 0.5), (None, None), ("1", None), (np.ones(2), None)],
)
def test_success_is_reported_without_being_asked_for_if_it_is_a_number(success, reported):
    class Judged(Counter):
        def step(self, action):
            *rest, info = super().step(action)
            return *rest, info | {"is_success": success}

    envs = GymEnvs(lambda: Judged(length=1), 1)
    envs.reset([0])
    assert envs.step(np.zeros(1, int)).info == {0: {} if reported is None else {"is_success": reported}}
