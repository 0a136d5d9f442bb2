"""A bonus from visit counts (Tang et al., arXiv:1611.04717), over cells like Go-Explore's (arXiv:1901.10995)."""

import math
from typing import Annotated, Any

import numpy as np
import torch
import torch.nn.functional as F
from gymnasium import spaces
from pydantic import Field
from torch import Tensor

from rlzoo.registry import register
from rlzoo.schema import Count, Fixed, settings
from rlzoo.spaces import bounds, image_layout
from rlzoo.transforms.bonus import Bonus, BonusConfig
from rlzoo.unroll import Unroll

HASH_BITS = 62


@settings
class CountsConfig(BonusConfig):
    bins: Fixed[Count] = 16  # how many bins each number's range is divided into
    image_size: Fixed[tuple[Count, Count]] = (8, 11)  # the height and width that images are averaged down to
    # The bits of a cell's hash that are kept. Cells that agree in all of them are counted as one.
    table_bits: Fixed[Annotated[int, Field(ge=1, le=28)]] = 20


@register("intrinsic", "counts")
class Counts(Bonus):
    """Novelty is one over the root of the number of visits to an observation's cell."""

    Config = CountsConfig
    config: CountsConfig
    visits: Tensor

    def __init__(self, config: CountsConfig, **shared: Any) -> None:
        super().__init__(config, **shared)
        self.register_buffer("visits", torch.zeros(2**config.table_bits, dtype=torch.int64))
        self._factors: Tensor | None = None

    def novelty(self, unroll: Unroll, *, fresh: bool) -> Tensor:
        cells = torch.cat([self._cells(name, unroll.obs[name][1:].flatten(0, 1)) for name in self.entries], 1)
        buckets = self._hash(cells)
        if fresh:
            self.visits.index_add_(0, buckets, torch.ones_like(buckets))
        visits = self.visits[buckets].clamp(min=1).to(unroll.reward.dtype)
        return visits.rsqrt().view_as(unroll.reward)

    def _hash(self, cells: Tensor) -> Tensor:
        """Return each cell's index in `visits`: the top bits of a sum of its numbers times random factors."""
        if self._factors is None:  # the same in every run, so they need no saving
            generator = torch.Generator().manual_seed(0)
            self._factors = torch.randint(2**HASH_BITS, cells.shape[1:], generator=generator).to(cells.device)
        hashes = (cells * self._factors).sum(1)
        return (hashes >> (HASH_BITS - self.config.table_bits)) & (len(self.visits) - 1)

    def _cells(self, name: str, x: Tensor) -> Tensor:
        """Return the bin of each number in N observations of one entry, [N, numbers]."""
        space = self.entries[name]
        if not isinstance(space, spaces.Box):
            return x.reshape(len(x), -1).long()
        unit = _in_unit_range(x, space)
        if layout := image_layout(space):
            planes = unit.movedim((1 + layout.index("H"), 1 + layout.index("W")), (-2, -1))
            unit = F.adaptive_avg_pool2d(planes.reshape(len(x), -1, *planes.shape[-2:]), self.config.image_size)
        bins = self.config.bins
        return (unit * bins).long().clamp(0, bins - 1).reshape(len(x), -1)


def _in_unit_range(x: Tensor, space: spaces.Box) -> Tensor:
    """Map each number to between 0 and 1: evenly if it has bounds, and otherwise by its arctangent."""
    low, high = (side.astype(np.float64) for side in bounds(space))
    bounded = high - low < 1e30
    start = torch.tensor(np.where(bounded, low, 1)).to(x.device, torch.float32, non_blocking=True)
    span = torch.tensor(np.where(bounded, high - low, 1)).to(x.device, torch.float32, non_blocking=True)
    unit = (x - start) / span.clamp(min=1e-30)
    if bounded.all():
        return unit
    return unit.where(torch.from_numpy(bounded).to(x.device, non_blocking=True), x.atan() / math.pi + 0.5)
