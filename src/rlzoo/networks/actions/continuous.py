"""Distributions over actions that are real numbers."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from gymnasium import spaces
from torch import Tensor, nn

from rlzoo.errors import ConfigError
from rlzoo.networks.actions.base import Actions
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.layers import cast
from rlzoo.spaces import bounded

_LOG_SQRT_2_PI = 0.5 * math.log(2 * math.pi)


class Gaussian(Actions):
    """Continuous actions. A distribution holds each mean and log deviation."""

    reach: Tensor  # [2, D] the usual range of each component, in the policy's own units
    center: Tensor
    radius: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, space: spaces.Box, config: NetworkConfig, rescale: bool) -> None:
        super().__init__(space)
        self.components = math.prod(space.shape)
        self.distribution_shape = (self.components, 2)
        self.noise_shape = (self.components,)
        self.predicts_std = config.predict_std
        self.floors_entropy = config.nonnegative_entropy
        self.inputs = self.components * (1 + self.predicts_std)
        self.log_std = nn.Parameter(torch.full(self.noise_shape, float(config.log_std)))
        scaled = bounded(space) & rescale
        low, high = _usual_range(space)
        reach = np.stack([np.where(scaled, -1, low), np.where(scaled, 1, high)])
        self._keep(
            reach=reach.reshape(2, -1).astype(np.float32),
            center=np.where(scaled, (high + low) / 2, 0),
            radius=np.where(scaled, (high - low) / 2, 1),
            low=space.low,
            high=space.high,
        )

    def starting_inputs(self) -> Tensor:
        """A mean of 0 outside the bounds would have every action clipped to one value, and nothing would be learnt."""
        low, high = self.reach
        mean = torch.where((low > 0) | (high < 0), (low + high) / 2, 0)
        return F.pad(mean, (0, self.inputs - len(mean)))

    def forward(self, x: Tensor) -> Tensor:
        if self.predicts_std:  # a softplus, scaled so that an output of 0 leaves the deviation as it is
            mean, spread = x.chunk(2, -1)
            return torch.stack([mean, self.log_std + (F.softplus(spread) / math.log(2) + 1e-4).log()], -1)
        return torch.stack([x, self.log_std.expand_as(x)], -1)

    def noise(self, uniform: Tensor) -> Tensor:
        return torch.special.ndtri(uniform)

    def sample(self, distribution: Tensor, noise: Tensor) -> Tensor:
        mean, log_std = distribution.unbind(-1)
        return torch.addcmul(mean, log_std.exp(), noise)

    def sample_uniformly(self, noise: Tensor, mask: Tensor | None = None) -> Tensor:
        return torch.lerp(self.reach[0], self.reach[1], torch.special.ndtr(noise))

    def log_prob(self, distribution: Tensor, action: Tensor) -> Tensor:
        mean, log_std = distribution.unbind(-1)
        return -(0.5 * ((action - mean) / log_std.exp()).square() + log_std + _LOG_SQRT_2_PI).sum(-1)

    def entropy(self, distribution: Tensor) -> Tensor:
        components = distribution[..., 1] + (0.5 + _LOG_SQRT_2_PI)
        return (components.clamp(min=0) if self.floors_entropy else components).sum(-1)

    def kl(self, p: Tensor, q: Tensor) -> Tensor:
        gap, log_ratio = (p - q).unbind(-1)
        return (0.5 * ((2 * log_ratio).exp() + (gap / q[..., 1].exp()).square() - 1) - log_ratio).sum(-1)

    def gap(self, distribution: Tensor, action: Tensor) -> Tensor:
        return distribution[..., 0] - action

    def to_env(self, action: Tensor) -> Tensor:
        scaled = torch.addcmul(self.center, action.reshape(-1, *self.env_shape), self.radius)
        return cast(scaled.clamp(self.low, self.high), self.env_dtype)


def _usual_range(space: spaces.Box) -> tuple[np.ndarray, np.ndarray]:
    """Return each element's bounds. Where one is missing, that is a range 2 wide, as near to 0 as the other allows."""
    middle = np.maximum(np.minimum(0, space.high - 1), space.low + 1)
    known = bounded(space)
    return np.where(known, space.low, middle - 1), np.where(known, space.high, middle + 1)


class Beta(Actions):
    """Bounded continuous actions, from 0 to 1 within rlzoo (Chou et al., 2017). A distribution holds both shapes.

    They stay above 1. A sample is one of two gamma variables' fraction of their sum, each the first of a few tries that
    Marsaglia and Tsang's test (2000) accepts. All fail less than once in a million. Zero noise gives about the median.
    """

    TRIES = 5
    EDGE = 1e-6  # how near to 0 or 1 a sample may come

    low: Tensor
    high: Tensor

    def __init__(self, space: spaces.Box) -> None:
        super().__init__(space)
        if not bounded(space).all():
            raise ConfigError(f"network.continuous=beta needs actions with bounds, not {space}.")
        self._keep(low=space.low, high=space.high)
        self.components = math.prod(space.shape)
        self.inputs = 2 * self.components
        self.distribution_shape = (self.components, 2)
        self.noise_shape = (self.components, 2, self.TRIES, 2)

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(x).unflatten(-1, (-1, 2)) + 1

    def noise(self, uniform: Tensor) -> Tensor:
        return torch.special.ndtri(uniform)

    def sample(self, distribution: Tensor, noise: Tensor) -> Tensor:
        normal, test = noise.unbind(-1)
        base = distribution[..., None] - 1 / 3
        cube = (1 + normal * (9 * base).rsqrt()).clamp(min=1e-10) ** 3
        accepted = torch.special.ndtr(test).log() <= 0.5 * normal.square() + base * (1 - cube + cube.log())
        gamma = (base * cube).gather(-1, accepted.byte().argmax(-1, keepdim=True))[..., 0]
        return (gamma[..., 0] / gamma.sum(-1)).clamp(self.EDGE, 1 - self.EDGE)

    def sample_uniformly(self, noise: Tensor, mask: Tensor | None = None) -> Tensor:
        return torch.special.ndtr(noise[..., 0, 0, 0]).clamp(self.EDGE, 1 - self.EDGE)

    def log_prob(self, distribution: Tensor, action: Tensor) -> Tensor:
        return self._torch(distribution).log_prob(torch.stack([action, 1 - action], -1)).sum(-1)

    def entropy(self, distribution: Tensor) -> Tensor:
        return self._torch(distribution).entropy().sum(-1)

    def kl(self, p: Tensor, q: Tensor) -> Tensor:
        return torch.distributions.kl_divergence(self._torch(p), self._torch(q)).sum(-1)

    def gap(self, distribution: Tensor, action: Tensor) -> Tensor:
        return distribution[..., 0] / distribution.sum(-1) - action

    def to_env(self, action: Tensor) -> Tensor:
        scaled = torch.addcmul(self.low, action.reshape(-1, *self.env_shape), self.high - self.low)
        return cast(scaled.minimum(self.high), self.env_dtype)  # rounding can pass the bound

    @staticmethod
    def _torch(distribution: Tensor) -> torch.distributions.Dirichlet:
        return torch.distributions.Dirichlet(distribution, validate_args=False)
