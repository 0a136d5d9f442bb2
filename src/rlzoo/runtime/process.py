"""Settings for a whole process, and so only for those that rlzoo owns."""

import ctypes
import gc
import platform
import signal

# Those on which a run saves and stops. Schedulers warn of a time limit with the last three.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU)


def ignore_stop_signals() -> None:
    """For actors. Schedulers signal every process of a job, but the learner needs its actors until it has saved."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)  # SIG_IGN would pass on to the environment's own children


def tune() -> None:
    """Call it before importing torch, where that can be done."""
    # Importing torch would set off seven full collections, which find almost nothing and take most of a second.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    # Stop glibc handing large tensors back to the kernel, which then faults them in again on every pass.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # from malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 1 << 30)
        mallopt(top_pad, 1 << 26)
        mallopt(mmap_threshold, 1 << 28)
