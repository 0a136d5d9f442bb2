import numpy as np
import pytest
import torch
import torch.nn.functional as F
from gymnasium.spaces import Box
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rlzoo.envs.atari.source import Atari, AtariConfig
from rlzoo.networks import products
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.images import ImageEncoder
from rlzoo.networks.layers import Dense, hidden_weight
from rlzoo.networks.patch_kernels import name_pairs, name_windows
from rlzoo.networks.patches import MIN_BATCH, Patches, distinct_cells
from rlzoo.networks.preprocess import NormalizeObs


def outputs_and_gradients(encoder, images, dtype, chunk):
    """Batches below MIN_BATCH take the dense form."""
    output = torch.cat([encoder(part, dtype) for part in images.split(chunk)])
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(0))
    return output.detach(), *torch.autograd.grad((output * weights).sum(), list(encoder.parameters()))


def test_the_encoder_is_the_nature_cnn():
    encoder = ImageEncoder(NetworkConfig(), Box(0, 255, (4, 84, 84), np.uint8))
    images = torch.randint(256, (3, 4, 84, 84), dtype=torch.uint8)
    first, second, third = (conv.weight for conv in encoder.convs)
    kernels = [
        first.view(32, 2, 2, 4, 4, 4).permute(0, 3, 1, 4, 2, 5).reshape(32, 4, 8, 8),
        second.view(64, 4, 4, 32).permute(0, 3, 1, 2),
        third.view(64, 3, 3, 64).permute(0, 3, 1, 2),
    ]
    x = images / 255
    for kernel, stride in zip(kernels, [4, 2, 1], strict=True):
        x = F.conv2d(x, kernel, stride=stride).relu()
    expected = F.linear(x.permute(0, 2, 3, 1).flatten(1), encoder.dense[0].weight).relu()
    torch.testing.assert_close(encoder(images, torch.float32), expected)


@pytest.mark.parametrize("shape", [(3, 41, 50), (41, 50, 3), (41, 50), (2, 41, 50, 3), (2, 3, 41, 50)], ids=str)
def test_in_any_layout_a_pixel_reaches_exactly_the_windows_that_cover_it(shape):
    config = NetworkConfig(convs=[(1, 8, 4)], image_layers=[], pad_images=False)
    encoder, image = ImageEncoder(config, Box(0, 255, shape, np.uint8)), np.zeros(shape, np.uint8)
    torch.nn.init.ones_(encoder.convs[0].weight)
    np.moveaxis(image, [shape.index(41), shape.index(50)], [0, 1])[13, 30] = 255
    lit = encoder(torch.from_numpy(image)[None], torch.float32).view(9, 11).nonzero().tolist()
    assert lit == [[2, 6], [2, 7], [3, 6], [3, 7]]


@settings(max_examples=25)
@given(
    convs=st.lists(st.tuples(st.integers(1, 5), st.integers(1, 4), st.integers(1, 2)), min_size=1, max_size=3),
    shape=st.sampled_from([(4, 24, 24), (23, 26, 3), (25, 24)]),
    clutter=st.sampled_from([0, 0.002, 0.02, 0.2]),
    normalize=st.booleans(),
    activation=st.sampled_from(["relu", "tanh", "elu"]),
)
def test_distinct_patches_equal_dense_convolutions(convs, shape, clutter, normalize, activation):
    torch.manual_seed(0)
    config = NetworkConfig(convs=convs, image_layers=[3], activation=activation)
    encoder = ImageEncoder(config, Box(0, 255, shape, np.uint8), NormalizeObs() if normalize else None).double()
    images = ((torch.rand(32, *shape) < clutter) * torch.randint(1, 3, (32, *shape)) * 100 + 7).to(torch.uint8)
    encoder.fit(images[None, :9])
    assert clutter > 0.002 or distinct_cells(encoder.cells(images), normalize)
    distinct, dense = (outputs_and_gradients(encoder, images, torch.float64, n) for n in (32, MIN_BATCH - 1))
    torch.testing.assert_close(distinct, dense)


@settings(max_examples=15)
@given(
    convs=st.lists(
        st.tuples(st.sampled_from([6, 32, 36]), st.integers(1, 4), st.integers(1, 2)), min_size=1, max_size=3
    ),
    image_layers=st.sampled_from([[], [3], [8, 4]]),
    clutter=st.sampled_from([0.002, 0.02]),
)
@example(convs=[(32, 4, 2), (32, 3, 2)], image_layers=[8, 4], clutter=0.002)
def test_shared_products_equal_dense_layers(convs, image_layers, clutter):
    torch.manual_seed(0)
    config = NetworkConfig(convs=convs, image_layers=image_layers, activation="tanh")  # with no kink to round across
    encoder = ImageEncoder(config, Box(0, 255, (8, 24, 24), np.uint8))
    images = (torch.rand(32, 1, 24, 24) < clutter) * torch.randint(256, (32, 8, 24, 24), dtype=torch.uint8)
    shared = outputs_and_gradients(encoder, images, torch.float32, 32)
    dense = outputs_and_gradients(encoder, images, torch.float64, MIN_BATCH - 1)
    for actual, expected in zip(shared, dense, strict=True):
        assert (actual - expected).norm() <= 1e-4 * expected.norm()


