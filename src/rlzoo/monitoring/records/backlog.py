"""An environment's latest steps, held until their episode ends."""

import pickle
from collections import deque
from typing import Any, NamedTuple

import lz4.block
import numpy as np

Steps = dict[str, Any]  # arrays and lists with a row for each step


class Piece(NamedTuple):
    """One column of an unroll, compressed."""

    length: int
    data: bytes

    @staticmethod
    def of(steps: Steps) -> "Piece":
        return Piece(len(steps["action"]), lz4.block.compress(pickle.dumps(steps)))

    def opened(self) -> Steps:
        return pickle.loads(lz4.block.decompress(self.data))  # made by `of`, in this process


class Backlog:
    """Unbroken steps. The oldest go once there are too many or they take too much room, but never the newest piece."""

    def __init__(self, max_steps: int, max_bytes: float) -> None:
        self.max_steps, self.max_bytes = max_steps, max_bytes
        self.pieces: deque[Piece] = deque()
        self.steps = self.bytes = self._next_clock = 0

    def add(self, piece: Piece, clock: int) -> None:
        """Append a piece that began when its actor had taken `clock` steps."""
        if clock != self._next_clock:  # the steps between were discarded, or another player's
            self.keep_newest(0)
        self.pieces.append(piece)
        self.steps, self.bytes = self.steps + piece.length, self.bytes + len(piece.data)
        self._next_clock = clock + piece.length
        while len(self.pieces) > 1 and (
            self.bytes > self.max_bytes or self.steps - self.pieces[0].length >= self.max_steps + piece.length
        ):
            self.keep_newest(len(self.pieces) - 1)

    def keep_newest(self, count: int) -> None:
        while len(self.pieces) > count:
            piece = self.pieces.popleft()
            self.steps, self.bytes = self.steps - piece.length, self.bytes - len(piece.data)


def last_steps(pieces: list[Piece], t: int, count: int) -> Steps:
    """Return up to `count` steps, which end with step `t` of the last piece."""
    parts: list[Steps] = []
    for piece in reversed(pieces):
        stop = piece.length if parts else t + 1
        start = max(0, stop - count)
        parts.append({name: rows[start:stop] for name, rows in piece.opened().items()})
        if not (count := count - (stop - start)):
            break
    return {name: _joined([part[name] for part in reversed(parts)]) for name in parts[0]}


def _joined(parts: list[Any]) -> Any:
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else [row for part in parts for row in part]
