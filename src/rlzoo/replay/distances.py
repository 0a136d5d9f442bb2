"""How far stored steps are from the present, in the network's features."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from rlzoo.replay.config import BufferConfig
from rlzoo.replay.replay import Lens
from rlzoo.unroll import Unroll


def distance(config: BufferConfig, current: Tensor, reference: Tensor) -> Tensor:
    """Return the [B] distances between two sets of [T, B, F] features."""
    if config.distance == "kl":  # between softmaxes over the features
        terms = F.kl_div(reference.log_softmax(2), current.log_softmax(2), reduction="none", log_target=True)
        return terms.sum((0, 2))
    if config.distance == "cosine":
        return 1 - F.cosine_similarity(_by_trajectory(current), _by_trajectory(reference), eps=1e-6)
    return torch.linalg.vector_norm(current - reference, config.p, (0, 2))


def _by_trajectory(features: Tensor) -> Tensor:
    return features.transpose(0, 1).flatten(1)


def projected(config: BufferConfig, features: Tensor) -> Tensor:
    """Return the features at the size in which they are stored and compared."""
    features = features.float()
    if not config.feature_size:
        return features
    return features @ _projection(features.shape[-1], config.feature_size)


@cache
def _projection(inputs: int, outputs: int) -> Tensor:
    """It is the same in every run, so it needs no saving. It keeps lengths, on average."""
    return torch.randn(inputs, outputs, generator=torch.Generator().manual_seed(0)) / outputs**0.5


def drift(config: BufferConfig, lens: Lens, stored: Unroll) -> Tensor:
    """Return how far each trajectory's features are from those that its actor had, [B]."""
    return distance(config, projected(config, lens.features(stored)), stored.extras["features"].float())
