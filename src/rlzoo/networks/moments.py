"""Running statistics, and the standardiser built on them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class RunningMoments(nn.Module):
    """The mean and variance of everything seen so far (Chan et al.'s pairwise update)."""

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, shape: Sequence[int] = ()) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(shape, dtype=torch.float64))
        self.register_buffer("count", torch.tensor(1e-4, dtype=torch.float64))

    def update(self, batch: Tensor) -> None:
        """Add floating-point samples, [N, *shape]."""
        mean = batch.mean(0)
        variance = (batch - mean).square_().mean(0)  # several times faster than torch.var on a CPU
        self.count += len(batch)
        share, gap = len(batch) / self.count, mean - self.mean
        self.variance.lerp_(variance + gap.square() * (1 - share), share)
        self.mean += gap * share


class Standardizer(nn.Module):
    """Centres, scales and clips each element by statistics that change only in `fit`."""

    center: Tensor
    scale: Tensor

    def __init__(self, shape: Sequence[int], *, epsilon: float, clip: float) -> None:
        super().__init__()
        self.moments, self.epsilon, self.clip = RunningMoments(shape), epsilon, clip
        self.register_buffer("center", torch.zeros(shape))
        self.register_buffer("scale", torch.full(tuple(shape), (1 + epsilon) ** -0.5))

    def fit(self, batch: Tensor) -> None:
        self.moments.update(batch.to(self.center.dtype))
        self.center.copy_(self.moments.mean)
        self.scale.copy_((self.moments.variance + self.epsilon).rsqrt())

    def forward(self, x: Tensor, rows: Tensor | None = None) -> Tensor:
        """Standardise [N, *shape]; or, given `rows`, [N, shape[-1]] pieces from those places in the flattened rest."""
        center, scale = self.center, self.scale
        if rows is not None:
            center, scale = (statistic.flatten(0, -2).index_select(0, rows) for statistic in (center, scale))
        return x.to(center.dtype, copy=True).sub_(center).mul_(scale).clamp_(-self.clip, self.clip)
