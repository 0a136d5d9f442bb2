"""Writing results over earlier ones, and over nothing else."""

from collections.abc import Sequence
from pathlib import Path

from rlzoo.errors import ConfigError
from rlzoo.runs.writing import replacing


def default_folder(dirs: Sequence[str | Path]) -> Path:
    """Results of one folder go in it, and those of several in the working directory."""
    return Path(dirs[0]).expanduser() if len(dirs) == 1 else Path()


def check_replaceable(path: Path, mark: str, what: str) -> None:
    """Refuse a file that does not have `mark` near its start."""
    try:
        with path.open("rb") as file:
            ours = mark.encode() in file.read(512)
    except FileNotFoundError:
        ours = not path.is_symlink()
    except OSError as error:
        raise _unwritable(path, error) from error
    if not ours:
        raise ConfigError(f"{path} is not an earlier {what}, so it stays as it is. Choose another output.")


def save(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content)
    except OSError as error:
        raise _unwritable(path, error) from error


def _unwritable(path: Path, error: OSError) -> ConfigError:
    return ConfigError(f"Cannot write {path}: {error.strerror}. Choose another output.")
