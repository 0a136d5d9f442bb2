"""Work that falls due every so many seconds, steps, cycles or updates."""

from collections.abc import Callable
from dataclasses import replace

from rlzoo.progress import Progress
from rlzoo.schema import Count, Positive, settings


@settings
class Period:
    """Due whenever any interval that is set has passed."""

    every_seconds: Positive | None = None  # of training
    every_steps: Count | None = None  # of the agent, over all environments
    every_cycles: Count | None = None  # of acting and learning
    every_updates: Count | None = None  # batches that the agent has learnt from

    @property
    def ever(self) -> bool:
        return bool(self.every_seconds or self.every_steps or self.every_cycles or self.every_updates)


class Periodic:
    """Call it between cycles. It runs `action` when that is due."""

    def __init__(self, action: Callable[[], None], progress: Progress, period: Period) -> None:
        self.action, self.progress, self.period, self.last = action, progress, period, replace(progress)

    def __call__(self) -> None:
        now, last, period = self.progress, self.last, self.period
        counts = (
            (period.every_steps, last.steps, now.steps),
            (period.every_cycles, last.cycles, now.cycles),
            (period.every_updates, last.updates, now.updates),
        )
        # Whole multiples, so that a resumed run keeps the same beat.
        by_count = any(every and after // every > before // every for every, before, after in counts)
        by_time = period.every_seconds and now.seconds - last.seconds >= period.every_seconds
        if by_count or by_time:
            self.action()
            self.last = replace(now)
