"""Python's keyword arguments as overrides."""

import re
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from rlzoo.config.overrides import quoted
from rlzoo.errors import ConfigError


def as_overrides(keywords: Mapping[str, Any]) -> list[str]:
    """Return `total_steps=1e6`, `algo="ppo"` or `optimizer={"lr": 1e-3}` as it is written on the command line."""
    return [f"{key}={_written(value, key)}" for key, value in keywords.items()]


def _written(value: Any, key: str) -> str:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    match value:
        case None:
            return "null"
        case bool() | int() | float():
            return repr(value).lower()
        case str() | PathLike():
            return quoted(value if isinstance(value, str) else value.__fspath__())
        case list() | tuple() | range():
            return f"[{','.join(_written(item, key) for item in value)}]"
        case Mapping():
            items = (f"{_written_key(name)}:{_written(item, f'{key}.{name}')}" for name, item in value.items())
            return f"{{{','.join(items)}}}"
    raise ConfigError(
        f"{key} is a setting, which takes numbers, text, lists and dictionaries, not {value!r}. "
        "Only env=, encoder= and callbacks= take objects."
    )


def _written_key(name: Any) -> str:
    """The grammar allows no quotes around a dictionary's key."""
    return re.sub(r"([\\()\[\]{}:=, ])", r"\\\1", str(name))
