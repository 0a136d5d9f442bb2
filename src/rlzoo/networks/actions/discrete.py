"""Distributions over actions that are choices."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from gymnasium import Space, spaces
from torch import Tensor

from rlzoo.networks.actions.base import Actions
from rlzoo.networks.layers import cast

FORBIDDEN = -1e9  # the logit of an action that cannot be taken: finite, so that 0 times its logarithm is 0
EPSILON = 1e-6  # added to a probability before its logarithm is taken


class Categorical(Actions):
    """Choices and whole numbers. A distribution holds [D, K] log probabilities, padded to the largest count."""

    padding: Tensor
    mask_places: Tensor
    start: Tensor

    def __init__(self, space: Space, counts: np.ndarray, start: np.ndarray | int = 0) -> None:
        super().__init__(space)
        counts = counts.ravel().astype(np.int64)
        self.components = len(counts)
        self.choices = int(counts.sum())
        self.distribution_shape = (self.components, int(counts.max()))
        self.noise_shape = self.distribution_shape
        self.inputs = math.prod(self.noise_shape)
        self.shifted = bool(np.any(start))
        self.padded = bool(counts.min() < counts.max())
        choices = np.arange(counts.max())
        firsts = counts.cumsum() - counts  # where each component's choices begin in a mask
        self._keep(
            padding=np.where(choices < counts[:, None], 0, FORBIDDEN).astype(np.float32),
            mask_places=np.minimum(firsts[:, None] + choices, counts.sum() - 1),
            start=np.asarray(start, np.int64),
        )

    def masked(self, x: Tensor, mask: Tensor) -> Tensor:
        forbidden = mask[..., self.mask_places] == 0
        logits = self.logits(x).masked_fill(forbidden | (self.padding != 0), FORBIDDEN)
        return (logits + self.padding).log_softmax(-1)

    def logits(self, x: Tensor) -> Tensor:
        return torch.unflatten(x, -1, self.noise_shape)

    def forward(self, x: Tensor) -> Tensor:
        logits = self.logits(x)
        return (logits + self.padding if self.padded else logits).log_softmax(-1)

    def noise(self, uniform: Tensor) -> Tensor:
        return uniform.log().neg_().log_().neg_()  # Gumbel

    def sample(self, distribution: Tensor, noise: Tensor) -> Tensor:
        return (distribution + noise).argmax(-1)

    def sample_uniformly(self, noise: Tensor, mask: Tensor | None = None) -> Tensor:
        even = noise.new_zeros(*noise.shape[:-2], self.inputs)
        distribution = self.forward(even) if mask is None else self.masked(even, mask)
        return self.sample(FORBIDDEN * (distribution < FORBIDDEN / 2), noise)

    def log_prob(self, distribution: Tensor, action: Tensor) -> Tensor:
        each = distribution.gather(-1, action.unsqueeze(-1))
        return each.squeeze((-2, -1)) if action.shape[-1] == 1 else each.sum((-2, -1))  # a sum costs more than a view

    def entropy(self, distribution: Tensor) -> Tensor:
        return -(distribution.exp() * distribution).sum((-2, -1))

    def kl(self, p: Tensor, q: Tensor) -> Tensor:
        return (p.exp() * (p - q)).sum((-2, -1))

    def gap(self, distribution: Tensor, action: Tensor) -> Tensor:
        return distribution.exp() - torch.zeros_like(distribution).scatter_(-1, action.unsqueeze(-1), 1)

    def as_features(self, action: Tensor) -> Tensor:
        return (action[..., None] == torch.arange(self.distribution_shape[1], device=action.device)).flatten(-2)

    def statistics(self, distribution: Tensor) -> Tensor:
        return distribution.exp()

    def from_statistics(self, statistics: Tensor) -> Tensor:
        return (statistics + EPSILON).log()

    def to_env(self, action: Tensor) -> Tensor:
        action = action.reshape(-1, *self.env_shape)
        return cast(action + self.start if self.shifted else action, self.env_dtype)


class Bernoulli(Categorical):
    """Binary actions, with one logit each."""

    def __init__(self, space: spaces.MultiBinary) -> None:
        super().__init__(space, np.full(space.shape, 2))
        self.inputs = math.prod(space.shape)

    def logits(self, x: Tensor) -> Tensor:
        return F.logsigmoid(torch.stack([-x, x], -1))

    def forward(self, x: Tensor) -> Tensor:
        return self.logits(x)
