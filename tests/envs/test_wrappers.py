import pytest
import torch

import rlzoo

from helpers import assert_equal, first_unroll, toy

SHORT = ["num_envs=3", "unroll_length=7", "backend.max_lag=0"]


def test_frames_stack_over_time_within_each_environment():
    plain = ["env=cartpole", "warmup_steps=99", *SHORT]  # the same random actions in both
    single = first_unroll(*plain).obs["obs"]
    stacked = first_unroll(*plain, "preprocess.frame_stack.frames=3").obs["obs"]
    padded = torch.cat([torch.zeros(2, 3, 4), single])
    assert_equal(stacked, torch.cat([padded[:-2], padded[1:-1], padded[2:]], 2))


@pytest.mark.parametrize(("axis", "shape"), [("null", (2, 8, 12, 3)), (2, (8, 12, 6))])
def test_images_stack_on_a_new_axis_or_the_one_given(axis, shape):
    unroll = first_unroll(*toy("Cue", obs="image"), f"preprocess.frame_stack={{frames:2,axis:{axis}}}", *SHORT)
    assert unroll.obs["obs"].shape[2:] == shape


def test_select_can_drop_an_unsupported_entry_and_the_defaults_follow_what_is_left():
    config = rlzoo.compose(*toy("Cue", obs="history"), "preprocess.select.keys=[cue]", "total_steps=1")
    assert config.network == rlzoo.compose("env=cartpole").network
    assert rlzoo.train(config).summary["updates"] == 1


def test_history_restarts_with_the_episode_but_runs_on_into_the_final_observation():
    unroll = first_unroll(*toy("Counter", offset=10), "preprocess=[add_timestep,frame_stack]", *SHORT)
    assert unroll.final_obs["obs"][0].tolist() == [12, 2, 13, 3, 14, 4, 15, 5]
    assert unroll.obs["obs"][6, 0].tolist() == [0, 0, 0, 0, 10, 0, 11, 1]


@pytest.mark.parametrize(
    ("order", "shape"), [("[flatten,frame_stack]", (4 * 68,)), ("[frame_stack,flatten]", (4 * 64 + 4,))]
)
def test_wrappers_apply_in_the_order_given(order, shape):
    assert first_unroll(*toy("Cue", obs="dict"), f"preprocess={order}", *SHORT).obs["obs"].shape[2:] == shape


def test_entries_are_chosen_and_flattened_by_path():
    task = [*toy("Cue", obs="dict"), *SHORT]
    assert list(first_unroll(*task).obs) == ["arm/a.b/0", "arm/a.b/1", "camera"]
    assert list(first_unroll(*task, "preprocess.select.keys=[/camera]").obs) == ["camera"]
    obs = first_unroll(*task, "preprocess.flatten.path=arm").obs
    assert set(obs) == {"arm", "camera"}
    assert obs["arm"][0, 0, 1:].tolist() == [2, 1, 1]


def test_images_are_transposed():
    task = [*toy("Cue", obs="image"), *SHORT]
    transposed = first_unroll(*task, "preprocess=transpose_image").obs["obs"]
    assert_equal(transposed, first_unroll(*task).obs["obs"].permute(0, 1, 4, 2, 3))
