"""Checkpoint files. Reading one never runs code."""

import logging
import pickle
from dataclasses import field
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from rlzoo.errors import ConfigError, RunError
from rlzoo.runs import plain_values
from rlzoo.runs.layout import Folders
from rlzoo.runs.log_files import furthest_step
from rlzoo.runs.migrations import FORMAT, OLDEST_FORMAT, upgrade
from rlzoo.runs.periodic import Period
from rlzoo.runs.writing import replacing
from rlzoo.runtime import system
from rlzoo.schema import Positive, Whole, settings

log = logging.getLogger(__name__)

NEWEST = "newest"
BEST = "best"
ARCHIVE = "archive"
_NAMES = "step_" + "[0-9]" * 12 + ".pt"


@settings
class CheckpointConfig(Period):
    every_seconds: Positive | None = 300.0  # seconds between checkpoints. Unless null, cheap interim ones come sooner
    keep: Whole | None = 3  # how many of the newest checkpoints to keep; null keeps all, and 0 writes none
    archive: Period = field(default_factory=Period)  # how often to write a checkpoint that is kept for good
    background: bool = False  # copy the state, and write the copy while training goes on


def save(run_dir: Path, step: int, state: dict[str, Any], keep: int | None, in_place_of: int | None = None) -> None:
    """Write the checkpoint of `step`. Then remove that of the step `in_place_of`, and all but the newest `keep`."""
    write(run_dir / Folders.CHECKPOINTS / _name(step), state)
    if in_place_of is not None and in_place_of != step:
        system.remove_file(run_dir / Folders.CHECKPOINTS / _name(in_place_of))
    if keep:
        for old in listed(run_dir)[:-keep]:
            system.remove_file(old)


def archive(run_dir: Path, step: int, state: dict[str, Any]) -> None:
    write(run_dir / Folders.CHECKPOINTS / ARCHIVE / _name(step), state)


def best_path(run_dir: Path) -> Path:
    return run_dir / Folders.CHECKPOINTS / f"{BEST}.pt"


def _name(step: int) -> str:
    return f"step_{step:012d}.pt"


def write(path: Path, state: dict[str, Any]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for abandoned in path.parent.glob(".*.partial"):  # left by a kill during a save
            abandoned.unlink()
        dump(path, state)
    except (OSError, RuntimeError) as error:
        raise RunError(
            f"Could not write {path}: {error.__context__ or error}. Earlier checkpoints are kept."
        ) from error


def dump(path: Path, state: dict[str, Any]) -> None:
    """Write one file, whole or not at all, and touch nothing beside it."""
    plain_values.check(state)
    with replacing(path) as file:
        torch.save({"format": FORMAT, **state}, file)


def listed(run_dir: Path) -> list[Path]:
    """Return a run's checkpoints, oldest first."""
    return sorted((run_dir / Folders.CHECKPOINTS).glob(_NAMES))


def newest(run_dir: Path) -> Path | None:
    """Return the checkpoint of the latest step, which may be in the archive."""
    archived = (run_dir / Folders.CHECKPOINTS / ARCHIVE).glob(_NAMES)
    return max([*listed(run_dir), *archived], key=lambda path: path.name, default=None)


def find(source: str | PathLike[str], name: str | Path | None = NEWEST) -> Path:
    """Return the checkpoint meant by a file, or by a run folder and a step or name within it.

    None as `name` is for a user who wants a run's result and has not said which checkpoint. That is the newest too,
    but one of untrained weights is refused.
    """
    path = Path(source).expanduser()
    if not path.exists():
        raise ConfigError(f"{path} does not exist.")
    if path.is_file():
        if name not in (None, NEWEST):
            raise ConfigError(f"{path} is a checkpoint itself, so checkpoint={name} needs a run's folder in its place.")
        return path
    latest = newest(path)
    if not latest:
        raise ConfigError(f"{path} is not a run folder: it has no checkpoints.")
    if name is None:
        _check_is_trained(path, latest)
    if name is None or name == NEWEST:
        return latest
    if name == BEST:
        if not best_path(path).is_file():
            raise ConfigError(
                f"{path} has no best checkpoint, which is chosen by the periodic tests. Train with test.every_steps=N."
            )
        return best_path(path)
    wanted = _name(int(str(name))) if str(name).isdecimal() else name
    for candidate in (
        path / Folders.CHECKPOINTS / wanted,
        path / Folders.CHECKPOINTS / ARCHIVE / wanted,
        path / wanted,
        Path(wanted),
    ):
        if candidate.is_file():
            return candidate
    names = ", ".join(file.name for file in listed(path) or [latest])
    raise ConfigError(f"{path} has no checkpoint {name}. It has {names}.")


def _check_is_trained(run_dir: Path, checkpoint: Path) -> None:
    """Refuse a checkpoint from step 0, and warn of one from before the run's last step."""
    step = int(checkpoint.stem.removeprefix("step_"))
    furthest = furthest_step(run_dir)
    if step == 0:
        trained = f", though it reached step {furthest:,}" if furthest else ""
        raise ConfigError(
            f"{run_dir} has saved only its untrained weights, from step 0{trained}. "
            f"To use them anyway, name {checkpoint} in place of the folder."
        )
    if furthest > step:
        log.warning("%s reached step %s, but was last saved at step %s.", run_dir, f"{furthest:,}", f"{step:,}")


def read(path: Path, *, lazily: bool = False, quietly: bool = False) -> dict[str, Any]:
    """Return a checkpoint's contents. Read `lazily`, only the tensors that are used come into memory."""
    try:
        state = plain_values.load(path, lazily=lazily)
    except pickle.UnpicklingError as error:
        raise ConfigError(f"Checkpoint {path} is damaged, or holds more than tensors and plain values.") from error
    except Exception as error:  # torch raises many kinds, by where the file was cut
        raise ConfigError(
            f"Checkpoint {path} is truncated or damaged. Move it away to fall back on the one before it."
        ) from error
    if not isinstance(state, dict) or not isinstance(state.get("format"), int) or state["format"] < OLDEST_FORMAT:
        raise ConfigError(f"{path} is not an rlzoo checkpoint.")
    if state["format"] > FORMAT:
        raise ConfigError(
            f"Checkpoint {path} has format {state['format']}, newer than the {FORMAT} known here. Upgrade rlzoo."
        )
    if not isinstance(state.get("progress"), dict) or not isinstance(state["progress"].get("steps"), int):
        raise ConfigError(f"{path} is not an rlzoo checkpoint.")
    upgrade(state)
    if not quietly:
        log.info("Loaded step %s from %s.", f"{state['progress']['steps']:,}", path)
    return state
