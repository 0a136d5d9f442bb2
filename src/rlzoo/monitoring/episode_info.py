"""The numbers in episodes' last infos, and their means."""

import math
import statistics
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any


def numbers_in(info: Mapping[str, Any]) -> dict[str, float]:
    """Return the entries that are single numbers. True counts as 1."""
    numbers = {}
    for key, value in info.items():
        if not isinstance(value, str | bytes) and not getattr(value, "shape", ()):
            with suppress(TypeError):
                numbers[str(key)] = float(value)
    return numbers


def finite_means(columns: Mapping[str, Iterable[float]]) -> dict[str, float]:
    """Return the mean of each key's finite values. A key that has none is left out."""
    finite = {key: list(filter(math.isfinite, values)) for key, values in columns.items()}
    return {key: statistics.fmean(values) for key, values in finite.items() if values}


class RecentInfo:
    """The numbers of the latest `capacity` episodes, with NaN where an episode lacked a key.

    Args:
        state: from `state_dict`, for a run that resumes.
    """

    def __init__(self, capacity: int, state: Mapping[str, Sequence[float]]) -> None:
        self.capacity = capacity
        self.columns = {key: deque(values, capacity) for key, values in state.items()}

    def add(self, numbers: Mapping[str, float]) -> None:
        for key in numbers:
            if key not in self.columns:
                self.columns[key] = deque(maxlen=self.capacity)
        for key, values in self.columns.items():
            values.append(numbers.get(key, math.nan))

    def metrics(self, window: int) -> dict[str, float]:
        """Return `info/KEY`: the mean over those of the latest `window` episodes that gave a finite number."""
        return finite_means({f"info/{key}": list(values)[-window:] for key, values in self.columns.items()})

    def state_dict(self) -> dict[str, list[float]]:
        return {key: list(values) for key, values in self.columns.items()}
