"""Nearest neighbours in a history that only grows."""

from typing import Any

import numpy as np

UNINDEXED = 1024  # the newest points, up to so many, are searched by brute force


class History:
    """Points with a value each, indexed in blocks that double in size (Bentley and Saxe, 1980).

    A point is indexed anew, and a query made, only a logarithmic number of times.
    """

    def __init__(self, dimensions: int) -> None:
        self._rows = np.empty((UNINDEXED, dimensions + 1))
        self.size = 0
        self._blocks: dict[tuple[int, int], Any] = {}  # the index of each, by its first row and its end

    @property
    def rows(self) -> np.ndarray:
        """Each point, with its value as a last column."""
        return self._rows[: self.size]

    def extend(self, rows: np.ndarray) -> None:
        size = self.size + len(rows)
        if size > len(self._rows):
            self._rows = np.concatenate([self.rows, np.empty((size, rows.shape[1]))])
        self._rows[self.size : size] = rows
        self.size = size

    def add(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Add points in order, and return for each the value of the nearest earlier one, or NaN for the very first."""
        from scipy.spatial.distance import cdist

        new_rows = self.size + np.arange(len(points))
        indexed = self.size // UNINDEXED * UNINDEXED
        distance = np.full(len(points), np.inf)
        nearest = np.zeros(len(points), int)
        for (start, _), block in self._index(indexed).items():
            gaps, rows = block.kneighbors(points, 1)
            nearest = np.where(gaps[:, 0] < distance, start + rows[:, 0], nearest)
            distance = np.minimum(gaps[:, 0], distance)

        self.extend(np.column_stack([points, values]))
        gaps = cdist(points, self.rows[indexed:, :-1])
        is_not_earlier = np.arange(indexed, self.size) >= new_rows[:, None]
        gaps[is_not_earlier] = np.inf
        nearest = np.where(gaps.min(1) < distance, indexed + gaps.argmin(1), nearest)
        return np.where(new_rows > 0, self.rows[nearest, -1], np.nan)

    def _index(self, count: int) -> dict[tuple[int, int], Any]:
        """Cover the first `count` points with a block for each bit of that number."""
        from sklearn.neighbors import NearestNeighbors  # a k-d tree in few dimensions, matrix products in many

        blocks = {}
        end = count
        while end:
            start = end & (end - 1)  # without its lowest bit
            blocks[start, end] = self._blocks.get((start, end)) or NearestNeighbors().fit(self.rows[start:end, :-1])
            end = start
        self._blocks = blocks
        return blocks
