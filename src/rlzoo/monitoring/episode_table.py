"""episodes.csv: a row for each episode, and a column for each key of their infos."""

import csv
import io
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rlzoo.runs import log_files
from rlzoo.runs.cells import inert


class EpisodeTable:
    """Rows wait in memory until `flush`. A key gets its column when the first episode has it.

    Args:
        waiting: the rows that a full disk had refused, for a run that resumes.
    """

    def __init__(self, path: Path, waiting: Iterable[str] = ()) -> None:
        self._file = log_files.LogFile(path, waiting)
        self._header = list(log_files.EPISODE_COLUMNS)  # with any columns that the user has added
        self._file_lacks_columns = False

    @property
    def waiting(self) -> list[str]:
        return self._file.waiting

    def open(self, step: int, info_keys: Iterable[str]) -> None:
        """Drop the rows from after `step`, and give each of these keys a column."""
        columns = [f"info.{key}" for key in dict.fromkeys(info_keys)]
        self._header, *rows = log_files.episodes_until(self._file.path, step, columns)
        # An earlier launch from the same checkpoint may already have written the rows that it holds.
        end_steps = {row[0] for row in rows}
        self._file.waiting = [line for line in self.waiting if line.split(",")[0] not in end_steps]
        self._rewrite(rows)

    def add(self, step: int, score: float, length: int, info: Mapping[str, Any]) -> None:
        if not info:  # numbers need no quoting, and the CSV writer takes longer than a short episode's other logging
            empty_cells = "," * (len(self._header) - len(log_files.EPISODE_COLUMNS))
            self._file.write(f"{step},{score!s},{length}{empty_cells}\n")
            return
        cells = {f"info.{key}": inert(value) for key, value in info.items()}
        if new_columns := [name for name in cells if name not in self._header]:
            self._header += new_columns
            self._file_lacks_columns = True
        further = (cells.get(name) for name in self._header[len(log_files.EPISODE_COLUMNS) :])
        self._file.write(log_files.csv_lines([[step, score, length, *further]]))

    def flush(self) -> None:
        if self._file_lacks_columns:
            _, *rows = log_files.episodes_until(self._file.path, sys.maxsize, self._header)
            self._rewrite(rows)
        self._file.flush()

    def _rewrite(self, rows: list[list[str]]) -> None:
        """Put these rows in the file, and make those that are waiting as wide."""
        self._file.rewrite([log_files.csv_lines([self._header, *rows])])
        self._file_lacks_columns = False
        waiting_rows = csv.reader(io.StringIO("".join(self.waiting), newline=""))
        padded = (row + [""] * (len(self._header) - len(row)) for row in waiting_rows)
        self._file.waiting = [log_files.csv_lines([row]) for row in padded]
