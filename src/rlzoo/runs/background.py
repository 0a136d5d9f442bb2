"""Writing checkpoints now, or in a thread while training goes on."""

import copy
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

State = dict[str, Any]


class WriteQueue:
    """Makes one write at a time, so that at most one copy of the state is held."""

    def __init__(self, *, background: bool) -> None:
        self.background = background
        self._thread = ThreadPoolExecutor(1, "rlzoo-saver")
        self._writing: Future[None] | None = None

    def submit(self, write: Callable[[State], None], state: State) -> None:
        """Have `write(state)` called. The caller may change `state` once this returns."""
        self.wait()
        if self.background:
            self._writing = self._thread.submit(write, copy.deepcopy(state))
        else:
            write(state)

    def check(self) -> None:
        """Raise the error of a write that has failed in the background."""
        if self._writing and self._writing.done():
            self.wait()

    def wait(self) -> None:
        """Wait for the write in progress, and raise its error if it has one."""
        if writing := self._writing:
            self._writing = None
            writing.result()

    def close(self) -> None:
        self._thread.shutdown()
