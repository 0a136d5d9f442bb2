"""When a launch ends."""

import math

from rlzoo.progress import Progress
from rlzoo.runtime import distributed
from rlzoo.training.signals import Signals


class Agreement:
    """The clock and the signal that all learners go by, so that they log, test, save and stop in the same cycle."""

    def __init__(self, progress: Progress, signals: Signals) -> None:
        self._progress = progress
        self._signals = signals
        self._seconds = progress.seconds
        self._signal: str | None = None
        self._own_request: str | None = None
        self.request: str | None = None  # the reason for which some learner wants the run to end

    def update(self) -> None:
        """Take the first learner's clock, and any learner's signal. Every learner must call it."""
        own = (self._progress.seconds, self._signals.received, self._own_request)
        seconds, signals, requests = zip(*distributed.all_gather(own), strict=True)
        self._seconds = seconds[0]
        self._signal = next(filter(None, signals), None)
        self.request = next(filter(None, requests), None)

    def ask_to_end(self, reason: str) -> None:
        """A learner that is alone need not wait for an `update`."""
        self._own_request = self._own_request or reason
        if distributed.world_size() == 1:
            self.request = self._own_request

    def seconds(self) -> float:
        """Return the run's seconds of training, as of the last `update`."""
        return self._seconds

    @property
    def signal(self) -> str | None:
        """The signal's name. A learner that is alone need not wait for an `update`."""
        return self._signal if distributed.world_size() > 1 else self._signals.received


class Limits:
    """The run's budget, and those of this launch."""

    def __init__(
        self, progress: Progress, agreement: Agreement, max_seconds: float | None, max_steps: int | None
    ) -> None:
        self.progress = progress
        self.agreement = agreement
        self.last_second = progress.seconds + (max_seconds or math.inf)
        self.last_step = progress.steps + (max_steps or math.inf)

    def reached(self) -> str | None:
        """Return the name of the limit or signal that ends the launch, if one does."""
        if self.progress.steps >= self.progress.total_steps:
            return "total_steps"
        if self.agreement.request:
            return self.agreement.request
        if self.progress.steps >= self.last_step:
            return "max_steps"
        if self.agreement.signal:
            return self.agreement.signal
        if self.agreement.seconds() >= self.last_second:
            return "max_seconds"
        return None

    def seconds_left(self, steps_per_second: float) -> float:
        steps_left = min(self.progress.total_steps, self.last_step) - self.progress.steps
        by_steps = steps_left / max(steps_per_second, 1e-9)
        by_time = self.last_second - self.progress.seconds
        return max(0.0, min(by_steps, by_time))
