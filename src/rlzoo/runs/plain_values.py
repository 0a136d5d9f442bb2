"""What a checkpoint may hold: only values that can be read back without running its author's code."""

import io
import threading
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from rlzoo.errors import ConfigError
from rlzoo.runtime import system

_NUMBER_KINDS = "biufc"  # NumPy's codes for booleans, integers, floats and complex numbers
_LEAVES = {type(None), bool, int, float, str, torch.Tensor, torch.nn.Parameter}
_loading = threading.Lock()  # torch has one list of allowed classes for all threads


class _NumberType:
    """Stands in for a pickled `np.dtype`, whose own `__setstate__` is not safe on a stranger's data."""

    def __init__(self, code: str, *_flags: bool) -> None:
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _number(kind: _NumberType, data: bytes) -> np.generic:
    if kind.dtype.kind not in _NUMBER_KINDS:
        raise ValueError(f"{kind.dtype} is not a type of number")
    return np.frombuffer(data, kind.dtype)[0]


_NUMPY_NUMBERS: list[Any] = [(_NumberType, "numpy.dtype"), (_number, "numpy._core.multiarray.scalar")]


def load(source: Path | IO[bytes], *, lazily: bool = False) -> Any:
    """Read what `weights_only` allows, and NumPy's numbers, which any sum over an array leaves in a part's state."""
    mapped = lazily and system.CAN_REMOVE_OPEN_FILES  # or the run could not remove this checkpoint later
    with _loading, torch.serialization.safe_globals(_NUMPY_NUMBERS):
        return torch.load(source, map_location="cpu", weights_only=True, mmap=mapped)


def check(value: Any, place: str = "state") -> None:
    """Refuse what `torch.save` would write and `load` could not read."""
    kind = type(value)
    if kind in (dict, OrderedDict):
        for key, item in value.items():
            check(key, f"a key of {place}")
            check(item, f"{place}[{key!r}]")
    elif kind in (list, tuple):
        for index, item in enumerate(value):
            if type(item) not in _LEAVES:
                check(item, f"{place}[{index}]")
    elif kind not in _LEAVES and not _loads_again(value):
        raise ConfigError(
            f"A checkpoint cannot hold the {kind.__name__} at {place}. Have that part's state_dict return only "
            "tensors, numbers, text, and plain lists, tuples and dictionaries of them."
        )


def _loads_again(value: Any) -> bool:
    if isinstance(value, np.generic):
        return value.dtype.kind in _NUMBER_KINDS
    file = io.BytesIO()
    try:
        torch.save(value, file)
        file.seek(0)
        load(file)
    except Exception:  # pickling fails in as many ways as there are classes
        return False
    return True
