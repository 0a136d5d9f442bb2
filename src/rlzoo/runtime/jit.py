"""Compiling functions with Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return `numba.njit(**options)`, which keeps its machine code on disk wherever Numba finds a writable folder."""

    def decorate(function: Callable[..., Any]) -> Any:
        # Numba refuses to cache in a read-only install without a writable home. Each process then compiles afresh.
        with suppress(RuntimeError):
            return numba.njit(cache=True, **options)(function)
        return numba.njit(**options)(function)

    return decorate
