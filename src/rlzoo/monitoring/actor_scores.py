"""A line in the log about each actor."""

import logging
from collections.abc import Sequence

import numpy as np

from rlzoo.unroll import UnrollStats

log = logging.getLogger(__name__)


class ActorScores:
    def __init__(self, env_indices: Sequence[range], num_envs: int) -> None:
        """`env_indices` has the environments of each actor."""
        self.env_indices = env_indices
        self.totals = np.zeros((num_envs, 3))  # each environment's episodes, their steps and their score

    def add(self, stats: UnrollStats, _start: int) -> None:
        for episode in stats.episodes:
            self.totals[episode.env_index] += (1, episode.length, episode.score)

    def report(self) -> None:
        """Log the episodes that each actor has finished since the last report."""
        for actor, indices in enumerate(self.env_indices):
            episodes, steps, score = self.totals[indices].sum(0)
            mean = f", mean return {score / episodes:.6g}" if episodes else ""
            log.info("Actor %d: %d episodes of %d steps in all%s", actor, episodes, steps, mean)
        self.totals[:] = 0
