"""Which level each episode of an unroll was on, and how it went."""

import numpy as np

from rlzoo.levels import Levels
from rlzoo.unroll import Unroll


class Outcome:
    """The E episodes that finished in an unroll, ordered by environment and then by time.

    An episode that the end of the unroll cut off is not among them. One that reached a step limit is.

    Attributes:
        levels: [B, K, ...] the levels of each environment's episodes; after the last comes the first again.
        env_indices: [E] the environment that played each episode.
        returns: [E] its raw return.
        starts: [E] its first step, which is negative if it began in an earlier unroll.
        ends: [E] the step after its last.
        numbers: [E] how many episodes its environment had finished before it, in this unroll.
        entries: [E] which of its environment's K levels it was on.
        counts: [B] how many episodes each environment finished.
    """

    def __init__(self, unroll: Unroll, levels: Levels) -> None:
        self.unroll = unroll
        self.levels = levels
        rows = np.array([episode[:4] for episode in unroll.episodes]).reshape(-1, 4)
        last_steps, env_indices, returns, lengths = rows[np.lexsort((rows[:, 0], rows[:, 1]))].T
        self.env_indices = env_indices.astype(int)
        self.returns = returns
        self.ends = last_steps.astype(int) + 1
        self.starts = self.ends - lengths.astype(int)
        self.counts = np.bincount(self.env_indices, minlength=unroll.width)
        first_episodes = self.counts.cumsum() - self.counts
        self.numbers = np.arange(len(rows)) - first_episodes[self.env_indices]
        self.entries = self.numbers % levels.shape[1]

    @property
    def mean(self) -> np.ndarray:
        """Each environment's mean return, or 0 where nothing finished."""
        return np.bincount(self.env_indices, self.returns, len(self.counts)) / self.counts.clip(min=1)

    @property
    def best(self) -> np.ndarray:
        """Each environment's greatest return, or 0 where nothing finished."""
        best = np.where(self.counts > 0, -np.inf, 0)
        np.maximum.at(best, self.env_indices, self.returns)
        return best

    @property
    def best_on_first_level(self) -> np.ndarray:
        """Each environment's greatest return on its first level, or minus infinity."""
        best = np.full(len(self.counts), -np.inf)
        on_first_level = self.entries == 0
        np.maximum.at(best, self.env_indices[on_first_level], self.returns[on_first_level])
        return best

    def later_draws(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the environment index and entry of each level after the first that was reached, in order of time."""
        reached = (self.numbers + 1 < self.levels.shape[1]) & (self.ends < self.unroll.length)
        order = np.argsort(self.ends[reached], kind="stable")
        return self.env_indices[reached][order], self.numbers[reached][order] + 1

    def action_complexity(self) -> np.ndarray:
        """Return each episode's count of Lempel-Ziv phrases."""
        action = self.unroll.action.numpy()
        _, numbers = np.unique(action.reshape(-1, action.shape[2]), axis=0, return_inverse=True)
        symbols = numbers.reshape(action.shape[:2])
        spans = zip(self.env_indices, self.starts.clip(min=0), self.ends, strict=True)
        return np.array([phrases("".join(map(chr, symbols[start:end, index]))) for index, start, end in spans])


def phrases(text: str) -> int:
    """Count the pieces of `text`, each the shortest that cannot be copied from earlier (Lempel and Ziv, 1976)."""
    count = start = 0
    for end in range(1, len(text) + 1):
        if end == len(text) or text[start:end] not in text[: end - 1]:
            count = count + 1
            start = end
    return count
