"""A run's folder: claiming it, and noting its launches and its ending."""

import json
import shutil
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import BaseFileLock

from rlzoo.errors import ConfigError
from rlzoo.runs import provenance
from rlzoo.runs.layout import Files, Folders
from rlzoo.runs.links import check_contained
from rlzoo.runs.locks import marker_of, release_and_remove, try_lock
from rlzoo.runs.log_files import unwritable
from rlzoo.runs.writing import replacing
from rlzoo.runtime import system

LOCK = ".lock"


def task_name(env: dict[str, Any]) -> str:
    """Return what to call the environment that a config's `env` section chooses."""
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


class RunFolder:
    """Holds a folder for one process until `close`. The lock ends with the process, however that ends."""

    def __init__(self, path: Path, *, resume: bool, retry: bool = False, trust: bool = False) -> None:
        """With `retry`, take over from a run that was killed before its first checkpoint.

        With `trust`, write through links that lead out of the folder.
        """
        self.path = path.expanduser().absolute()
        self._lock = self._take_lock(resume=resume, trust=trust)
        for name in (Files.CONFIG, Files.LAUNCHES, Files.EPISODES, Files.METRICS, Files.SUMMARY):
            for abandoned in self.path.glob(f".{name}*.partial"):  # left by a kill
                abandoned.unlink(missing_ok=True)
        if resume:
            return
        if retry and not self._has_trained():
            self._remove_files()
        lock_files = (LOCK, marker_of(self.path / LOCK).name)
        if any(entry.name not in lock_files for entry in self.path.iterdir()):
            self.close()
            raise self._not_empty()

    def _take_lock(self, *, resume: bool, trust: bool) -> BaseFileLock:
        path = self.path
        try:
            path.mkdir(parents=True, exist_ok=True)
            if not resume and any(path.iterdir()) and not (path / LOCK).exists():
                raise self._not_empty()  # before a lock file is left in a folder that is not a run's
            if not trust:
                check_contained(path, [*Files, *Folders, LOCK])
            lock = try_lock(path / LOCK)
        except OSError as error:
            raise ConfigError(f"Cannot use {path} as a run folder: {error.strerror}.") from error
        if lock is None:
            marker = marker_of(path / LOCK)
            hint = f" If it was killed on another machine, delete {marker}." if marker.exists() else ""
            raise ConfigError(f"{path} is in use by a run that is still going.{hint}")
        return lock

    def _not_empty(self) -> ConfigError:
        advice = "Choose another run_dir, or continue with resume="
        return ConfigError(f"{self.path} is not empty, and a new run never overwrites. {advice}")

    def record_launch(self, config: dict[str, Any], step: int, saved: dict[str, Any] | None = None) -> None:
        """Note a launch from `step`. For one that resumes, `saved` is the config in its checkpoint."""
        system.remove_file(self.path / Files.SUMMARY)  # the run is going on, so it has no ending
        self._write(Files.CONFIG, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
        earlier = provenance.read_launches(self.path / Files.LAUNCHES)
        launch = provenance.describe_launch(step)
        if saved is not None:
            launch["changes"] = provenance.config_changes(saved, earlier, step, config)
        self._write(Files.LAUNCHES, "".join(json.dumps(entry) + "\n" for entry in [*earlier, launch]))

    def read_summary(self) -> dict[str, Any] | None:
        """Return the summary, unless it is missing or damaged."""
        with suppress(FileNotFoundError, ValueError):
            if isinstance(summary := json.loads((self.path / Files.SUMMARY).read_bytes()), dict):
                return summary
        return None

    def write_summary(self, summary: dict[str, Any]) -> None:
        self._write(Files.SUMMARY, json.dumps(summary, indent=2) + "\n")

    def _write(self, name: str, text: str) -> None:
        try:
            with replacing(self.path / name) as file:
                file.write(text.encode())
        except OSError as error:
            raise unwritable(self.path / name, error) from error

    def clear(self) -> None:
        """Take back all that a new run wrote before it was refused, so that the same run_dir can be tried again."""
        self._remove_files()
        release_and_remove(self._lock, self.path / LOCK)
        with suppress(OSError):
            self.path.rmdir()

    def _has_trained(self) -> bool:
        metrics = self.path / Files.METRICS
        has_metrics = metrics.exists() and metrics.stat().st_size > 0
        return has_metrics or any((self.path / Folders.CHECKPOINTS).rglob("*.pt"))

    def _remove_files(self) -> None:
        for folder in Folders:
            shutil.rmtree(self.path / folder, ignore_errors=True)
        for name in Files:
            (self.path / name).unlink(missing_ok=True)

    def close(self) -> None:
        self._lock.release()
