"""Distributions over actions.

An action is D independent components, [..., D], and a distribution is a plain tensor, [..., D, K]. Sampling takes its
noise as an argument, so that random streams can belong to environments.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
import torch.nn.functional as F
from gymnasium import Space, spaces
from torch import Tensor, nn

from rlzoo.errors import ConfigError
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.layers import cast
from rlzoo.spaces import bounded, shape_of

FORBIDDEN = -1e9  # the logit of an action that cannot be taken: finite, so that 0 times its logarithm is 0
_LOG_SQRT_2_PI = 0.5 * math.log(2 * math.pi)


class Actions(nn.Module, ABC):
    """Turns `inputs` outputs of a network into a distribution, and does the mathematics on it."""

    inputs: int
    noise_shape: tuple[int, ...]

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.env_shape = shape_of(space)
        self.env_dtype = torch.from_numpy(np.empty(0, space.dtype)).dtype

    def _keep(self, **constants: np.ndarray) -> None:
        """Hold arrays as buffers that follow the module to its device, and are not saved."""
        for name, array in constants.items():
            self.register_buffer(name, torch.tensor(array), persistent=False)

    @abstractmethod
    def forward(self, x: Tensor) -> Tensor: ...

    def starting_inputs(self) -> Tensor:
        """Return the biases that the network's last layer starts with."""
        return torch.zeros(self.inputs)

    @abstractmethod
    def noise(self, uniform: Tensor) -> Tensor:
        """Turn [..., *noise_shape] numbers in (0, 1) into what `sample` takes."""

    def draw_noise(self, *shape: int) -> Tensor:
        """Return noise for so many actions, on the host, from torch's global stream."""
        return self.noise(torch.rand(*shape, *self.noise_shape, dtype=torch.float64).clamp_(min=2.0**-53))

    @abstractmethod
    def sample(self, distribution: Tensor, noise: Tensor) -> Tensor:
        """Return an action. Zero noise gives the likeliest."""

    @abstractmethod
    def sample_uniformly(self, noise: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return an action drawn evenly from the whole space, or from the choices that `mask` allows."""

    @abstractmethod
    def log_prob(self, distribution: Tensor, action: Tensor) -> Tensor: ...

    @abstractmethod
    def entropy(self, distribution: Tensor) -> Tensor: ...

    @abstractmethod
    def kl(self, p: Tensor, q: Tensor) -> Tensor:
        """Return KL(p || q)."""

    @abstractmethod
    def gap(self, distribution: Tensor, action: Tensor) -> Tensor:
        """Return the distribution's mean less the action, with categories as one-hot vectors."""

    @abstractmethod
    def to_env(self, action: Tensor) -> Tensor:
        """Turn [B, D] actions into members of the environment's space."""


class Categorical(Actions):
    """Discrete and multi-discrete actions. A distribution holds log probabilities, padded to the largest count."""

    padding: Tensor
    mask_places: Tensor
    start: Tensor

    def __init__(self, space: Space, counts: np.ndarray, start: np.ndarray | int = 0) -> None:
        super().__init__(space)
        counts = counts.ravel().astype(np.int64)
        self.noise_shape = (len(counts), int(counts.max()))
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
        """Return the distribution without the choices whose element of `mask` is 0.

        Args:
            mask: [..., choices], each component's in turn. A component with none allowed may take any.
        """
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


class Gaussian(Actions):
    """Continuous actions. A distribution holds each mean and log deviation."""

    reach: Tensor  # [2, D] the usual range of each component, in the policy's own units
    center: Tensor
    radius: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, space: spaces.Box, config: NetworkConfig, rescale: bool) -> None:
        super().__init__(space)
        self.noise_shape = (math.prod(space.shape),)
        self.predicts_std = config.predict_std
        self.floors_entropy = config.nonnegative_entropy
        self.inputs = self.noise_shape[0] * (1 + self.predicts_std)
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
        self.inputs = 2 * math.prod(space.shape)
        self.noise_shape = (self.inputs // 2, 2, self.TRIES, 2)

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


def actions_for(space: Space, config: NetworkConfig | None = None, *, rescale: bool = False) -> Actions:
    if isinstance(space, spaces.Box):
        if not np.issubdtype(space.dtype, np.floating):
            raise ConfigError(
                f"Unsupported action space {space}: a Box of actions must be floating-point. "
                "For whole numbers, use MultiDiscrete."
            )
        config = config or NetworkConfig()
        return Beta(space) if config.continuous == "beta" else Gaussian(space, config, rescale)
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        raise ConfigError(
            f"Unsupported action space {space}. "
            "rlzoo takes Discrete, MultiDiscrete, MultiBinary and floating-point Box."
        )
    if rescale:
        raise ConfigError(f"preprocess.rescale_action needs continuous actions, not {space}.")
    if isinstance(space, spaces.Discrete):
        return Categorical(space, np.array([space.n]), int(space.start))
    if isinstance(space, spaces.MultiDiscrete):
        return Categorical(space, space.nvec, space.start)
    return Bernoulli(space)
