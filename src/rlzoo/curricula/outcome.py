"""Which level each episode of an unroll was on, and how it went."""

import numpy as np

from rlzoo.levels import Levels
from rlzoo.unroll import Unroll


class Outcome:
    """The episodes that finished in an unroll, slot by slot and in order of time. Each array has an entry for each.

    An episode that the end of the unroll cut off is not among them. One that reached a step limit is.
    """

    def __init__(self, unroll: Unroll, levels: Levels) -> None:
        """`levels`, [B, K, ...], are those of each slot's episodes in turn, going round."""
        self.unroll, self.levels = unroll, levels
        rows = np.array([episode[:4] for episode in unroll.episodes]).reshape(-1, 4)
        last, slots, self.returns, lengths = rows[np.lexsort((rows[:, 0], rows[:, 1]))].T
        self.env_indices, self.ends = slots.astype(int), last.astype(int) + 1
        self.starts = self.ends - lengths.astype(int)  # negative for an episode that began in an earlier unroll
        self.counts = np.bincount(self.env_indices, minlength=unroll.width)  # [B]
        self.numbers = np.arange(len(slots)) - (self.counts.cumsum() - self.counts)[self.env_indices]  # within the slot
        self.entries = self.numbers % levels.shape[1]

    @property
    def mean(self) -> np.ndarray:
        """Each slot's mean return, or 0 where nothing finished."""
        return np.bincount(self.env_indices, self.returns, len(self.counts)) / self.counts.clip(min=1)

    @property
    def best(self) -> np.ndarray:
        """Each slot's greatest return, or 0 where nothing finished."""
        best = np.where(self.counts > 0, -np.inf, 0)
        np.maximum.at(best, self.env_indices, self.returns)
        return best

    @property
    def opening_best(self) -> np.ndarray:
        """Each slot's greatest return on its first level, or minus infinity."""
        best, opening = np.full(len(self.counts), -np.inf), self.entries == 0
        np.maximum.at(best, self.env_indices[opening], self.returns[opening])
        return best

    def later_draws(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the slot and entry of each level after the first that was reached, in order of time."""
        reached = (self.numbers + 1 < self.levels.shape[1]) & (self.ends < self.unroll.length)
        order = np.argsort(self.ends[reached], kind="stable")
        return self.env_indices[reached][order], self.numbers[reached][order] + 1

    def action_complexity(self) -> np.ndarray:
        """Return each episode's count of Lempel-Ziv phrases."""
        action = self.unroll.action.numpy()
        _, numbers = np.unique(action.reshape(-1, action.shape[2]), axis=0, return_inverse=True)
        symbols = numbers.reshape(action.shape[:2])
        spans = zip(self.env_indices, self.starts.clip(min=0), self.ends, strict=True)
        return np.array([phrases("".join(map(chr, symbols[start:end, slot]))) for slot, start, end in spans])


def phrases(text: str) -> int:
    """Count the pieces of `text`, each the shortest that cannot be copied from earlier (Lempel and Ziv, 1976)."""
    count = start = 0
    for end in range(1, len(text) + 1):
        if end == len(text) or text[start:end] not in text[: end - 1]:
            count, start = count + 1, end
    return count
