"""An environment's latest steps, held until their episode ends."""

import pickle
from collections import deque
from typing import Any, NamedTuple

import lz4.block
import numpy as np

Steps = dict[str, Any]  # arrays and lists with a row for each step


class Chunk(NamedTuple):
    """One trajectory of an unroll, compressed."""

    length: int
    data: bytes

    @staticmethod
    def compress(steps: Steps) -> "Chunk":
        return Chunk(len(steps["action"]), lz4.block.compress(pickle.dumps(steps)))

    def decompress(self) -> Steps:
        return pickle.loads(lz4.block.decompress(self.data))  # made by `compress`, in this process


class Backlog:
    """Unbroken steps. The oldest go once there are too many or they take too much room, but never the newest chunk."""

    def __init__(self, max_steps: int, max_bytes: float) -> None:
        self.max_steps = max_steps
        self.max_bytes = max_bytes
        self.chunks: deque[Chunk] = deque()
        self._steps = 0
        self._bytes = 0
        self._next_clock = 0

    def add(self, chunk: Chunk, clock: int) -> None:
        """Append a chunk that began when its actor had taken `clock` steps."""
        if clock != self._next_clock:  # the steps between were discarded, or another player's
            self.keep_newest(0)
        self.chunks.append(chunk)
        self._steps += chunk.length
        self._bytes += len(chunk.data)
        self._next_clock = clock + chunk.length
        while len(self.chunks) > 1 and self._holds_too_much():
            self.keep_newest(len(self.chunks) - 1)

    def keep_newest(self, count: int) -> None:
        while len(self.chunks) > count:
            chunk = self.chunks.popleft()
            self._steps -= chunk.length
            self._bytes -= len(chunk.data)

    def _holds_too_much(self) -> bool:
        # An episode may end at the start of the newest chunk, so that one's steps do not count.
        without_oldest = self._steps - self.chunks[0].length - self.chunks[-1].length
        return self._bytes > self.max_bytes or without_oldest >= self.max_steps


def last_steps(chunks: list[Chunk], t: int, count: int) -> Steps:
    """Return up to `count` steps, which end with step `t` of the last chunk."""
    parts: list[Steps] = []  # newest first
    for chunk in reversed(chunks):
        stop = chunk.length if parts else t + 1
        start = max(0, stop - count)
        parts.append({name: rows[start:stop] for name, rows in chunk.decompress().items()})
        count -= stop - start
        if count == 0:
            break
    return {name: _joined([part[name] for part in reversed(parts)]) for name in parts[0]}


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return [row for part in parts for row in part]
