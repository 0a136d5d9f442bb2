"""The interface of a distribution over actions."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn

from rlzoo.spaces import shape_of


class Actions(nn.Module, ABC):
    """Turns `inputs` outputs of a network into a distribution, and does the mathematics on it."""

    inputs: int
    components: int  # D
    distribution_shape: tuple[int, int]
    noise_shape: tuple[int, ...]
    choices = 0  # the size of a mask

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

    def masked(self, x: Tensor, mask: Tensor) -> Tensor:
        """Return the distribution without the choices whose element of `mask` is 0.

        Args:
            mask: [..., choices], each discrete component's in turn. A component with none allowed may take any.
        """
        return self.forward(x)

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

    def as_features(self, action: Tensor) -> Tensor:
        """Return [..., F] for a network to read, with categories as one-hot vectors."""
        return action

    def statistics(self, distribution: Tensor) -> Tensor:
        """Return the numbers that ACER's trust region acts on: probabilities, or a density's parameters."""
        return distribution

    def from_statistics(self, statistics: Tensor) -> Tensor:
        return statistics

    @abstractmethod
    def to_env(self, action: Tensor) -> Any:
        """Turn [B, D] actions into members of the environment's space: a tensor, or tensors nested as the space is."""
