"""A new sampling rule, and a new replay."""

import numpy as np
import torch

import rlzoo
from rlzoo.replay.buffered import Buffered
from rlzoo.replay.pools import Pool
from rlzoo.replay.sampling import Uniform


@rlzoo.register("sampling", "newer")
class Newer(Uniform):
    """Of two trajectories drawn at random, the newer. Choose it with `replay=uniform replay.sampling=newer`."""

    def candidates(self, count: int, draw: int) -> np.ndarray:
        first, second = torch.randint(len(self.storage), (2, count)).numpy()
        return np.where(self.storage.born[first] > self.storage.born[second], first, second)


@rlzoo.register("replay", "recent")
class RecentReplay(Buffered):
    """Replay that prefers newer trajectories.

    A rule alone needs no replay of its own. This shows where a replay can change its buffers in any other way.
    """

    def make_pool(self, *args) -> Pool:
        pool = super().make_pool(*args)
        for buffer in pool.buffers:
            buffer.sampling = Newer(pool.config, buffer.storage, pool.lens)
        return pool
