"""Which trajectory a full buffer evicts. The new one always gets in."""

import math
from collections import OrderedDict
from collections.abc import Iterator

import numpy as np
import torch

from rlzoo.registry import register
from rlzoo.replay.config import BufferConfig
from rlzoo.replay.distances import drift
from rlzoo.replay.replay import Lens
from rlzoo.replay.rule import Rule, distinct_indices
from rlzoo.replay.storage import Storage
from rlzoo.replay.tree import Tree


@register("insertion", "oldest")
class Oldest(Rule):
    """First in, first out. It is the base of every insertion rule."""

    def __init__(self, config: BufferConfig, storage: Storage, lens: Lens) -> None:
        super().__init__(config, storage, lens)
        self.by_age: OrderedDict[int, None] = OrderedDict()

    @property
    def oldest(self) -> int:
        return next(iter(self.by_age))

    def stored(self, index: int) -> None:
        self.by_age[index] = None
        self.by_age.move_to_end(index)

    def victims(self, blocks: list[bytes]) -> Iterator[int]:
        """Yield the index to overwrite for each new trajectory, which is stored before the next is asked for."""
        for _ in blocks:
            yield self.oldest


@register("insertion", "priority")
class LowestPriority(Oldest):
    """Evicts the trajectory with the lowest priority, and of equal priorities the oldest."""

    needs_priorities = True

    def __init__(self, config: BufferConfig, storage: Storage, lens: Lens) -> None:
        super().__init__(config, storage, lens)
        self.least = Tree[tuple[float, int, int]](storage.capacity, min, (math.inf, 0, 0))  # priority, birth, index

    def prioritized(self, index: int) -> None:
        self.least[index] = (float(self.storage.priorities[index]), int(self.storage.born[index]), index)

    def victims(self, blocks: list[bytes]) -> Iterator[int]:
        for by_priority in (torch.rand(len(blocks)) < self.config.drop_probability).tolist():
            _, _, lowest = self.least.root
            yield lowest if by_priority else self.oldest


@register("insertion", "elite")
class MostDrifted(Oldest):
    """Of a few trajectories drawn at random, evicts the one whose features the network has moved furthest from."""

    needs_features = True

    def victims(self, blocks: list[bytes]) -> Iterator[int]:
        storage = self.storage
        count = min(self.config.eviction_candidates, len(storage))
        draws = [distinct_indices(len(storage), count) for _ in blocks]
        # The weights stand still meanwhile, so one pass measures every candidate, and the new trajectories too.
        indices, positions = np.unique(draws, return_inverse=True)
        measured = storage.decode([storage.blocks[index] for index in indices] + blocks)
        drifts = drift(self.config, self.lens, measured).numpy()
        new_drifts = drifts[len(indices) :]
        for new_drift, candidates in zip(new_drifts, positions.reshape(len(blocks), -1), strict=True):
            victim = candidates[drifts[candidates].argmax()]
            drifts[victim] = new_drift
            yield int(indices[victim])
