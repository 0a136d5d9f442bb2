"""A run's folder: claiming it, and writing whole files into it."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import IO, Any

import yaml

from rlzoo.errors import ConfigError
from rlzoo.runs import launches
from rlzoo.runs.layout import Files, Folders
from rlzoo.runs.locks import marker_of, try_lock

LOCK = ".lock"


def task_name(env: dict[str, Any]) -> str:
    return str(env.get("game") or env.get("id") or env["name"])


def fresh_directory(label: str) -> Path:
    """Make and return a directory under ./runs that nothing else has."""
    name = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{label}"
    try:
        Path("runs").mkdir(exist_ok=True)
    except OSError as error:
        raise ConfigError(f"Cannot make the folder ./runs: {error.strerror}. Choose a run_dir.") from error
    for attempt in count(1):
        path = Path("runs", name if attempt == 1 else f"{name}_{attempt}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


def new_file(run: str | Path, output: str | Path | None, stem: str, suffix: str) -> Path:
    """Return `output` if it can be written without loss, or by default a numbered name in the run's folder."""
    if output is None:
        folder = path if (path := Path(run).expanduser()).is_dir() else Path()
        return next(path for number in count(1) if not (path := folder / f"{stem}_{number}{suffix}").exists())
    path = Path(str(output)).expanduser()
    faults = {
        f"its name must end in {suffix}": path.suffix.lower() != suffix,
        "it already exists": path.exists(),
        "its folder does not exist": not path.parent.is_dir(),
    }
    if fault := next(filter(faults.get, faults), None):
        raise ConfigError(f"Cannot write {path}: {fault}.")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes `path`'s place only once it is whole and on disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class RunFolder:
    """Holds a folder for one process until `close`. The lock ends with the process, however that ends."""

    def __init__(self, path: Path, *, resume: bool, retry: bool = False) -> None:
        """With `retry`, take over from a run that was killed before its first checkpoint."""
        self.path = path = path.expanduser().absolute()
        occupied = ConfigError(
            f"{path} is not empty, and a new run never overwrites. Choose another run_dir, or continue with resume="
        )
        try:
            path.mkdir(parents=True, exist_ok=True)
            if not resume and any(path.iterdir()) and not (path / LOCK).exists():
                raise occupied
            lock = try_lock(path / LOCK)
        except OSError as error:
            raise ConfigError(f"Cannot use {path} as a run folder: {error.strerror}.") from error
        marker = marker_of(path / LOCK)
        if lock is None:
            hint = f" If it was killed on another machine, delete {marker}." if marker.exists() else ""
            raise ConfigError(f"{path} is in use by a run that is still going.{hint}")
        self._lock = lock
        if retry and not resume and not self._has_trained():
            self._remove_files()
        if not resume and any(entry.name not in (LOCK, marker.name) for entry in path.iterdir()):
            self.close()
            raise occupied

    def record_launch(self, config: dict[str, Any], step: int, saved: dict[str, Any] | None = None) -> None:
        """Note a launch from `step`. For one that resumes, `saved` is the config in its checkpoint."""
        (self.path / Files.SUMMARY).unlink(missing_ok=True)  # the run is going on, so it has no ending
        with replacing(self.path / Files.CONFIG) as file:
            yaml.safe_dump(config, file, sort_keys=False, encoding="utf-8", allow_unicode=True)
        earlier = launches.read(self.path / Files.LAUNCHES)
        launch = launches.describe(step)
        if saved is not None:
            launch["changes"] = launches.changes(saved, earlier, step, config)
        with replacing(self.path / Files.LAUNCHES) as file:
            file.writelines(json.dumps(entry).encode() + b"\n" for entry in [*earlier, launch])

    def read_summary(self) -> dict[str, Any] | None:
        path = self.path / Files.SUMMARY
        return json.loads(path.read_text()) if path.exists() else None

    def write_summary(self, summary: dict[str, Any]) -> None:
        with replacing(self.path / Files.SUMMARY) as file:
            file.write(json.dumps(summary, indent=2).encode() + b"\n")

    def clear(self) -> None:
        """Take back all that a new run wrote before it was refused, so that the same run_dir can be tried again."""
        self._remove_files()
        (self.path / LOCK).unlink(missing_ok=True)
        self.close()
        with suppress(OSError):
            self.path.rmdir()

    def _has_trained(self) -> bool:
        metrics, checkpoints = self.path / Files.METRICS, self.path / Folders.CHECKPOINTS
        return (metrics.exists() and metrics.stat().st_size > 0) or any(checkpoints.rglob("*.pt"))

    def _remove_files(self) -> None:
        for folder in Folders:
            shutil.rmtree(self.path / folder, ignore_errors=True)
        for name in (*Files, f".{Files.CONFIG}.partial"):
            (self.path / name).unlink(missing_ok=True)

    def close(self) -> None:
        self._lock.release()
