"""The seven networks of Sovrano's framework, and the variants of any network."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from gymnasium import spaces

import rlzoo
from rlzoo.config.catalog import Catalog
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.padded_trunks import Conv
from rlzoo.networks.policy import Policy

from helpers import trainer_for

FRAMES, VECTOR, ACTIONS = spaces.Box(0, 255, (4, 42, 42), np.uint8), spaces.Box(-1, 1, (5,)), spaces.Discrete(3)
SIZES = {  # of the trunk on those frames, and of the features beside a vector
    "base": (2304, 64 + 5),
    "towers": (96, 64 + 5),
    "hybrid_towers": (14_144, 64 + 5),
    "text": (16 * 42 * 42, 64 + 5),
    "openai_small": (2304, 256),
    "openai_large": (2304, 448),
    "impala": (1152, 256),
}


def build(name, entries, predictor_shape=None, **changes):
    with Catalog().opened() as catalog:
        settings = {key: value for key, value in catalog.load({"network": name})["network"].items() if key != "name"}
    return Policy(NetworkConfig(**settings | changes), entries, ACTIONS, predictor_shape=predictor_shape)


@pytest.mark.parametrize("name", SIZES)
def test_each_has_its_published_widths_and_its_dense_block_with_or_without_an_image(name):
    encoder, (flat, joined) = build(name, {"frames": FRAMES, "vector": VECTOR}).encoder, SIZES[name]
    assert (encoder.images["frames"].trunk(torch.zeros(1, 4, 42, 42)).shape[1], encoder.size) == (flat, joined)
    alone = 64 if joined == 69 else joined
    assert [build(name, {"obs": space}).encoder.size for space in (FRAMES, VECTOR)] == [alone, alone]


@pytest.mark.parametrize("name", SIZES)
def test_each_carries_its_memory_and_has_a_gradient_for_every_weight_on_the_cars_map_and_vector(name):
    small = ["backend=inline", "num_envs=2", "unroll_length=4", "algo.minibatches=1", "network.core=lstm"]
    with trainer_for("algo=ppo", "env=car_controller", f"network={name}", *small, "precision=fp32") as trainer:
        trainer.collector.collect()
        unroll, policy = trainer.collector.collect(), trainer.player.policy
        assert list(policy.encoder.images) == ["map"]
        assert unroll.state.any()
        torch.testing.assert_close(policy(unroll.acted_obs, unroll.state, unroll.resets)[0], unroll.behaviour)
        trainer.player.algorithm.update(unroll)
    gradient_of = dict(zip(trainer.player.optimizer.parameters, trainer.player.optimizer.gradients, strict=True))
    assert all(gradient_of[weight].any() for weight in policy.encoder.parameters())


def test_padding_puts_the_odd_cell_at_the_bottom_and_right():
    conv, x = Conv(1, 1, (4, 4), 2, "glorot"), torch.randn(1, 1, 5, 6)
    expected = F.conv2d(F.pad(x, (1, 1, 1, 2)), conv.weight.view(1, 1, 4, 4), stride=2)
    torch.testing.assert_close(conv(x), expected)
    assert expected.shape[2:] == (3, 3)


@pytest.mark.parametrize(("kind", "size"), [("rows", 64), ("columns", 12 + 8)])
def test_the_predictors_summary_reaches_every_sample(kind, size):
    policy = build("mlp", {"obs": VECTOR}, (8, 12), predictor_summary=kind)
    before = policy.encoder({"obs": torch.zeros(2, 5)}, torch.float32)
    policy.encoder.summary.bias.normal_()
    after = policy.encoder({"obs": torch.zeros(2, 5)}, torch.float32)
    assert after.shape == (2, 5 + size)
    assert (after != before).any(1).all()
    with pytest.raises(rlzoo.ConfigError, match="intrinsic=rnd"):
        build("mlp", {"obs": VECTOR}, predictor_summary=kind)


def test_separate_networks_share_no_weight_and_each_has_a_memory():
    settings = ["network.separate=true", "network.core=gru", "network.core_size=4", "network.vector_layers=[8]"]
    with trainer_for("algo=ppo", "env=cartpole", *settings) as trainer:
        trainer.collector.collect()
        unroll, policy = trainer.collector.collect(), trainer.player.policy
    outputs = policy(unroll.acted_obs, unroll.state, unroll.resets)
    torch.testing.assert_close(outputs, (unroll.behaviour, unroll.value))
    gradients = [
        torch.autograd.grad(x.square().sum(), list(policy.parameters()), retain_graph=True, materialize_grads=True)
        for x in outputs
    ]
    assert all(ours.any() != theirs.any() for ours, theirs in zip(*gradients, strict=True))


def test_a_predicted_spread_starts_at_the_set_one_and_a_floor_on_entropy_leaves_densities_exact():
    config = NetworkConfig(predict_std=True, nonnegative_entropy=True, log_std=-1)
    actions = Policy(config, {"obs": VECTOR}, spaces.Box(-1, 1, (2,))).actions
    distribution = actions(torch.tensor([[0.0, 0, 0, -4]]))
    normal = torch.distributions.Normal(0, distribution[0, :, 1].exp())
    assert normal.scale[0].item() == pytest.approx(np.exp(-1), rel=1e-3)
    assert normal.entropy()[1] < 0
    assert actions.entropy(distribution).item() == pytest.approx(normal.entropy()[0].item())
    for action in (torch.zeros(2), torch.tensor([3.0, 0])):  # with a density above 1, and beyond the bounds
        torch.testing.assert_close(actions.log_prob(distribution, action[None])[0], normal.log_prob(action).sum())
