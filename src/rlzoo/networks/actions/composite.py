"""The distribution over the actions of a `Dict` or `Tuple` space."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlzoo.networks.actions.base import Actions
from rlzoo.spaces import has_continuous_part
from rlzoo.spaces.actions import children


class Composite(Actions):
    """Parts that are independent given the observation, side by side in plain tensors.

    So unrolls, replay and learners need not know the nesting. An action is its parts' components in turn, all as floats
    if any is continuous. A distribution is one row, [..., 1, K], of its parts' numbers in turn, and noise is flat too.
    """

    def __init__(self, space: spaces.Dict | spaces.Tuple, parts: Sequence[Actions]) -> None:
        super().__init__(space)
        self.keys = list(space.keys()) if isinstance(space, spaces.Dict) else None
        self.holds_floats = has_continuous_part(space)
        self.holds_indices = [not has_continuous_part(child) for child in children(space).values()]
        self.modules_of_parts = nn.ModuleList(parts)

        self.input_sizes = [part.inputs for part in parts]
        self.action_sizes = [part.components for part in parts]
        self.distribution_sizes = [math.prod(part.distribution_shape) for part in parts]
        self.noise_sizes = [math.prod(part.noise_shape) for part in parts]
        self.mask_sizes = [part.choices for part in parts]

        self.inputs = sum(self.input_sizes)
        self.components = sum(self.action_sizes)
        self.distribution_shape = (1, sum(self.distribution_sizes))
        self.noise_shape = (sum(self.noise_sizes),)
        self.choices = sum(self.mask_sizes)

    @property
    def parts(self) -> list[Actions]:
        return cast("list[Actions]", list(self.modules_of_parts))

    def split_distribution(self, distribution: Tensor) -> list[Tensor]:
        pieces = distribution.squeeze(-2).split(self.distribution_sizes, -1)
        return [piece.unflatten(-1, part.distribution_shape) for part, piece in self._each(pieces)]

    def split_action(self, action: Tensor) -> list[Tensor]:
        pieces = zip(action.split(self.action_sizes, -1), self.holds_indices, strict=True)
        return [piece.long() if holds_indices else piece for piece, holds_indices in pieces]

    def _split_noise(self, noise: Tensor) -> list[Tensor]:
        return [piece.unflatten(-1, part.noise_shape) for part, piece in self._each(noise.split(self.noise_sizes, -1))]

    def _each(self, *pieces: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
        """Pair each part with its own piece of each argument."""
        return zip(self.parts, *pieces, strict=True)

    def _join_actions(self, actions: list[Tensor], float_dtype: torch.dtype) -> Tensor:
        return torch.cat([action.to(float_dtype) if self.holds_floats else action for action in actions], -1)

    def forward(self, x: Tensor) -> Tensor:
        return _in_one_row([part.forward(own) for part, own in self._each(x.split(self.input_sizes, -1))])

    def masked(self, x: Tensor, mask: Tensor) -> Tensor:
        pieces = self._each(x.split(self.input_sizes, -1), mask.split(self.mask_sizes, -1))
        return _in_one_row([part.masked(own, own_mask) for part, own, own_mask in pieces])

    def starting_inputs(self) -> Tensor:
        return torch.cat([part.starting_inputs() for part in self.parts])

    def noise(self, uniform: Tensor) -> Tensor:
        pieces = self._each(self._split_noise(uniform))
        return torch.cat([part.noise(own).flatten(uniform.ndim - 1) for part, own in pieces], -1)

    def sample(self, distribution: Tensor, noise: Tensor) -> Tensor:
        pieces = self._each(self.split_distribution(distribution), self._split_noise(noise))
        return self._join_actions([part.sample(own, own_noise) for part, own, own_noise in pieces], distribution.dtype)

    def sample_uniformly(self, noise: Tensor, mask: Tensor | None = None) -> Tensor:
        masks = [None] * len(self.mask_sizes) if mask is None else mask.split(self.mask_sizes, -1)
        pieces = self._each(self._split_noise(noise), masks)
        return self._join_actions([part.sample_uniformly(own, own_mask) for part, own, own_mask in pieces], noise.dtype)

    def log_prob(self, distribution: Tensor, action: Tensor) -> Tensor:
        pieces = self._each(self.split_distribution(distribution), self.split_action(action))
        return _total([part.log_prob(own, own_action) for part, own, own_action in pieces])

    def entropy(self, distribution: Tensor) -> Tensor:
        return _total([part.entropy(own) for part, own in self._each(self.split_distribution(distribution))])

    def kl(self, p: Tensor, q: Tensor) -> Tensor:
        pieces = self._each(self.split_distribution(p), self.split_distribution(q))
        return _total([part.kl(own_p, own_q) for part, own_p, own_q in pieces])

    def gap(self, distribution: Tensor, action: Tensor) -> Tensor:
        pieces = self._each(self.split_distribution(distribution), self.split_action(action))
        return torch.cat([part.gap(own, own_action).flatten(action.ndim - 1) for part, own, own_action in pieces], -1)

    def as_features(self, action: Tensor) -> Tensor:
        pieces = self._each(self.split_action(action))
        return torch.cat([part.as_features(own).to(action.dtype) for part, own in pieces], -1)

    def statistics(self, distribution: Tensor) -> Tensor:
        return _in_one_row([part.statistics(own) for part, own in self._each(self.split_distribution(distribution))])

    def from_statistics(self, statistics: Tensor) -> Tensor:
        return _in_one_row([part.from_statistics(own) for part, own in self._each(self.split_distribution(statistics))])

    def to_env(self, action: Tensor) -> Any:
        members = [part.to_env(own) for part, own in self._each(self.split_action(action))]
        return tuple(members) if self.keys is None else dict(zip(self.keys, members, strict=True))


def _in_one_row(distributions: list[Tensor]) -> Tensor:
    return torch.cat([distribution.flatten(-2) for distribution in distributions], -1).unsqueeze(-2)


def _total(terms: list[Tensor]) -> Tensor:
    return sum(terms[1:], terms[0])
