"""Settings for a whole process, and so only for those that rlzoo owns."""

import ctypes
import gc
import platform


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
