import numpy as np
import pytest
import torch
from gymnasium import spaces

from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.moments import RunningMoments, Standardizer
from rlzoo.networks.policy import Policy
from rlzoo.networks.preprocess import NormalizeObs

from helpers import trainer_for

VECTOR = {"obs": spaces.Box(-np.inf, np.inf, (3,))}


def test_running_moments_equal_those_of_all_the_data():
    data, moments = 5 + 3 * torch.randn(1000, 2, dtype=torch.float64), RunningMoments([2])
    for part in data.split([1, 300, 699]):
        moments.update(part)
    torch.testing.assert_close(
        (moments.variance, moments.mean), torch.var_mean(data, 0, correction=0), rtol=1e-5, atol=0
    )


@pytest.mark.parametrize(("offset", "dtype"), [(1e6, torch.float32), (1e12, torch.float64), (10**12, torch.int64)])
def test_a_bit_on_a_large_offset_is_standardised(offset, dtype):
    standardizer, data = Standardizer([1], epsilon=1e-8, clip=5), (torch.arange(1024) % 2).to(dtype)[:, None] + offset
    standardizer.fit(data)
    assert standardizer.moments.variance.item() == pytest.approx(0.25)
    assert standardizer(data[:2]).flatten().tolist() == pytest.approx([-1, 1])


@pytest.mark.parametrize("rows", [8, 1024])
@pytest.mark.parametrize("batch", [0, 3])
def test_one_huge_observation_leaves_the_statistics_as_they_would_be(rows, batch):
    standardizer, data = Standardizer([2], epsilon=1e-8, clip=5), torch.randn(8192 // rows, rows, 2)
    data[batch, 2, 0] = 1e30
    for part in data:
        standardizer.fit(part)
    assert standardizer.moments.variance.tolist() == pytest.approx([1, 1], abs=0.06)


def test_spikes_that_recur_are_counted():
    standardizer, data = Standardizer([1], epsilon=1e-8, clip=5), 0.01 * torch.randn(4, 1024, 1)
    data += 1000 * (torch.rand(data.shape) < 0.05)
    for part in data:
        standardizer.fit(part)
    assert standardizer.moments.variance.item() == pytest.approx(data.var().item(), rel=1e-3)


def test_only_the_named_entries_are_normalised_and_then_clipped():
    entries = {"a/x": VECTOR["obs"], "b": VECTOR["obs"], "c": spaces.MultiDiscrete([2, 3], start=[1, 0])}
    encoder = Policy(NetworkConfig(), entries, spaces.Discrete(2), normalize=NormalizeObs(keys=["/a"], clip=2)).encoder
    data = 1000 + 10 * torch.randn(100, 100, 3)
    encoder.fit({"a/x": data, "b": data, "c": torch.ones(100, 100, 2)})
    x = torch.tensor([[1000.0, 1010, 0]])
    features = encoder({"a/x": x, "b": x, "c": torch.tensor([[2, 0]])}, torch.float32)
    assert features[0].tolist() == pytest.approx([0, 1, -2, 1000, 1010, 0, 0, 1, 1, 0, 0], abs=0.05)


@torch.no_grad()
def test_popart_tracks_its_targets_and_leaves_values_as_they_were():
    policy, features = Policy(NetworkConfig(), VECTOR, spaces.Discrete(2)), torch.randn(5, 3)
    before, head = policy.value(features), policy.value_head
    head.adapt(torch.tensor([[10.0], [30.0]]), decay=0.5)
    assert (head.mean.item(), head.deviation.item()) == pytest.approx((20, 10))
    head.adapt(torch.tensor([[50.0]]), decay=0.5)
    assert (head.mean.item(), head.deviation.item()) == pytest.approx((40, ((500 + 2 * 2500) / 3 - 1600) ** 0.5))
    torch.testing.assert_close(policy.value(features), before, atol=1e-4, rtol=0)


def test_the_strided_network_has_its_published_size_and_its_actions_follow_the_game():
    with trainer_for("env=seaquest", "network=strided", "num_envs=1", "backend=inline") as trainer:
        policy = trainer.player.policy
    assert sum(weight.numel() for weight in policy.encoder.parameters()) == 2_472_960
    assert policy.policy_head.weight.norm(dim=1).tolist() == pytest.approx([0.001] * 18)
    assert policy.value_head.weight.norm().item() == pytest.approx(1)


def test_in_bf16_actors_hold_a_bf16_trunk_while_the_learners_weights_and_all_outputs_stay_fp32():
    with trainer_for("env=pong", "precision=bf16", "num_envs=1", "backend=inline") as trainer:
        unroll, actor = trainer.collector.collect(), trainer.collector.actors[0].policy
    assert {weight.dtype for weight in trainer.player.policy.parameters()} == {torch.float32}
    assert {weight.dtype for weight in actor.encoder.parameters()} == {torch.bfloat16}
    assert (unroll.obs["obs"].dtype, unroll.behaviour.dtype, unroll.value.dtype) == (torch.uint8, *[torch.float32] * 2)


@pytest.mark.parametrize("scale", [1.0, 1 / 255])
def test_pixels_are_scaled_as_configured(scale):
    config = NetworkConfig(convs=[(1, 1, 1)], image_layers=[], pixel_scale=scale)
    encoder = Policy(config, {"obs": spaces.Box(0, 255, (1, 5, 5), np.uint8)}, spaces.Discrete(2)).encoder
    torch.nn.init.ones_(encoder.images["obs"].convs[0].weight)
    features = encoder({"obs": torch.full((1, 1, 5, 5), 51, dtype=torch.uint8)}, torch.float32)
    assert features[0].tolist() == pytest.approx([51 * scale] * 25)


def test_raw_numbers_are_never_rounded_to_bf16_unasked():
    with trainer_for("env=cartpole", "network.core=lstm", "preprocess=none") as trainer:
        assert trainer.player.policy.trunk_dtype == torch.float32
