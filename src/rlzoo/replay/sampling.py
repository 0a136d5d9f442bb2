"""Which trajectories a buffer replays."""

import operator
from itertools import pairwise

import numpy as np
import torch

from rlzoo.registry import register
from rlzoo.replay.config import BufferConfig
from rlzoo.replay.distances import distance, drift, projected
from rlzoo.replay.replay import Lens
from rlzoo.replay.rule import Rule, distinct_indices
from rlzoo.replay.storage import Storage
from rlzoo.replay.tree import Tree, find
from rlzoo.unroll import Unroll

PRIORITY_OFFSET = 1e-6  # so that a trajectory with no priority can still be drawn


@register("sampling", "uniform")
class Uniform(Rule):
    """Draws every trajectory alike, with replacement. It is the base of every sampling rule."""

    ranks_candidates = False  # whether it picks among distinct candidates, so that the buffer must hold a whole draw

    def candidates(self, count: int, draw: int) -> np.ndarray:
        """Return `count` indices of the storage, or more. `draw` counts the buffer's draws, from 1."""
        return torch.randint(len(self.storage), (count,)).numpy()

    def select(self, candidates: Unroll, uses: np.ndarray, count: int) -> np.ndarray:
        """Return the positions of the `count` candidates to replay, if there are more. `uses` is each one's count."""
        return np.arange(count)


@register("sampling", "proportional")
class Proportional(Uniform):
    """Draws in proportion to a power of the priority, with replacement, and with no importance weights."""

    needs_priorities = True

    def __init__(self, config: BufferConfig, storage: Storage, lens: Lens) -> None:
        super().__init__(config, storage, lens)
        self.sums = Tree[float](storage.capacity, operator.add, 0.0)

    def prioritized(self, index: int) -> None:
        priority = max(float(self.storage.priorities[index]), 0.0)
        self.sums[index] = (priority + PRIORITY_OFFSET) ** self.config.alpha

    def candidates(self, count: int, draw: int) -> np.ndarray:
        fractions = torch.rand(count, dtype=torch.float64).tolist()
        return np.array([find(self.sums, fraction) for fraction in fractions])


@register("sampling", "elite")
class Elite(Uniform):
    """Ranks candidates by how little their features have drifted since they were played."""

    needs_features = True
    ranks_candidates = True

    def candidates(self, count: int, draw: int) -> np.ndarray:
        oversampling = self.config.oversampling
        if self.config.anneal_draws:
            oversampling = max(1, oversampling - draw * (oversampling - 1) / self.config.anneal_draws)
        stored = len(self.storage)
        if oversampling == 1 or stored < count:
            return super().candidates(count, draw)
        return distinct_indices(stored, min(int(oversampling * count), stored))

    def distances(self, candidates: Unroll) -> torch.Tensor:
        return drift(self.config, self.lens, candidates)

    def select(self, candidates: Unroll, uses: np.ndarray, count: int) -> np.ndarray:
        return by_strategy(self.config.strategy, self.distances(candidates).numpy(), uses, count)


@register("sampling", "attentive")
class Attentive(Elite):
    """Ranks candidates by their likeness to the last state that an actor acted in (Sun et al., 2020)."""

    needs_features = False  # it computes both sides with the present network

    def stored(self, index: int) -> None:
        self.newest = index

    def distances(self, candidates: Unroll) -> torch.Tensor:
        newest = self.storage.decode([self.storage.blocks[self.newest]])
        features = projected(self.config, self.lens.features(Unroll.join([candidates, newest])))
        of_candidates = features[:, :-1]
        of_last_state = features[-1, -1]
        return distance(self.config, of_candidates, of_last_state.expand_as(of_candidates))


def by_strategy(strategy: str, distances: np.ndarray, uses: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of `count` candidates: the best of all, or the best of each of `count` groups by rank."""
    nearest_first = distances.argsort(kind="stable")
    # Ties go to the nearest, so with equal costs only the distance decides.
    costs = uses[nearest_first] if strategy.startswith("least_used") else np.zeros(len(distances))
    if not strategy.endswith("groups"):
        return nearest_first[costs.argsort(kind="stable")[:count]]
    edges = np.arange(count + 1) * len(distances) // count
    return nearest_first[[start + costs[start:end].argmin() for start, end in pairwise(edges)]]
