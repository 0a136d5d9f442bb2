"""Random numbers that are drawn ahead, so that a pure function can be handed them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

SMALLEST_POOL = 16


class Draws:
    """For each environment, a queue of rows of uniform numbers from a generator of its own.

    Attributes:
        pool: [B, K, width]
        taken: [B] how many rows of the pool each environment has used.
    """

    def __init__(self, seeds: Iterable[Any], width: int) -> None:
        self.rngs = [np.random.default_rng(seed) for seed in seeds]
        self.pool = np.empty((len(self.rngs), SMALLEST_POOL, width))
        self._empty()

    def _empty(self) -> None:
        self.taken = np.full(len(self.rngs), self.pool.shape[1])

    def reserve(self, count: int) -> None:
        """See that every environment has `count` unused rows. What it is given does not depend on when that is done."""
        _, size, width = self.pool.shape
        if 2 * count > size:
            self.load(self.save())
            self.pool = np.empty((len(self.rngs), 2 * count, width))
            self._empty()
            size = 2 * count
        for index in (self.taken > size - count).nonzero()[0].tolist():
            left = size - self.taken[index]
            self.pool[index, :left] = self.pool[index, size - left :]
            self.rngs[index].random(out=self.pool[index, left:])
            self.taken[index] = 0

    def take(self, count: int) -> np.ndarray:
        """Return the next rows of every environment, [count, B, width]."""
        self.reserve(count)
        places = self.taken + np.arange(count)[:, None]
        self.taken = self.taken + count
        return self.pool[np.arange(len(self.rngs)), places]

    def save(self) -> np.ndarray:
        """Return each generator as it was after the last row that was used: two 128-bit numbers, as a row of bytes."""
        _, size, width = self.pool.shape
        rows = []
        for rng, taken in zip(self.rngs, self.taken.tolist(), strict=True):
            bits = np.random.PCG64(0)
            bits.state = rng.bit_generator.state  # type: ignore[assignment]
            words = bits.advance((taken - size) * width % 2**128).state["state"]
            rows.append(list(words["state"].to_bytes(16) + words["inc"].to_bytes(16)))
        return np.array(rows, np.uint8)

    def load(self, saved: np.ndarray) -> None:
        for rng, row in zip(self.rngs, saved, strict=True):
            words = {"state": int.from_bytes(row[:16].tobytes()), "inc": int.from_bytes(row[16:].tobytes())}
            rng.bit_generator.state = {**rng.bit_generator.state, "state": words}
        self._empty()
