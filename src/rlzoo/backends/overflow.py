"""Actors that never wait for the learner, at the price of unrolls that it has no time for."""

import random
import threading
from collections import deque
from collections.abc import Callable
from typing import Literal

from rlzoo.unroll import Unroll, UnrollStats

Overflow = Literal["block", "keep_latest", "keep_oldest", "alternating"]


class OverflowQueue:
    """A thread that takes unrolls as they come, and discards one whenever more than `size` are waiting."""

    def __init__(self, produce: Callable[[], Unroll], waiting: deque[Unroll], size: int, overflow: Overflow, seed: int):
        self.produce = produce
        self.waiting = waiting
        self.size = size
        self.overflow = overflow
        self.dropped: list[UnrollStats] = []
        self._rng = random.Random(seed)
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._error: Exception | None = None

    def take(self) -> tuple[Unroll, list[UnrollStats]]:
        """Return the oldest unroll that is waiting, and what has been discarded since the last call."""
        if not self._thread:
            self._thread = threading.Thread(target=self._run, name="rlzoo-overflow", daemon=True)
            self._thread.start()
        with self._changed:
            self._changed.wait_for(lambda: self.waiting or self._error)
            if self._error:
                raise self._error
            dropped = self.dropped
            self.dropped = []
            return self.waiting.popleft(), dropped

    def pause(self) -> None:
        """Return once the thread has ended. The next `take` starts another."""
        thread = self._thread
        self._thread = None  # which tells it to end
        if thread:
            thread.join()

    def offer(self, unroll: Unroll) -> None:
        with self._changed:
            self.waiting.append(unroll)
            while len(self.waiting) > self.size:
                lost = self.waiting.popleft() if self._keeps_latest() else self.waiting.pop()
                self.dropped.append(lost.stats)
            self._changed.notify()

    def _keeps_latest(self) -> bool:
        if self.overflow == "alternating":
            return self._rng.random() < 0.5
        return self.overflow == "keep_latest"

    def _run(self) -> None:
        try:
            while self._thread is threading.current_thread():
                self.offer(self.produce())
        except Exception as error:
            with self._changed:
                self._error = error
                self._changed.notify()
