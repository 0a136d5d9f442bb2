"""Work that falls due every so many steps or seconds."""

from collections.abc import Callable

from rlzoo.progress import Progress


class Periodic:
    """Call it between cycles. It runs `action` when either interval has passed."""

    def __init__(
        self,
        action: Callable[[], None],
        progress: Progress,
        every_steps: int | None,
        every_seconds: float | None = None,
    ) -> None:
        self.action, self.progress = action, progress
        self.every_steps, self.every_seconds = every_steps, every_seconds
        self.steps, self.seconds = progress.steps, progress.seconds

    def __call__(self) -> None:
        steps, seconds = self.progress.steps, self.progress.seconds
        # Whole multiples, so that a resumed run keeps the same beat.
        by_steps = self.every_steps and steps // self.every_steps > self.steps // self.every_steps
        if by_steps or (self.every_seconds and seconds - self.seconds >= self.every_seconds):
            self.action()
            self.steps, self.seconds = steps, seconds
