import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st

from rlzoo.backends.weights import WeightBlock
from rlzoo.envs.atari.source import Atari, AtariConfig
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.images import ImageEncoder
from rlzoo.networks.increments import MOST_STEPS
from rlzoo.networks.policy import Policy
from rlzoo.networks.preprocess import NormalizeObs

ATARI = Box(0, 255, (4, 84, 84), np.uint8)


def flickering(shape, steps, batch=2, changes=40):
    """Return [steps, batch, *shape] noise, of which a few pixels change in each step."""
    frames = torch.randint(256, (1, batch, *shape), dtype=torch.uint8).repeat(steps, 1, *[1] * len(shape))
    flat = frames.view(steps, -1)
    for t in range(1, steps):
        flat[t:, torch.randint(flat.shape[1], (changes,))] = torch.randint(256, (changes,), dtype=torch.uint8)
    return frames


def followed(encoder, frames, dtype=torch.float32):
    """Return the features of each step, and how many steps each was from a dense pass."""
    encoder.requires_grad_(False).follow_frames()
    features, steps = zip(*((encoder(batch, dtype), encoder.increments.steps) for batch in frames), strict=True)
    return torch.stack(features), list(steps)


@settings(max_examples=20, deadline=None)
@given(
    later=st.lists(st.tuples(st.sampled_from([16, 48]), st.integers(1, 3), st.integers(1, 3)), max_size=2),
    first=st.sampled_from([(16, 8, 4), (32, 7, 4), (16, 3, 5)]),
    shape=st.sampled_from([(4, 72, 68), (75, 83, 3)]),
    dense=st.sampled_from([[], [80], [16, 32]]),
    normalize=st.booleans(),
    pad=st.booleans(),
)
def test_increments_equal_the_dense_form(later, first, shape, dense, normalize, pad):
    torch.manual_seed(0)
    config = NetworkConfig(convs=[first, *later], image_layers=dense, pad_images=pad)
    encoder = ImageEncoder(config, Box(0, 255, shape, np.uint8), NormalizeObs() if normalize else None)
    for name, bias in encoder.named_parameters():
        if "bias" in name:
            torch.nn.init.normal_(bias)
    encoder.fit(torch.randint(256, (1, 8, *shape), dtype=torch.uint8))
    frames = flickering(shape, 4)
    expected = torch.stack([encoder(batch, torch.float32) for batch in frames])
    actual, steps = followed(encoder, frames)
    assert steps == [0, 1, 2, 3]
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)], ids=str)
def test_rounding_errors_do_not_pile_up_over_a_game(dtype, tolerance):
    envs = Atari(AtariConfig(game="pong"))(1)
    envs.reset([0])
    actions = np.random.default_rng(0).integers(6, size=(MOST_STEPS + 10, 1))
    frames = torch.from_numpy(np.stack([envs.step(action).obs["obs"] for action in actions]))
    encoder = ImageEncoder(NetworkConfig(), ATARI, NormalizeObs())
    encoder.fit(frames)
    expected = encoder(frames[:, 0], torch.float32)
    for layers in (encoder.convs, encoder.dense):
        layers.to(dtype)
    actual, steps = followed(encoder, frames, dtype)
    assert MOST_STEPS // 2 < max(steps) <= MOST_STEPS
    assert ((actual[:, 0] - expected).norm(dim=1) <= tolerance * expected.norm(dim=1)).all()


def test_a_new_scene_or_another_batch_size_takes_the_dense_form():
    encoder = ImageEncoder(NetworkConfig(), ATARI)
    scenes = [*flickering(ATARI.shape, 2), *flickering(ATARI.shape, 2)]
    assert followed(encoder, scenes)[1] == [0, 1, 0, 1]
    encoder(scenes[-1][:1], torch.float32)
    assert encoder.increments.steps == 0


@pytest.mark.parametrize("change", [{"activation": "elu"}, {"image_layer_activation": "tanh"}, {"image_layers": [24]}])
def test_layers_that_the_kernels_cannot_take_stay_dense(change):
    encoder = ImageEncoder(NetworkConfig(**change), ATARI)
    encoder.follow_frames()
    assert encoder.increments is None


def test_an_actor_forgets_its_sums_when_it_is_given_new_weights():
    config = NetworkConfig(image_layers=[32])
    learners = [Policy(config, {"obs": ATARI}, Discrete(2)) for _ in range(2)]
    frames = flickering(ATARI.shape, 2)
    acting = learners[0].for_acting()
    block = WeightBlock(acting)
    block.adopt()
    for learner in learners:
        block.unpack(WeightBlock(acting).pack(learner))
        for batch in frames:
            torch.testing.assert_close(acting.encode({"obs": batch}), learner.encode({"obs": batch}))
        assert acting.encoder.images["obs"].increments.steps == 1
