"""What insertion and sampling rules have in common."""

import numpy as np
import torch

from rlzoo.replay.config import BufferConfig
from rlzoo.replay.replay import Lens
from rlzoo.replay.storage import Storage


class Rule:
    """A rule is told of each change to its buffer's storage.

    It saves nothing: when a run resumes, it is told again of every trajectory, from the oldest to the newest. It should
    take its random numbers from torch's global generator, which checkpoints hold.
    """

    needs_features = False  # whether each trajectory is stored with its actor's features, as `extras["features"]`
    needs_priorities = False  # whether `storage.priorities` is worked out and kept up to date; otherwise all are 0

    def __init__(self, config: BufferConfig, storage: Storage, lens: Lens) -> None:
        self.config = config
        self.storage = storage
        self.lens = lens

    def stored(self, index: int) -> None:
        """Note that a new trajectory is at this index of the storage."""

    def prioritized(self, index: int) -> None:
        """Note that the trajectory at this index has a new priority, or its first."""


def distinct_indices(size: int, count: int) -> np.ndarray:
    """Draw `count` indices below `size` without replacement, in time that does not grow with `size`."""
    rng = np.random.default_rng(int(torch.randint(2**62, ())))
    return rng.choice(size, count, replace=False)
