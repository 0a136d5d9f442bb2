"""What the settings of networks, normalisers and bonuses need. Most depend on the environment's spaces."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from rlzoo.algos.acer import ACERConfig
from rlzoo.config.needs.environments import reward_function_need
from rlzoo.config.needs.need import Need, built_in_settings, under
from rlzoo.config.run import RunConfig, choose_entries
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.images import fits, layout_for
from rlzoo.networks.preprocess import NormalizeObs
from rlzoo.spaces import Spaces, has_continuous_part, image_layout, matching
from rlzoo.transforms.bonus import BonusConfig
from rlzoo.transforms.counts import CountsConfig
from rlzoo.transforms.rnd import RNDConfig

# The keys that the rules here can name. Others are judged without the cost of making an environment.
SECTIONS = ("network.", "intrinsic.", "preprocess.", "algo.duelling_samples")
OF_THE_ENCODER = (
    "convs small_convs pad_images padded_trunk conv_init image_layers image_layer_activation embedding vector_layers "
    "joint_layers predictor_summary"
)
IMAGE = "an image in the observation"
NOT_AN_IMAGE = "an entry of the observation that is not an image"


def network_needs(config: RunConfig, obs_spaces: Spaces, action_space: Space) -> Iterator[Need]:
    if isinstance(built_in_settings(config, "algo"), ACERConfig):
        yield Need("algo.duelling_samples", "actions that are not Discrete", met=not isinstance(action_space, Discrete))
    if isinstance(bonus := built_in_settings(config, "intrinsic"), BonusConfig):
        yield from under("intrinsic", _bonus_needs(bonus, obs_spaces))
    if network := built_in_settings(config, "network"):
        yield from under("network", [Need(OF_THE_ENCODER, "the built-in encoder", met=not config.encoder)])
        yield from under("network", _encoder_needs(network, obs_spaces))
        yield from under("network", _head_needs(network, action_space))
        yield from _scaling_needs(config, network, obs_spaces)


def _encoder_needs(network: NetworkConfig, obs_spaces: Spaces) -> Iterator[Need]:
    images = [space for space in obs_spaces.values() if layout_for(network, space)]
    yield Need("convs small_convs pad_images conv_init", IMAGE, met=images)
    yield Need("convs", "network.padded_trunk=null or plain", met=network.padded_trunk in (None, "plain"))
    kernels_fit = network.padded_trunk or any(fits(network.convs, space) for space in images)
    yield Need(
        "convs", "an image large enough for its kernels. For smaller ones, set network.small_convs", met=kernels_fit
    )
    yield Need("small_convs pad_images", "network.padded_trunk=null", met=not network.padded_trunk)
    # A padded trunk's dense layers are built even if there is nothing to convolve.
    has_image_layers = images or (network.padded_trunk and not network.vector_layers)
    yield Need("image_layers image_layer_activation", IMAGE, met=has_image_layers)
    yield Need("image_layer_activation", "some network.image_layers", met=network.image_layers)

    yield Need("vector_layers", NOT_AN_IMAGE, met=len(images) < len(obs_spaces))
    categorical = any(isinstance(space, Discrete | MultiDiscrete) for space in obs_spaces.values())
    yield Need("embedding", "a Discrete or MultiDiscrete entry in the observation", met=categorical)


def _head_needs(network: NetworkConfig, action_space: Space) -> Iterator[Need]:
    yield Need("core_size", "network.core=lstm or gru", met=network.core != "none")
    yield Need("towers tower_activation", "network.residual_towers=false", met=not network.residual_towers)
    yield Need("tower_activation", "some network.towers", met=network.towers)
    is_continuous = has_continuous_part(action_space)
    yield Need("continuous log_std predict_std nonnegative_entropy", "floating-point Box actions", met=is_continuous)
    yield Need("log_std", "network.continuous=gaussian", met=network.continuous == "gaussian")


def _scaling_needs(config: RunConfig, network: NetworkConfig, obs_spaces: Spaces) -> Iterator[Need]:
    """Pixels are either standardised or scaled, and a normaliser treats them apart from other numbers."""
    boxes = {name for name, space in obs_spaces.items() if isinstance(space, Box)}
    pixels = {name for name in boxes if layout_for(network, obs_spaces[name]) and obs_spaces[name].dtype == np.uint8}
    normalized: set[str] = set()
    for key, (part, entry) in choose_entries(config.preprocess).items():
        if part is NormalizeObs:
            normalized = boxes.intersection(matching(obs_spaces, entry.keys))
            needs = [
                Need("clip", "a Box to normalise", met=normalized),
                Need(
                    "epsilon", "a Box that is not a uint8 image. For those, set pixel_epsilon", met=normalized - pixels
                ),
                Need("pixel_epsilon", "a uint8 image to normalise", met=normalized & pixels),
            ]
            yield from under(f"preprocess.{key}", needs)
    unnormalized = "a uint8 image that preprocess.normalize_obs leaves alone"
    yield Need("network.pixel_scale network.pixel_shift", unnormalized, met=pixels - normalized)


def _bonus_needs(bonus: Any, obs_spaces: Spaces) -> Iterator[Need]:
    yield Need("weight episodic extrinsic_weight", "intrinsic.own_value=true", met=bonus.own_value)
    yield reward_function_need(bonus.functions)
    discounts = bonus.own_value or bonus.scaling == "return_std"
    yield Need("gamma", "intrinsic.own_value=true or intrinsic.scaling=return_std", met=discounts)

    judged = [obs_spaces[name] for name in matching(obs_spaces, bonus.keys)]
    if isinstance(bonus, CountsConfig):
        yield Need("bins", "a Box in the observation", met=any(isinstance(space, Box) for space in judged))
        yield Need("image_size", IMAGE, met=any(map(image_layout, judged)))
    if isinstance(bonus, RNDConfig):
        trunk = NetworkConfig(padded_trunk="plain" if bonus.padded else None)
        images = [space for space in judged if layout_for(trunk, space)]
        yield Need("newest_frame convs pad_images padded", IMAGE, met=images)
        yield Need("pad_images", "intrinsic.padded=false", met=not bonus.padded)
        yield Need("vector_layers", NOT_AN_IMAGE, met=len(images) < len(judged))
