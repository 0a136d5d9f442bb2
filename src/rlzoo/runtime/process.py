"""Settings for a whole process, and so only for those that rlzoo owns."""

import ctypes
import gc
import platform
import signal
from collections.abc import Iterator
from contextlib import contextmanager

WARNING_SIGNALS = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU)  # with which schedulers warn of a time limit
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, *WARNING_SIGNALS)  # on which a run saves and stops

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_TOP_PAD = -2
_M_MMAP_THRESHOLD = -3


def ignore_stop_signals() -> None:
    """For actors. Schedulers signal every process of a job, but the learner needs its actors until it has saved."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)  # SIG_IGN would pass on to the environment's own children
    signal.pthread_sigmask(signal.SIG_UNBLOCK, WARNING_SIGNALS)  # and so would what `warnings_blocked` left


@contextmanager
def warnings_blocked() -> Iterator[None]:
    """Processes that are started within this inherit the block, and so outlive a scheduler's warning."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, WARNING_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def importing() -> Iterator[None]:
    """Keep what is imported within this away from the garbage collector, which would walk it again at every exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def tune() -> None:
    """Make garbage collection and allocation cheaper. Call it before importing torch, where that can be done."""
    # Importing torch would set off seven full collections, which find almost nothing and take most of a second.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    # Stop glibc handing large tensors back to the kernel, which then faults them in again on every pass.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        mallopt(_M_TOP_PAD, 1 << 26)
        mallopt(_M_MMAP_THRESHOLD, 1 << 28)
