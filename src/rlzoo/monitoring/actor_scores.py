"""A line in the log about each actor."""

import logging
from collections.abc import Sequence

import numpy as np

from rlzoo.unroll import UnrollStats

log = logging.getLogger(__name__)


class ActorScores:
    def __init__(self, shares: Sequence[range], num_envs: int) -> None:
        self.shares, self.totals = shares, np.zeros((num_envs, 3))

    def add(self, tally: UnrollStats, _start: int) -> None:
        for episode in tally.episodes:
            self.totals[episode.env_index] += (1, episode.length, episode.score)

    def report(self) -> None:
        """Log the episodes that each actor has finished since the last report."""
        for number, slots in enumerate(self.shares):
            count, steps, score = self.totals[slots].sum(0)
            mean = f", mean return {score / count:.6g}" if count else ""
            log.info("Actor %d: %d episodes of %d steps in all%s", number, count, steps, mean)
        self.totals[:] = 0
