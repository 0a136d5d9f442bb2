"""Where a run's messages go: to its run.log, and to the console."""

import errno
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from rlzoo.runs.layout import Files
from rlzoo.runtime import system


class ForgivingOutput:
    """An output whose failure, such as a closed terminal or pipe, costs the run nothing."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        try:
            self.stream.write(system.printable(text, self.stream))
            self.stream.flush()
        except OSError as error:
            if error.errno in (errno.EIO, errno.EPIPE):
                # It is gone for good. Any later print would fail too, as would Python's own flush on exit.
                with Path(os.devnull).open("wb") as nowhere:
                    os.dup2(nowhere.fileno(), self.stream.fileno())
        return len(text)

    def flush(self) -> None:
        """`write` has done it."""


class _PrintHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if sys.stdout:  # the current one, which a live panel replaces
            ForgivingOutput(sys.stdout).write(self.format(record) + "\n")


class _FileHandler(logging.FileHandler):
    """On a full disk it drops messages, which are worth less than the checkpoint and the error that follow."""

    def handleError(self, record: logging.LogRecord) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)

    def close(self) -> None:
        with suppress(OSError):
            super().close()


@contextmanager
def logging_to(run_dir: Path, *, console: bool) -> Iterator[None]:
    """Send rlzoo's messages, and everybody's warnings, to run.log and perhaps the console."""
    file = _FileHandler(run_dir / Files.LOG, encoding="utf-8", errors="backslashreplace")
    file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    screen = _PrintHandler(logging.INFO if console else logging.WARNING)
    # An error of rlzoo's own is about to be raised, so the console need not show it twice.
    screen.addFilter(lambda record: not (record.exc_info and record.name.startswith("rlzoo")))
    root = logging.getLogger()
    own = logging.getLogger("rlzoo")
    with ExitStack() as stack:
        stack.callback(own.setLevel, own.level)
        own.setLevel(logging.INFO)
        for handler in (file, screen):
            root.addHandler(handler)
            stack.callback(handler.close)
            stack.callback(root.removeHandler, handler)
        yield
