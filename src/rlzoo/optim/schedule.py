"""How a setting falls over a run."""

from typing import Literal

from rlzoo.progress import Progress
from rlzoo.schema import Count, NonNegative, settings


@settings
class Schedule:
    """A factor that goes from 1 to `final` and stays there."""

    shape: Literal["constant", "linear", "quadratic"] = "constant"
    final: NonNegative = 0.0
    span: Count | None = None  # null spans total_steps
    unit: Literal["steps", "updates"] = "steps"  # of `span`

    def __post_init__(self) -> None:
        if self.unit == "updates" and self.span is None:
            raise ValueError("a schedule counted in updates needs a span")

    def factor(self, progress: Progress) -> float:
        if self.shape == "constant":
            return 1.0
        done = progress.steps if self.unit == "steps" else progress.updates
        left = max(0.0, 1 - done / (self.span or progress.total_steps))
        return self.final + (1 - self.final) * (left if self.shape == "linear" else left**2)
