"""Leaving one part of a function out of its captured form, so that what follows that part can still be compiled.

The function is run twice. The first pass stops where it reaches the part, which its caller then computes. The second
is given the result, so whatever only led up to the part is dead code, which the compiler drops.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from torch import Tensor


class Reached(Exception):
    """Ends a first pass. Nothing has gone wrong."""

    def __init__(self, compute: Callable[[], Tensor]) -> None:
        self.compute = compute


class _State(threading.local):
    at_the_part: Callable[[Callable[[], Tensor]], Tensor] | None = None


_state = _State()


def through(compute: Callable[[], Tensor]) -> Tensor:
    """Mark `compute` as such a part, and return its result. Only a pass's first is left out."""
    handler, _state.at_the_part = _state.at_the_part, None
    return handler(compute) if handler else compute()


def stopping() -> AbstractContextManager[None]:
    """Return the context of a first pass."""

    def stop(compute: Callable[[], Tensor]) -> Tensor:
        raise Reached(compute)

    return _handling(stop)


def giving(result: Tensor) -> AbstractContextManager[None]:
    """Return the context of a second pass."""
    return _handling(lambda _: result)


@contextmanager
def _handling(handler: Callable[[Callable[[], Tensor]], Tensor]) -> Iterator[None]:
    _state.at_the_part = handler
    try:
        yield
    finally:
        _state.at_the_part = None
