"""Writing checkpoints now, or while training goes on."""

import copy
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

State = dict[str, Any]


class Saver:
    """Makes one write at a time, so that at most one copy of the state is held."""

    def __init__(self, *, background: bool) -> None:
        self.background, self._thread = background, ThreadPoolExecutor(1, "rlzoo-saver")
        self._writing: Future[None] | None = None

    def save(self, write: Callable[[State], None], state: State) -> None:
        """`state` may change once this returns."""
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
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def close(self) -> None:
        self._thread.shutdown()
