"""Keeping a tracker's failures and delays away from training."""

import logging
import threading
import time
from copy import deepcopy
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from rlzoo.monitoring.trackers.redaction import redacted, redacted_text
from rlzoo.monitoring.trackers.tracker import TIMEOUT_SECONDS, Tracker

log = logging.getLogger(__name__)

MOST_WAITING = 10_000  # calls. Later ones are dropped, so that a tracker which hangs cannot fill the memory.


class Guarded:
    """Passes calls to a tracker in order, on another thread. No method raises, and only `close` waits.

    A tracker that fails to open is only closed. After any other failure it is still called, as it may recover.
    """

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        self.timeout_seconds: float = getattr(tracker, "timeout_seconds", TIMEOUT_SECONDS)
        self._calls = SimpleQueue[tuple[str, tuple[Any, ...]]]()
        self._thread: threading.Thread | None = None
        self._call_began: float | None = None  # None between calls
        self._is_dropping = False
        self._warned = threading.Lock()  # taken for good by whichever thread warns first

    def open(self, run_dir: Path, settings: dict[str, Any], step: int) -> None:
        if type(self.tracker) is Tracker:
            return  # tracker=none needs no thread
        # An executor would not do: Python waits for its threads on exit, even for one that hangs.
        self._thread = threading.Thread(target=self._work, name="rlzoo-tracker", daemon=True)
        self._thread.start()
        self._submit("open", run_dir, redacted(settings), step)

    def add_row(self, row: dict[str, float]) -> None:
        self._submit("add_row", row)

    def add_picture(self, name: str, picture: np.ndarray, step: int) -> None:
        self._submit("add_picture", name, picture, step)

    def add_video(self, path: Path, step: int) -> None:
        self._submit("add_video", path, step)

    def close(self, summary: dict[str, Any] | None) -> None:
        """Wait at most `timeout_seconds` for the tracker to catch up and close."""
        thread, self._thread = self._thread, None
        if not thread:
            return
        self._calls.put(("close", (deepcopy(summary),)))
        try:
            thread.join(0 if self._is_stuck() else self.timeout_seconds)
        finally:
            self._is_dropping = True  # the run's folder is about to be released
        if thread.is_alive():
            self._warn(f"did not finish within {self.timeout_seconds:g} seconds")

    def _submit(self, method: str, *arguments: Any) -> None:
        if not self._thread or self._is_dropping:
            return
        if self._is_stuck():
            self._warn(f"has not answered for {self.timeout_seconds:g} seconds")
        if self._calls.qsize() >= MOST_WAITING:
            self._warn("cannot keep up")
        else:
            self._calls.put((method, deepcopy(arguments)))

    def _is_stuck(self) -> bool:
        began = self._call_began
        return began is not None and time.monotonic() - began > self.timeout_seconds

    def _work(self) -> None:
        method = None
        while method != "close":
            method, arguments = self._calls.get()
            if self._is_dropping and method != "close":
                continue
            self._call_began = time.monotonic()
            try:
                getattr(self.tracker, method)(*arguments)
            except BaseException as error:  # a client may even call sys.exit
                self._warn(f"failed in {method}", f" {type(error).__name__}: {redacted_text(str(error))}")
                if method == "open":
                    self._is_dropping = True
            self._call_began = None

    def _warn(self, trouble: str, cause: str = "") -> None:
        if self._warned.acquire(blocking=False):
            log.warning(
                "The tracker %s %s, so it may lack some of this run. "
                "Training is not affected, and the run's folder has every metric.%s",
                type(self.tracker).__name__,
                trouble,
                cause,
            )
