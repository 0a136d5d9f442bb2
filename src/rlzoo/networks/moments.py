"""Running statistics, and the standardiser built on them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

CACHE_ELEMENTS = 2**17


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
        """Add samples, [N, *shape]."""
        # Sums about the first sample stay accurate, and pieces stay in cache: many times faster than torch.var.
        origin = batch[0].to(torch.promote_types(batch.dtype, torch.float32))
        total, squares = torch.zeros_like(origin), torch.zeros_like(origin)
        for piece in batch.split(max(1, CACHE_ELEMENTS // origin.numel()) if batch.is_cpu else len(batch)):
            offset = piece.to(origin.dtype, copy=True).sub_(origin)
            total += offset.sum(0)
            squares += offset.square_().sum(0)
        total /= len(batch)
        mean, variance = origin + total, (squares / len(batch) - total.square()).clamp_(min=0)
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
        self.moments.update(batch)
        self.center.copy_(self.moments.mean)
        self.scale.copy_((self.moments.variance + self.epsilon).rsqrt())

    def forward(self, x: Tensor, rows: Tensor | None = None) -> Tensor:
        """Standardise [N, *shape]; or, given `rows`, [N, shape[-1]] pieces from those places in the flattened rest."""
        center, scale = self.center, self.scale
        if rows is not None:
            center, scale = (statistic.flatten(0, -2).index_select(0, rows) for statistic in (center, scale))
        centred = x - center if x.dtype == center.dtype else x.to(center.dtype).sub_(center)
        return centred.mul_(scale).clamp_(-self.clip, self.clip)
