"""How a setting falls over a run."""

import math
from collections.abc import Callable
from typing import Literal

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

    # Of the fall.
    shape: Literal["constant", "linear", "quadratic", "exponential", "inverse_time", "natural_exp"] = "constant"
    final: NonNegative = 0.0  # the factor that it falls to
    rate: Positive = 0.96  # of the last three shapes
    span: Count | Literal["auto"] | None = None  # null spans total_steps; auto spans that or `min_span`, if longer
    min_span: Count = 1  # within which a short run is the start of a long one, under span=auto
    unit: Literal["steps", "updates"] = "steps"  # of `span`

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
