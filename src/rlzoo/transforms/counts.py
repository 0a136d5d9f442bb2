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


@settings
class CountsConfig(BonusConfig):
    bins: Fixed[Count] = 16  # across each number's range
    image_size: Fixed[tuple[Count, Count]] = (8, 11)  # that images are averaged down to
    table_bits: Fixed[Annotated[int, Field(ge=1, le=28)]] = 20  # cells whose hashes agree in so many bits share a count


@register("intrinsic", "counts")
class Counts(Bonus):
    """Novelty is one over the root of the number of visits to an observation's cell."""

    Config = CountsConfig
    visits: Tensor

    def __init__(self, config: CountsConfig, **shared: Any) -> None:
        super().__init__(config, **shared)
        self.register_buffer("visits", torch.zeros(2**config.table_bits, dtype=torch.int64))
        self._factors: Tensor | None = None

    def novelty(self, unroll: Unroll, *, fresh: bool) -> Tensor:
        cells = torch.cat([self._cells(name, unroll.obs[name][1:].flatten(0, 1)) for name in self.entries], 1)
        if self._factors is None:  # the same in every run, so they need no saving
            self._factors = torch.randint(2**62, cells.shape[1:], generator=torch.Generator().manual_seed(0)).to(
                cells.device
            )
        places = (cells * self._factors).sum(1) >> (62 - self.config.table_bits) & len(self.visits) - 1
        if fresh:
            self.visits.index_add_(0, places, torch.ones_like(places))
        return self.visits[places].clamp(min=1).to(unroll.reward.dtype).rsqrt().view_as(unroll.reward)

    def _cells(self, name: str, x: Tensor) -> Tensor:
        """Return [N, numbers] as whole numbers."""
        space = self.entries[name]
        if not isinstance(space, spaces.Box):
            return x.reshape(len(x), -1).long()
        low, high = (side.astype(np.float64) for side in bounds(space))
        bounded = high - low < 1e30
        start, span = (
            torch.tensor(np.where(bounded, side, 1)).to(x.device, torch.float32) for side in (low, high - low)
        )
        unit = (x - start) / span.clamp(min=1e-30)
        if not bounded.all():
            unit = unit.where(torch.from_numpy(bounded).to(x.device), x.atan() / math.pi + 0.5)
        if layout := image_layout(space):
            planes = unit.movedim((1 + layout.index("H"), 1 + layout.index("W")), (-2, -1))
            unit = F.adaptive_avg_pool2d(planes.reshape(len(x), -1, *planes.shape[-2:]), self.config.image_size)
        return (unit * self.config.bins).long().clamp(0, self.config.bins - 1).reshape(len(x), -1)
