"""What differs between Linux, macOS and Windows. Other modules ask here, and name no call that a system may lack.

It imports nothing slow, since an actor process sets up its signals through it before it imports torch.
"""

import ctypes
import faulthandler
import os
import platform
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, TextIO

WINDOWS = platform.system() == "Windows"


# Signals


def _existing_signals(*names: str) -> tuple[signal.Signals, ...]:
    return tuple(getattr(signal, name) for name in names if hasattr(signal, name))


# With these, schedulers warn of a time limit.
WARNING_SIGNALS = _existing_signals("SIGUSR1", "SIGUSR2", "SIGXCPU")
# On these, a run saves and stops. SIGBREAK is Windows' Ctrl-Break.
STOP_SIGNALS = (*_existing_signals("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"), *WARNING_SIGNALS)
HANG_UP: signal.Signals = getattr(signal, "SIGHUP", signal.SIGTERM)


@contextmanager
def warnings_blocked() -> Iterator[None]:
    """Processes that are started within this inherit the block, and so outlive a scheduler's warning."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, WARNING_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def unblock_warnings() -> None:
    if WARNING_SIGNALS:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, WARNING_SIGNALS)


# Actor processes. Windows has none of these calls.

HAS_ACTOR_PROCESSES = not WINDOWS
_SOCKET_BUFFER_BYTES = 1 << 18


def start_process_group(
    command: list[str], *, stdin: IO[bytes], descriptors: Sequence[int], environ: dict[str, str]
) -> subprocess.Popen[bytes]:
    """Start a process that inherits `descriptors`. It leads a group of its own, out of reach of Ctrl-C."""
    return subprocess.Popen(command, stdin=stdin, pass_fds=descriptors, env=environ, start_new_session=True)


def kill_process_group(leader: int) -> None:
    """Kill a process from `start_process_group`, and whatever it has started."""
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second if only zombies are left
        os.killpg(leader, signal.SIGKILL)


def dump_stack_on_request() -> None:
    faulthandler.register(signal.SIGQUIT)


def request_stack(process: subprocess.Popen[bytes]) -> None:
    process.send_signal(signal.SIGQUIT)


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """Return connected sockets with room for many short messages. macOS's default is 8 kB, and Linux's 200."""
    pair = socket.socketpair()
    for end in pair:
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER_BYTES)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SOCKET_BUFFER_BYTES)
    return pair


def anonymous_file(size: int) -> int:
    """Return the descriptor of a file that has no name, for processes to map."""
    if hasattr(os, "memfd_create"):  # unlike /dev/shm, it is not held to 64 MB in a container
        descriptor = os.memfd_create("rlzoo")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, size)
    return descriptor


# Cores and memory

# Only Linux binds a thread to cores. Elsewhere a job keeps to its part by starting no more threads and actors than fit.
_unbound_cores: ContextVar[list[int] | None] = ContextVar("cores", default=None)

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_TOP_PAD = -2
_M_MMAP_THRESHOLD = -3


def allowed_cores() -> list[int]:
    """Return the numbers of the cores that this thread may use."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return _unbound_cores.get() or list(range(os.cpu_count() or 1))


def keep_to_cores(cores: list[int]) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)
    else:
        _unbound_cores.set(cores)


def keep_freed_memory() -> None:
    """Stop glibc handing large tensors back to the kernel, which then faults them in again on every pass."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        mallopt(_M_TOP_PAD, 1 << 26)
        mallopt(_M_MMAP_THRESHOLD, 1 << 28)


# Files and streams

CAN_REMOVE_OPEN_FILES = not WINDOWS  # where a file that is open or mapped cannot be replaced either
READER_SECONDS = 10.0  # how long to wait for another program to close a file
_JUNCTION_TAG = 0xA0000003  # IO_REPARSE_TAG_MOUNT_POINT, which `stat` has only on Windows


def replace_file(source: Path, target: Path) -> None:
    _once_closed(lambda: source.replace(target))


def remove_file(path: Path) -> None:
    """Remove a file, if it is there."""
    _once_closed(lambda: path.unlink(missing_ok=True))


def _once_closed(change: Callable[[], object]) -> None:
    """Make a change that a reader of the file, such as a virus scanner, can prevent for a moment."""
    deadline = time.monotonic() + READER_SECONDS
    while not CAN_REMOVE_OPEN_FILES and time.monotonic() < deadline:
        with suppress(PermissionError):
            change()
            return
        time.sleep(0.05)
    change()


def printable(text: str, stream: TextIO) -> str:
    """Escape the characters that a stream cannot take. On Windows, output to a file or a pipe is not UTF-8."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    try:
        text.encode(encoding, getattr(stream, "errors", None) or "strict")
    except UnicodeEncodeError:
        return text.encode(encoding, "backslashreplace").decode(encoding)
    return text


def is_link(path: Path) -> bool:
    """Return whether a path is a symbolic link or one of Windows' junctions, which `is_symlink` misses."""
    if path.is_symlink():
        return True
    return os.path.lexists(path) and getattr(path.lstat(), "st_reparse_tag", None) == _JUNCTION_TAG
