"""A new replay."""

import torch

import rlzoo
from rlzoo.replay.uniform import UniformReplay


@rlzoo.register("replay", "recent")
class RecentReplay(UniformReplay):
    """Replay that prefers newer columns."""

    def choose(self, count: int) -> list[int]:
        ages = torch.randint(len(self.blocks), (2, count)).amin(0)
        return ((self.added - 1 - ages) % len(self.blocks)).tolist()
