"""Locks between processes, which end with their holder."""

import errno
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from rlzoo.runtime import system

# What Lustre, NFS and FUSE mounts answer when they have no `flock`. filelock's own fallback knows only the first.
NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
TAKEOVER_SECONDS = 0.2  # one attempt removes a dead holder's marker, and only the next takes the lock


def try_lock(path: Path) -> BaseFileLock | None:
    """Lock the file at `path`, or return None if it is locked already. Keep the result until its `release()`.

    The file is made if need be, and stays. A symbolic link in its place raises OSError.
    """
    try:
        return _acquired(FileLock(path, thread_local=False, preserve_lock_file=True), seconds=0)
    except OSError as error:
        if error.errno not in NO_FLOCK:
            raise
    return _acquired(SoftFileLock(marker_of(path), thread_local=False), seconds=TAKEOVER_SECONDS)


def release_and_remove(lock: BaseFileLock, path: Path) -> None:
    """Give up a lock from `try_lock(path)`, and remove its file without taking it from a later holder."""
    if system.CAN_REMOVE_OPEN_FILES:
        path.unlink(missing_ok=True)
        lock.release()
    else:
        lock.release()
        with suppress(PermissionError):  # a later holder has it open
            path.unlink(missing_ok=True)


def marker_of(path: Path) -> Path:
    """Return the file that names a lock's holder where there is no `flock`.

    If the holder is killed, only a process on the same machine can tell, and take the lock over.
    """
    return path.with_name(f"{path.name}.holder")


def _acquired(lock: BaseFileLock, seconds: float) -> BaseFileLock | None:
    try:
        lock.acquire(timeout=seconds)
    except Timeout:
        return None
    return lock
