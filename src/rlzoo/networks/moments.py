"""Running statistics, and the standardiser built on them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

CACHE_ELEMENTS = 2**17
OUTLIER_ROWS = 256  # of a batch, from which its usual range is judged
OUTLIER_WIDTHS = 25  # how many times its width a sample must lie beyond that range: about 100 deviations

_WIDE = (torch.float64, torch.int32, torch.uint32, torch.int64, torch.uint64)  # with more digits than fp32 keeps


class RunningMoments(nn.Module):
    """The mean and variance of everything seen so far (Chan et al.'s pairwise update).

    They are 0 and 1 until the first batch, and those values have no weight afterwards.
    """

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, shape: Sequence[int] = ()) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(shape, dtype=torch.float64))
        self.register_buffer("count", torch.tensor(0, dtype=torch.float64))

    def update(self, batch: Tensor) -> None:
        """Add samples, [N, *shape]."""
        mean, variance = _moments(batch)
        self.count += len(batch)
        weight = len(batch) / self.count
        gap = mean - self.mean
        self.variance += (variance + gap.square() * (1 - weight) - self.variance) * weight
        self.mean += gap * weight


def _moments(batch: Tensor) -> tuple[Tensor, Tensor]:
    """Sums about the first sample stay accurate, and pieces stay in cache: many times faster than torch.var."""
    if batch.dtype == torch.uint8 and batch.is_cpu and batch.numel() > CACHE_ELEMENTS:
        return _of_pixels(batch)
    origin = batch[0].to(torch.float32 if batch.element_size() <= 2 else torch.float64)
    total = torch.zeros_like(origin)
    squares = torch.zeros_like(origin)
    rows = max(1, CACHE_ELEMENTS // origin.numel()) if batch.is_cpu else len(batch)
    for piece in batch.split(rows):
        offset = piece.to(origin.dtype, copy=True).sub_(origin)
        total += offset.sum(0)
        squares += offset.square_().sum(0)
    mean_offset = total / len(batch)
    variance = (squares / len(batch) - mean_offset.square()).clamp_(min=0)
    return origin.double() + mean_offset, variance.double()


def _of_pixels(batch: Tensor) -> tuple[Tensor, Tensor]:
    from rlzoo.networks.patch_kernels import byte_moments  # Numba is slow to import

    moments = byte_moments(batch.reshape(len(batch), -1).contiguous().numpy())
    mean, variance = torch.from_numpy(moments).view(2, *batch.shape[1:])
    return mean, variance


def without_outliers(batch: Tensor, least_width: Tensor, widths: float) -> Tensor:
    """Return [N, ...] samples with the rare, huge ones moved into the range of the rest.

    One such value would swell a running variance for good. Rare means fewer than 2 in 100: those lie beyond a clip
    at 5 deviations whether they are counted or not.

    Args:
        least_width: a floor on the width of the batch's usual range.
        widths: how many of those widths beyond the range a sample must lie.
    """
    batch = batch.double()
    rows = batch[:: (len(batch) // OUTLIER_ROWS) | 1]  # an odd stride, which seldom keeps to a few environments
    rank = min(2 + len(rows) // 128, (len(rows) + 1) // 2)
    low = rows.topk(rank, 0, largest=False).values[-1]
    high = rows.topk(rank, 0).values[-1]
    usual = batch.clamp(low, high)
    limit = widths * torch.maximum(high - low, least_width)
    return torch.where((batch - usual).abs_() > limit, usual, batch)


class Standardizer(nn.Module):
    """Centres, scales and clips each element by statistics that change only in `fit`."""

    center: Tensor
    scale: Tensor

    def __init__(self, shape: Sequence[int], *, epsilon: float, clip: float) -> None:
        super().__init__()
        self.moments = RunningMoments(shape)
        self.epsilon = epsilon
        self.clip = clip
        self.register_buffer("center", torch.zeros(shape))
        self.register_buffer("scale", torch.full(tuple(shape), (1 + epsilon) ** -0.5))

    def fit(self, batch: Tensor) -> None:
        if batch.element_size() > 2:  # smaller types have no room for an outlier
            batch = without_outliers(batch, self.moments.variance.sqrt(), OUTLIER_WIDTHS)
        self.moments.update(batch)
        self.center.copy_(self.moments.mean)
        self.scale.copy_((self.moments.variance + self.epsilon).rsqrt())

    def forward(self, x: Tensor, rows: Tensor | None = None) -> Tensor:
        """Standardise [N, *shape]; or, given `rows`, [N, shape[-1]] pieces from those places in the flattened rest."""
        center = self.center
        scale = self.scale
        if rows is not None:
            center, scale = (statistic.flatten(0, -2).index_select(0, rows) for statistic in (center, scale))
        if x.dtype == center.dtype:
            centred = x - center
        elif x.dtype in _WIDE:  # rounding first would lose a small signal on a large offset
            centred = (x.double() - self.moments.mean).to(center.dtype)
        else:
            centred = x.to(center.dtype).sub_(center)
        return centred.mul_(scale).clamp_(-self.clip, self.clip)
