"""What the settings of networks, normalisers and bonuses need. Most depend on the environment's spaces."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from rlzoo.algos.acer import ACERConfig
from rlzoo.config.needs.environments import of_functions
from rlzoo.config.needs.need import Need, built_in, under
from rlzoo.config.run import RunConfig, choose_entries
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.images import fits, layout_for
from rlzoo.networks.preprocess import NormalizeObs
from rlzoo.spaces import Spaces, image_layout, matching
from rlzoo.transforms.bonus import BonusConfig
from rlzoo.transforms.counts import CountsConfig
from rlzoo.transforms.rnd import RNDConfig

# The keys that the rules here can name. Others are judged without the cost of making an environment.
SECTIONS = ("network.", "intrinsic.", "preprocess.", "algo.duelling_samples")
IMAGE = "an image in the observation"
NOT_AN_IMAGE = "an entry of the observation that is not an image"


def of_networks(config: RunConfig, obs_spaces: Spaces, action_space: Space) -> Iterator[Need]:
    if isinstance(built_in(config, "algo"), ACERConfig):
        yield Need("algo.duelling_samples", not isinstance(action_space, Discrete), "actions that are not Discrete")
    if isinstance(bonus := built_in(config, "intrinsic"), BonusConfig):
        yield from under("intrinsic", _of_bonus(bonus, obs_spaces))
    if network := built_in(config, "network"):
        yield from under("network", _of_encoder(network, obs_spaces))
        yield from under("network", _of_heads(network, action_space))
        yield from _of_scaling(config, network, obs_spaces)


def _of_encoder(network: NetworkConfig, obs_spaces: Spaces) -> Iterator[Need]:
    images = [space for space in obs_spaces.values() if layout_for(network, space)]
    yield Need("convs small_convs pad_images conv_init", images, IMAGE)
    yield Need("convs", network.padded_trunk in (None, "plain"), "network.padded_trunk=null or plain")
    fit = network.padded_trunk or any(fits(network.convs, space) for space in images)
    yield Need("convs", fit, "an image large enough for its kernels. For smaller ones, set network.small_convs")
    yield Need("small_convs pad_images", not network.padded_trunk, "network.padded_trunk=null")
    # A padded trunk's dense layers are built even if there is nothing to convolve.
    has_image_layers = images or (network.padded_trunk and not network.vector_layers)
    yield Need("image_layers image_layer_activation", has_image_layers, IMAGE)
    yield Need("image_layer_activation", network.image_layers, "some network.image_layers")

    yield Need("vector_layers", len(images) < len(obs_spaces), NOT_AN_IMAGE)
    categorical = any(isinstance(space, Discrete | MultiDiscrete) for space in obs_spaces.values())
    yield Need("embedding", categorical, "a Discrete or MultiDiscrete entry in the observation")


def _of_heads(network: NetworkConfig, action_space: Space) -> Iterator[Need]:
    yield Need("core_size", network.core != "none", "network.core=lstm or gru")
    yield Need("towers tower_activation", not network.residual_towers, "network.residual_towers=false")
    yield Need("tower_activation", network.towers, "some network.towers")
    yield Need("continuous log_std predict_std nonnegative_entropy", isinstance(action_space, Box), "Box actions")
    yield Need("log_std", network.continuous == "gaussian", "network.continuous=gaussian")


def _of_scaling(config: RunConfig, network: NetworkConfig, obs_spaces: Spaces) -> Iterator[Need]:
    """Pixels are either standardised or scaled, and a normaliser treats them apart from other numbers."""
    boxes = {name for name, space in obs_spaces.items() if isinstance(space, Box)}
    pixels = {name for name in boxes if layout_for(network, obs_spaces[name]) and obs_spaces[name].dtype == np.uint8}
    normalized: set[str] = set()
    for key, (part, entry) in choose_entries(config.preprocess).items():
        if part is NormalizeObs:
            normalized = boxes.intersection(matching(obs_spaces, entry.keys))
            needs = [
                Need("clip", normalized, "a Box to normalise"),
                Need("epsilon", normalized - pixels, "a Box that is not a uint8 image. For those, set pixel_epsilon"),
                Need("pixel_epsilon", normalized & pixels, "a uint8 image to normalise"),
            ]
            yield from under(f"preprocess.{key}", needs)
    unnormalized = "a uint8 image that preprocess.normalize_obs leaves alone"
    yield Need("network.pixel_scale network.pixel_shift", pixels - normalized, unnormalized)


def _of_bonus(bonus: Any, obs_spaces: Spaces) -> Iterator[Need]:
    yield Need("weight episodic extrinsic_weight", bonus.own_value, "intrinsic.own_value=true")
    yield of_functions(bonus.functions)
    discounts = bonus.own_value or bonus.scaling == "return_std"
    yield Need("gamma", discounts, "intrinsic.own_value=true or intrinsic.scaling=return_std")

    judged = [obs_spaces[name] for name in matching(obs_spaces, bonus.keys)]
    if isinstance(bonus, CountsConfig):
        yield Need("bins", any(isinstance(space, Box) for space in judged), "a Box in the observation")
        yield Need("image_size", any(map(image_layout, judged)), IMAGE)
    if isinstance(bonus, RNDConfig):
        trunk = NetworkConfig(padded_trunk="plain" if bonus.padded else None)
        images = [space for space in judged if layout_for(trunk, space)]
        yield Need("newest_frame convs pad_images padded", images, IMAGE)
        yield Need("pad_images", not bonus.padded, "intrinsic.padded=false")
        yield Need("vector_layers", len(images) < len(judged), NOT_AN_IMAGE)
