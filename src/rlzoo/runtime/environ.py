"""Environment variables for libraries and child processes."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


def python_path() -> str:
    """Return the PYTHONPATH with which a child, in any folder, imports what this process does."""
    return os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)


@contextmanager
def variables_set(variables: Mapping[str, str]) -> Iterator[None]:
    """Set these, and afterwards give each the value that it had, or none."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
