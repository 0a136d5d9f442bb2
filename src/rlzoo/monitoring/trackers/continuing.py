"""One run and one curve across resumes, in a service that can add points but never take one back."""

import hashlib
import json
import os
from abc import ABC, abstractmethod
from collections import deque
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rlzoo import schema
from rlzoo.errors import missing_extra
from rlzoo.monitoring.logger import Row
from rlzoo.monitoring.trackers.tracker import TIMEOUT_SECONDS, Tracker
from rlzoo.runs import log_files
from rlzoo.runs.layout import Files, Folders
from rlzoo.runs.writing import replacing

ROWS_AT_ONCE = 100

Name = Annotated[str, Field(min_length=1, max_length=128)]


@schema.settings
class ContinuingConfig:
    run_name: Name | None = None  # what the tracker calls the run; null for the name of its folder
    # How long the end of a launch waits for the tracker
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = TIMEOUT_SECONDS


@schema.settings
class Receipt:
    """What a service has been sent. It is kept in the run's folder, and so may be someone else's."""

    run_id: Annotated[str, Field(pattern=r"^[\w-]{1,128}$")]
    last_steps: dict[str, int]  # of each metric, picture and video


class Continuing(Tracker, ABC):
    """Sends each metric once for a step, in rising order, and first any rows of metrics.jsonl that were missed.

    So where a resumed run repeats steps that were sent but never saved, the service keeps the earlier values.
    """

    def __init__(self, config: ContinuingConfig) -> None:
        super().__init__(config)
        self.timeout_seconds = config.timeout_seconds
        self._unsent = deque[Row]()

    @abstractmethod
    def place(self) -> str:
        """Return text that differs between the stores or projects in which a run could be kept."""

    @abstractmethod
    def start(self, run_id: str | None, settings: dict[str, Any]) -> str:
        """Go on with the service's run of that id, or else make a new one. Return its id."""

    @abstractmethod
    def send_rows(self, rows: list[Row]) -> None: ...

    @abstractmethod
    def send_picture(self, name: str, picture: np.ndarray, step: int) -> None: ...

    @abstractmethod
    def send_video(self, path: Path, step: int) -> None: ...

    @abstractmethod
    def finish(self, summary: dict[str, Any] | None) -> None:
        """End the service's run, if `start` got as far as making one, and release the client."""

    def last_step_received(self) -> int | None:
        """Return how far the service's copy of a resumed run goes, if a kill can leave it short of the receipt."""
        return None

    def open(self, run_dir: Path, settings: dict[str, Any], step: int) -> None:
        self.folder = run_dir.absolute() / Folders.TRACKER
        self.folder.mkdir(exist_ok=True)
        is_a_sweeps_job = run_dir.name.isdigit()
        folder_name = f"{run_dir.parent.name}/{run_dir.name}" if is_a_sweeps_job else run_dir.name
        self.run_name = self.config.run_name or folder_name
        self._receipt_file = self.folder / f"sent-{digest(self.place())}.json"

        earlier = self._read_receipt()
        run_id = self.start(earlier.run_id if earlier else None, settings)
        is_same_run = earlier and earlier.run_id == run_id
        self._receipt = earlier if earlier and is_same_run else Receipt(run_id=run_id, last_steps={})
        if (received := self.last_step_received()) is not None:
            self._receipt.last_steps = {name: min(sent, received) for name, sent in self._receipt.last_steps.items()}
        self._write_receipt()

        rows = map(log_files.metrics_in, log_files.metrics_until(run_dir / Files.METRICS, step))
        self._unsent.extend(row for row in rows if isinstance(row.get("step"), int))
        self._send_unsent()

    def add_row(self, row: Row) -> None:
        self._unsent.append(row)
        self._send_unsent()

    def add_picture(self, name: str, picture: np.ndarray, step: int) -> None:
        if step > self._receipt.last_steps.get(f"picture {name}", -1):
            self.send_picture(name, picture, step)
            self._note_sent({f"picture {name}": step})

    def add_video(self, path: Path, step: int) -> None:
        if step > self._receipt.last_steps.get("video file", -1):
            self.send_video(path, step)
            self._note_sent({"video file": step})

    def close(self, summary: dict[str, Any] | None) -> None:
        try:
            self._send_unsent()
        finally:
            self.finish(summary)

    def _send_unsent(self) -> None:
        """If sending fails the rows stay, and go with the next one."""
        while self._unsent:
            rows = list(islice(self._unsent, ROWS_AT_ONCE))
            last_steps = dict(self._receipt.last_steps)
            new_rows = []
            for row in rows:
                step = int(row["step"])
                new = {
                    name: value
                    for name, value in row.items()
                    if name != "step" and isinstance(value, Real) and step > last_steps.get(name, -1)
                }
                last_steps |= dict.fromkeys(new, step)
                if new:
                    new_rows.append({"step": step} | new)
            if new_rows:
                self.send_rows(new_rows)
                self._note_sent(last_steps)
            for _ in rows:
                self._unsent.popleft()

    def _note_sent(self, last_steps: dict[str, int]) -> None:
        self._receipt.last_steps |= last_steps
        self._write_receipt()

    def _read_receipt(self) -> Receipt | None:
        """Return None if it is missing or damaged, so that a new run gets the whole curve."""
        with suppress(FileNotFoundError, ValueError, TypeError):
            return Receipt(**json.loads(self._receipt_file.read_bytes()))
        return None

    def _write_receipt(self) -> None:
        with replacing(self._receipt_file) as file:
            file.write(json.dumps(schema.plain(self._receipt)).encode())


def digest(text: str) -> str:
    """Return a short stand-in for `text` that can be part of a file's name."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def require(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise missing_extra(f"tracker={extra}", extra)
