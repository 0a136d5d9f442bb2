"""Settings for a whole process, and so only for those that rlzoo owns."""

import gc
import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rlzoo.runtime import system


def ignore_stop_signals() -> None:
    """For actors. Schedulers signal every process of a job, but the learner needs its actors until it has saved."""
    for number in system.STOP_SIGNALS:
        signal.signal(number, lambda *_: None)  # SIG_IGN would pass on to the environment's own children
    system.unblock_warnings()  # and so would what `warnings_blocked` left


@contextmanager
def importing() -> Iterator[None]:
    """Keep what is imported within this away from the garbage collector, which would walk it again at every exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def print_any_text() -> None:
    """Have `print` escape what the output's encoding lacks. On Windows, that of a file or a pipe is not UTF-8."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def tune() -> None:
    """Make garbage collection and allocation cheaper. Call it before importing torch, where that can be done."""
    # Importing torch would set off seven full collections, which find almost nothing and take most of a second.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    system.keep_freed_memory()
