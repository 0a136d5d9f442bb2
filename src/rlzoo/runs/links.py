"""Keeping a run's writes inside its folder, which may have come from someone else."""

import os
from collections.abc import Iterable
from pathlib import Path

from rlzoo.errors import ConfigError
from rlzoo.runtime import system


def check_contained(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder in which writing to these entries, or below them, could reach anything outside it."""
    root = os.path.realpath(folder)
    waiting = [folder / name for name in names]
    while waiting:
        path = waiting.pop()
        if system.is_link(path):
            target = Path(os.path.realpath(path))
            # A linked folder could hold further links. A link such as best.pt, to a file of the run, is harmless.
            if not (target.is_relative_to(root) and target.is_file()):
                raise ConfigError(
                    f"{path} is a link to {target}, which the run could then overwrite or delete. "
                    "Remove the link, or add trust=true if it is your own."
                )
        elif path.is_dir():
            waiting += path.iterdir()
        elif path.exists() and not path.is_file():
            raise ConfigError(f"{path} is a pipe, socket or device, and not a file. Remove it.")
