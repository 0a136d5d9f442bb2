"""Writing a file whole or not at all, under a name that nothing else has."""

import atexit
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO, NamedTuple

from filelock import BaseFileLock

from rlzoo.errors import ConfigError
from rlzoo.runs.locks import release_and_remove, try_lock
from rlzoo.runtime import system


class _Claim(NamedTuple):
    lock: BaseFileLock
    thread: int


_claims: dict[Path, _Claim] = {}  # the names that `new_file` has given out, and that are yet to be written


def new_file(run: str | Path, output: str | Path | None, stem: str, *suffixes: str) -> Path:
    """Return `output` if it can be written without loss, or by default a numbered name in the run's folder.

    `output` must have one of the `suffixes`, and the numbered name has the first.
    Nobody else is given that name until `replacing` has been used on it, or this process has ended.
    """
    if output is None:
        run_dir = Path(run).expanduser()
        folder = run_dir if run_dir.is_dir() else Path()  # `run` may be a checkpoint's file
        numbered = (folder / f"{stem}_{number}{suffixes[0]}" for number in count(1))
        return next(path for path in numbered if _claim(path))
    path = Path(str(output)).expanduser()
    if path.suffix.lower() not in suffixes:
        raise ConfigError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    if os.path.lexists(path):
        raise ConfigError(f"Cannot write {path}: it already exists.")
    if not path.parent.is_dir():
        raise ConfigError(f"Cannot write {path}: its folder does not exist.")
    if (earlier := _claims.get(path.absolute())) and earlier.thread == threading.get_ident():
        _release(path)  # that attempt failed before it wrote anything
    if not _claim(path):
        raise ConfigError(f"Cannot write {path}: another command is writing it.")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes `path`'s place only once it is whole and on disk. No link is followed."""
    with _partial_file(path) as (_, file):
        yield file


@contextmanager
def replacing_by_name(path: Path) -> Iterator[Path]:
    """Do as `replacing` does, for a program that opens the file itself."""
    with _partial_file(path) as (partial, _):
        yield partial


@contextmanager
def _partial_file(path: Path) -> Iterator[tuple[Path, IO[bytes]]]:
    partial = _hidden(path, f"{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            yield partial, file
            file.flush()
            os.fsync(file.fileno())
        system.replace_file(partial, path)
    finally:
        _release(path)
        partial.unlink(missing_ok=True)


def _hidden(path: Path, ending: str) -> Path:
    return path.with_name(f".{path.name}.{ending}")


def _claim(path: Path) -> bool:
    """Reserve a name, and return whether it was free."""
    if os.path.lexists(path):
        return False
    try:
        lock = try_lock(_hidden(path, "lock").absolute())
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from error
    if lock is None:
        return False
    _claims[path.absolute()] = _Claim(lock, threading.get_ident())
    if os.path.lexists(path):  # its last holder has only just finished
        _release(path)
        return False
    return True


def _release(path: Path) -> None:
    if claim := _claims.pop(path.absolute(), None):
        release_and_remove(claim.lock, _hidden(path, "lock"))


@atexit.register
def _release_all() -> None:
    for path in list(_claims):
        _release(path)
