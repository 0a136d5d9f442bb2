"""Checkpoint files. Reading one never runs code."""

import pickle
from dataclasses import field
from pathlib import Path
from typing import Any

import torch

from rlzoo.errors import ConfigError, RunError
from rlzoo.runs.folder import replacing
from rlzoo.runs.layout import Folders
from rlzoo.runs.migrations import FORMAT, upgrade
from rlzoo.runs.periodic import Period
from rlzoo.schema import Positive, Whole, settings


@settings
class CheckpointConfig(Period):
    every_seconds: Positive | None = 300.0
    keep: Whole | None = 3  # the newest so many; null keeps all, and 0 writes none
    archive: Period = field(default_factory=Period)  # of checkpoints that are kept for good
    background: bool = False  # copy the state, and write the copy while training goes on


def save(run_dir: Path, step: int, state: dict[str, Any], keep: int | None) -> None:
    _write(run_dir / Folders.CHECKPOINTS / f"step_{step:012d}.pt", state)
    for old in listed(run_dir)[:-keep] if keep else ():
        old.unlink()


def archive(run_dir: Path, step: int, state: dict[str, Any]) -> None:
    _write(run_dir / Folders.CHECKPOINTS / "archive" / f"step_{step:012d}.pt", state)


def _write(path: Path, state: dict[str, Any]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for abandoned in path.parent.glob(".*.partial"):  # left by a kill during a save
            abandoned.unlink()
        with replacing(path) as file:
            torch.save({"format": FORMAT, **state}, file)
    except (OSError, RuntimeError) as error:
        raise RunError(
            f"Could not write {path}: {error.__context__ or error}. Earlier checkpoints are kept."
        ) from error


def listed(run_dir: Path) -> list[Path]:
    """Return a run's checkpoints, oldest first."""
    return sorted((run_dir / Folders.CHECKPOINTS).glob("step_" + "[0-9]" * 12 + ".pt"))


def find(source: str | Path, name: str | Path | None = None) -> Path:
    """Return the checkpoint meant by a file, by a run folder (its newest), or by a name or step within one."""
    path = Path(source).expanduser()
    if not path.exists():
        raise ConfigError(f"{path} does not exist.")
    if path.is_file():
        return path
    found = listed(path)
    if not found:
        raise ConfigError(f"{path} is not a run folder: it has no checkpoints.")
    if name is None:
        return found[-1]
    wanted = f"step_{int(str(name)):012d}.pt" if str(name).isdecimal() else name
    for candidate in (
        path / Folders.CHECKPOINTS / wanted,
        path / Folders.CHECKPOINTS / "archive" / wanted,
        path / wanted,
        Path(wanted),
    ):
        if candidate.is_file():
            return candidate
    raise ConfigError(f"{path} has no checkpoint {name}. It has {', '.join(file.name for file in found)}.")


def read(path: Path, *, lazily: bool = False) -> dict[str, Any]:
    """Return a checkpoint's contents. Read `lazily`, only the tensors that are used come into memory."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True, mmap=lazily)
    except pickle.UnpicklingError as error:
        raise ConfigError(f"Checkpoint {path} is damaged, or holds more than tensors and plain values.") from error
    except Exception as error:  # torch raises many kinds, by where the file was cut
        raise ConfigError(
            f"Checkpoint {path} is truncated or damaged. Move it away to fall back on the one before it."
        ) from error
    if not isinstance(state, dict) or not isinstance(state.get("format"), int) or state["format"] < 1:
        raise ConfigError(f"{path} is not an rlzoo checkpoint.")
    if state["format"] > FORMAT:
        raise ConfigError(
            f"Checkpoint {path} has format {state['format']}, newer than the {FORMAT} known here. Upgrade rlzoo."
        )
    upgrade(state)
    return state
