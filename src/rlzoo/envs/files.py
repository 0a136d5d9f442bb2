"""Users' text files, such as mazes and circuits."""

import filecmp
import os
from pathlib import Path

from rlzoo.errors import ConfigError


def names_a_file(name: str) -> bool:
    """Return whether a name in a list of levels is a path, and not that of a built-in one."""
    return "." in name or "/" in name


def anchored(names: list[str]) -> list[str]:
    """Return the names with their paths made absolute, so that a run can be resumed from any directory."""
    return [str(Path(name).expanduser().absolute()) if names_a_file(name) else name for name in names]


def followed(name: str, old_folder: Path, new_folder: Path) -> str:
    """Return where a file is now, if it is gone from its absolute path and has moved along with a folder."""
    if not Path(name).is_absolute() or _exists(name):
        return name
    moved = os.path.normpath(new_folder / os.path.relpath(name, old_folder))
    return moved if _exists(moved) else name


def is_moved(old: str, new: str) -> bool:
    """Return whether two absolute paths are one file, before and after it was moved or copied."""
    if not (Path(old).is_absolute() and Path(new).is_absolute() and _exists(new)):
        return False
    return filecmp.cmp(old, new, shallow=False) if _exists(old) else Path(old).name == Path(new).name


def _exists(name: str) -> bool:
    """Unlike `Path.exists`, it does not raise for a path in someone else's home."""
    return os.access(name, os.R_OK)


def labelled(names: list[str]) -> dict[str, str]:
    """Return the names by their stems, or by themselves where two share a stem."""
    stems = [Path(name).stem for name in names]
    return {stem if stems.count(stem) == 1 else name: name for stem, name in zip(stems, names, strict=True)}


def read_text(path: Path, what: str, most_characters: int) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(most_characters + 1)
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise ConfigError(f"Cannot read the {what} {path}: {cause}.") from None
    if len(text) > most_characters:
        raise ConfigError(f"The {what} {path} is longer than {most_characters:,} characters.")
    return text