@pytest.mark.parametrize("game", ["pong", "seaquest"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.bfloat16, 0.05)], ids=str)
def test_distinct_patches_equal_dense_convolutions_on_real_frames(game, dtype, tolerance):
    envs, rng = Atari(AtariConfig(game=game))(2), np.random.default_rng(0)
    envs.reset([0, 1])
    images = torch.from_numpy(np.concatenate([envs.step(rng.integers(6, size=2)).obs["obs"] for _ in range(80)][-24:]))
    encoder = ImageEncoder(NetworkConfig(), envs.obs_spaces["obs"], NormalizeObs())
    encoder.to(torch.promote_types(dtype, torch.float32)).fit(images[None])
    patches, _ = distinct_cells(encoder.cells(images), by_place=True)
    assert len(patches.table) < 0.2 * patches.ids.size
    for actual, expected in zip(*(outputs_and_gradients(encoder, images, dtype, n) for n in (48, 12)), strict=True):
        assert (actual - expected).norm() <= tolerance * expected.norm()


def test_a_row_is_multiplied_once_for_each_position_that_it_has_in_a_window():
    layer = Dense(hidden_weight(8, 3 * 32, "orthogonal"))
    torch.nn.init.normal_(layer.bias)
    table = torch.randn(4, 32, requires_grad=True)
    windows = np.array([[0, 0, 1], [0, 2, 1], [3, 2, 1], [0, 0, 1]], np.uint32)
    assert name_pairs(windows, len(table))[2].tolist() == [2, 4, 5]

    actual = products.apply_layer(layer, table, windows, dense_windows=4)
    expected = layer(table[windows.astype(np.int64)].flatten(1))
    torch.testing.assert_close(actual, expected)
    seed = torch.randn_like(expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, [table, *layer.parameters()], seed) for y in (actual, expected))
    )
    assert products.apply_layer(layer, table, windows[1:3], dense_windows=1) is None


def test_noise_is_left_to_the_dense_form():
    assert distinct_cells(torch.randint(256, (32, 5, 5, 64), dtype=torch.uint8), by_place=False) is None


def test_windows_with_the_same_hash_keep_different_ids():
    def mix(state, word):
        return ((state >> 32) ^ state ^ word) * 0x9E3779B97F4A7C15 % 2**64

    # The second word cancels what the first put into the hash, so that all fifty hashes are the same.
    states = [mix(0, first) for first in range(50)]
    windows = [(first, (state >> 32) ^ state) for first, state in enumerate(states)]
    assert len({mix(mix(0, first), second) for first, second in windows}) == 1
    ids, contents, _ = name_windows(np.array(windows * 2, np.uint64), np.array([0]), (0, 1), False, 100)
    assert ids.ravel().tolist() == [*range(50)] * 2
    assert contents.tolist() == [list(window) for window in windows]


def test_gradients_that_meet_in_one_row_are_summed_in_more_than_bf16():
    table = torch.zeros(1, 2, dtype=torch.bfloat16, requires_grad=True)
    Patches(table, np.zeros((1, 64, 64), np.uint32)).dense().sum().backward()
    assert table.grad.tolist() == [[4096, 4096]]  # adding ones in bf16 stops at 256


@settings(max_examples=20)
@given(height=st.integers(5, 100), width=st.integers(5, 100), channels_last=st.booleans())
def test_every_pixel_reaches_the_features_at_any_size(height, width, channels_last):
    shape = (height, width, 3) if channels_last else (3, height, width)
    encoder = ImageEncoder(NetworkConfig(image_layers=[]), Box(0, 1, shape))
    for conv in encoder.convs:
        torch.nn.init.ones_(conv.weight)
    reached = encoder.cells(torch.arange(float(np.prod(shape))).view(1, *shape)).requires_grad_()
    x = reached + 1
    for conv in encoder.convs:
        x = conv.slide(x)
    (gradient,) = torch.autograd.grad(x.sum(), reached)
    assert len(reached[gradient > 0].unique()) == np.prod(shape)


def test_a_padded_image_gives_what_plain_convolutions_give_on_its_last_rows_shown_twice():
    padded, fitting = (ImageEncoder(NetworkConfig(), Box(0, 255, (3, side, side), np.uint8)) for side in (63, 68))
    padded.load_state_dict(fitting.state_dict())
    images, twice = torch.randint(256, (2, 3, 63, 63), dtype=torch.uint8), [*range(63), *range(58, 63)]
    torch.testing.assert_close(padded(images, torch.float32), fitting(images[:, :, twice][..., twice], torch.float32))
