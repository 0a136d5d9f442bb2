"""Work that falls due every so many seconds, steps, cycles or updates."""

from collections.abc import Callable
from dataclasses import replace

from rlzoo.progress import Progress
from rlzoo.schema import Count, Positive, settings


@settings
class Period:
    """Due whenever any interval that is set has passed."""

    every_seconds: Positive | None = None  # seconds of training between one time and the next
    every_steps: Count | None = None  # the agent's steps, over all environments, between one time and the next
    every_cycles: Count | None = None  # cycles of acting and learning between one time and the next
    every_updates: Count | None = None  # batches that the agent learns from between one time and the next

    @property
    def ever(self) -> bool:
        """Whether any interval is set."""
        return bool(self.every_seconds or self.every_steps or self.every_cycles or self.every_updates)


class PeriodicChore:
    """Call it between cycles. It runs `action` when that is due."""

    def __init__(
        self, action: Callable[[], None], period: Period, progress: Progress, clock: Callable[[], float]
    ) -> None:
        """`clock` gives the seconds of training, which must be the same for all learners."""
        self.action = action
        self.period = period
        self.progress = progress
        self.clock = clock
        self._last = replace(progress, seconds=clock())

    def __call__(self) -> None:
        if self._is_due():
            self.action()
            self._last = replace(self.progress, seconds=self.clock())

    def _is_due(self) -> bool:
        period = self.period
        last = self._last
        now = self.progress
        if period.every_seconds and self.clock() - last.seconds >= period.every_seconds:
            return True
        return (
            _passed_a_multiple(period.every_steps, last.steps, now.steps)
            or _passed_a_multiple(period.every_cycles, last.cycles, now.cycles)
            or _passed_a_multiple(period.every_updates, last.updates, now.updates)
        )


def _passed_a_multiple(interval: int | None, before: int, after: int) -> bool:
    """Counting in whole multiples lets a resumed run keep to the same steps."""
    return interval is not None and after // interval > before // interval
