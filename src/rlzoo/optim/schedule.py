"""How a setting falls over a run."""

import math
from collections.abc import Callable
from typing import Any, Literal

from torch import Tensor

from rlzoo.progress import Progress
from rlzoo.schema import Count, NonNegative, Positive, settings

_SHAPES: dict[str, Callable[[float, float], float]] = {  # of the spans gone by, and the rate
    "linear": lambda spans, _: max(0.0, 1 - spans),
    "quadratic": lambda spans, _: max(0.0, 1 - spans) ** 2,
    "exponential": lambda spans, rate: rate**spans,
    "inverse_time": lambda spans, rate: 1 / (1 + rate * spans),
    "natural_exp": lambda spans, rate: math.exp(-rate * spans),
}


@settings
class Schedule:
    """A factor from 1 to `final`. Linear and quadratic ones get there in `span`; the rest decay by `rate` in each."""

    # The form of the fall.
    shape: Literal["constant", "linear", "quadratic", "exponential", "inverse_time", "natural_exp"] = "constant"
    final: NonNegative = 0.0  # the factor that it falls to
    rate: Positive = 0.96  # how fast the last three shapes decay
    span: Count | Literal["auto"] | None = None  # its length; null is total_steps, and auto is at least `min_span`
    min_span: Count = 1  # the shortest span under span=auto, within which a short run is the start of a long one
    unit: Literal["steps", "updates"] = "steps"  # what the span is counted in

    def __post_init__(self) -> None:
        if self.unit == "updates" and self.span in (None, "auto"):
            raise ValueError("a schedule counted in updates needs a span")

    def length(self, total_steps: int) -> int:
        if self.span == "auto":
            return max(self.min_span, total_steps)
        return self.span or total_steps

    def dies_before(self, total_steps: int) -> bool:
        reaches_zero = self.shape in ("linear", "quadratic") and self.final == 0
        return reaches_zero and self.unit == "steps" and self.length(total_steps) < total_steps

    def factor(self, progress: Progress) -> float:
        if self.shape == "constant":
            return 1.0
        done = progress.steps if self.unit == "steps" else progress.updates
        spans = done / self.length(progress.total_steps)
        return self.final + (1 - self.final) * _SHAPES[self.shape](spans, self.rate)


class Scheduled:
    """A number that follows a schedule, for a loss to read as `value`.

    Where the step is captured that is a tensor `like` the one given, since a Python number would stay as it was.
    """

    def __init__(self, start: float, schedule: Schedule, progress: Progress, like: Tensor | None) -> None:
        self.start = start
        self.schedule = schedule
        self.progress = progress
        self._tensor = like.new_full((), start) if like is not None and schedule.shape != "constant" else None

    @property
    def value(self) -> Any:
        return self._number() if self._tensor is None else self._tensor

    def refresh(self) -> None:
        """Call it before each update."""
        if self._tensor is not None:
            self._tensor.fill_(self._number())

    def _number(self) -> float:
        return self.start * self.schedule.factor(self.progress)
