"""episodes.csv and metrics.jsonl: adding whole rows, and taking up a log that was cut short or saved again."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlzoo.errors import ConfigError, RunError
from rlzoo.runs.layout import Files
from rlzoo.runs.writing import replacing

EPISODE_COLUMNS = ["step", "return", "length"]
TAIL_BYTES = 1 << 16  # how much of a log's end is searched for its last step
_STEP_PATTERNS = {
    Files.EPISODES: re.compile(rb"\n(\d+),"),
    Files.METRICS: re.compile(rb'"step": ?(\d+)'),
    Files.SUMMARY: re.compile(rb'"steps": ?(\d+)'),
}


class LogFile:
    """Rows wait in memory until `flush`. One that fails leaves the file and the waiting rows as they were."""

    def __init__(self, path: Path, waiting: Iterable[str] = ()) -> None:
        self.path = path
        self.waiting = list(waiting)

    def write(self, line: str) -> None:
        self.waiting.append(line)

    def flush(self) -> None:
        if not self.waiting:
            return
        remaining = _encoded(self.waiting)
        try:
            with self.path.open("ab", buffering=0) as file:
                size = file.tell()
                try:
                    while remaining:
                        remaining = remaining[file.write(remaining) :]
                except OSError:
                    file.truncate(size)
                    raise
        except OSError as error:
            raise unwritable(self.path, error) from error
        self.waiting.clear()

    def rewrite(self, lines: Iterable[str]) -> None:
        try:
            with replacing(self.path) as file:
                file.write(_encoded(lines))
        except OSError as error:
            raise unwritable(self.path, error) from error


def unwritable(path: Path, error: OSError) -> RunError:
    return RunError(f"Could not write {path}: {error.strerror or error}.")


def csv_lines(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def episodes_until(path: Path, step: int, columns: Sequence[str]) -> list[list[str]]:
    """Return the header, with any of `columns` that it lacked, and the rows that are not from after `step`."""
    text = _text(path)
    try:
        rows = [row for row in csv.reader(io.StringIO(text, newline="")) if "".join(row).strip()]
    except csv.Error as error:
        raise _unreadable(path, str(error)) from error
    if rows and len(rows[-1]) < len(EPISODE_COLUMNS) and not text.endswith("\n"):
        rows.pop()  # its writing was cut short
    header, *rows = rows or [EPISODE_COLUMNS]
    if header[: len(EPISODE_COLUMNS)] != EPISODE_COLUMNS:
        raise _unreadable(path, f"it must be UTF-8 text whose first line begins {','.join(EPISODE_COLUMNS)}")
    header = [*header, *(name for name in columns if name not in header)]
    try:
        kept = [row for row in rows if float(row[0]) <= step]
    except ValueError as error:
        raise _unreadable(path, f"each row must begin with its step ({error})") from error
    padded = [row + [""] * (len(header) - len(row)) for row in kept]
    return [header, *padded]


def metrics_until(path: Path, step: int) -> list[str]:
    """Return the lines that are not from after `step`."""
    lines = [line.strip() + "\n" for line in _text(path).splitlines() if line.strip()]
    if lines and not metrics_in(lines[-1]):
        lines.pop()  # its writing was cut short
    if lines and not metrics_in(lines[0]):
        raise _unreadable(path, "it must be UTF-8 text with a JSON object on each line")
    return [line for line in lines if not _is_after(metrics_in(line), step)]


def metrics_in(line: str) -> dict[str, Any]:
    """Return a line's metrics, or none if it is damaged."""
    with suppress(ValueError):
        if isinstance(row := json.loads(line), dict):
            return row
    return {}


def furthest_step(run_dir: Path) -> int:
    """Return the latest step that a run's logs or summary mention."""
    steps = [0]
    for name, pattern in _STEP_PATTERNS.items():
        if (path := run_dir / name).is_file():
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - TAIL_BYTES))
                steps += map(int, pattern.findall(file.read()))
    return max(steps)


def _is_after(metrics: dict[str, Any], step: int) -> bool:
    """A damaged line has no step, and stays for its owner to mend."""
    return isinstance(metrics.get("step"), int | float) and metrics["step"] > step


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig", "surrogateescape") if path.exists() else ""
    except OSError as error:
        raise _unreadable(path, error.strerror or str(error)) from error


def _encoded(lines: Iterable[str]) -> bytes:
    return "".join(lines).encode("utf-8", "surrogateescape")


def _unreadable(path: Path, cause: str) -> ConfigError:
    return ConfigError(f"Cannot continue {path}: {cause}. Mend it, or move it away to start a new one.")
