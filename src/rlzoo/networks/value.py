"""The value head."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.layers import Dense, head_weight


class CriticHead(Dense, ABC):
    """The last layer of a critic."""

    @abstractmethod
    def value(self, x: Tensor, distribution: Callable[[], Tensor]) -> Tensor:
        """Return the state's value for each reward stream. `distribution` gives the policy's, if that is needed."""


class ValueHead(CriticHead):
    """A last layer that predicts (value - mean) / deviation and returns the value, for each stream.

    Mean and deviation stay at 0 and 1 unless `adapt` is called: PopArt (van Hasselt et al., arXiv:1602.07714).
    """

    averages: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, config: NetworkConfig, inputs: int, streams: int) -> None:
        super().__init__(head_weight(streams, inputs, config.init, config.value_gain))
        # Moving averages of the targets, of their squares, and of 1, which removes the bias of starting from 0.
        self.register_buffer("averages", torch.zeros(3, streams, dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(streams))
        self.register_buffer("deviation", torch.ones(streams))

    def value(self, x: Tensor, distribution: Callable[[], Tensor]) -> Tensor:
        return torch.addcmul(self.mean, self.forward(x), self.deviation)

    @torch.no_grad()
    def adapt(self, targets: Tensor, decay: float) -> None:
        """Move the statistics towards those of [N, S] `targets`, and the weights so that no value changes."""
        targets = targets.double()
        self.averages.lerp_(torch.stack([targets, targets.square(), torch.ones_like(targets)]).mean(1), 1 - decay)
        mean, mean_square = self.averages[:2] / self.averages[2]
        deviation = (mean_square - mean.square()).clamp(min=0.01).sqrt()
        self.weight.mul_((self.deviation / deviation)[:, None])
        self.bias.copy_((self.deviation * self.bias + self.mean - mean) / deviation)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation)
