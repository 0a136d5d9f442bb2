"""When a launch ends."""

import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rlzoo.progress import Progress
from rlzoo.runtime import distributed
from rlzoo.runtime.process import STOP_SIGNALS

log = logging.getLogger(__name__)

ECHO_SECONDS = 0.5  # launchers such as `timeout` deliver one signal twice


class Signals:
    """Turns each of `STOP_SIGNALS` into a request to save and stop. A second Ctrl-C quits at once."""

    def __init__(self) -> None:
        self._numbers: list[signal.Signals] = []  # those that have come, in order
        self._first_came_at = math.inf
        self._launcher = distributed.launcher()

    @property
    def received(self) -> str | None:
        """The name of the first signal, if any has come."""
        if not self._numbers and distributed.launcher() != self._launcher:
            # torchrun dies of any signal that it was not told to pass on, and leaves its learners running.
            log.warning("torchrun has ended, which the run takes as SIGHUP.")
            self._numbers.append(signal.SIGHUP)
        return self._numbers[0].name if self._numbers else None

    @contextmanager
    def listening(self) -> Iterator["Signals"]:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():  # no other may set handlers
                for number in STOP_SIGNALS:
                    if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:
                        continue  # nohup asks for the run to outlive its terminal
                    previous = signal.signal(number, self._handle)
                    stack.callback(signal.signal, number, previous or signal.SIG_DFL)
            yield self

    @contextmanager
    def passing_on(self) -> Iterator[None]:
        """Afterwards, give each signal to the program's own handler, such as the one with which submitit requeues."""
        try:
            yield
        finally:
            for number in dict.fromkeys(self._numbers):
                # Handlers of these two only end the program, and our caller is about to be told of them.
                if number not in (signal.SIGINT, signal.SIGTERM) and callable(handler := signal.getsignal(number)):
                    handler(number, None)

    def _handle(self, number: int, _frame: object) -> None:
        if number == signal.SIGINT and time.monotonic() - self._first_came_at > ECHO_SECONDS:
            raise KeyboardInterrupt
        self._numbers.append(signal.Signals(number))
        self._first_came_at = min(self._first_came_at, time.monotonic())


class Agreement:
    """The clock and the signal that all learners go by, so that they log, test, save and stop in the same cycle."""

    def __init__(self, progress: Progress, signals: Signals) -> None:
        self._progress = progress
        self._signals = signals
        self._seconds = progress.seconds
        self._signal: str | None = None

    def update(self) -> None:
        """Take the first learner's clock, and any learner's signal. Every learner must call it."""
        own = (self._progress.seconds, self._signals.received)
        seconds, signals = zip(*distributed.all_gather(own), strict=True)
        self._seconds = seconds[0]
        self._signal = next(filter(None, signals), None)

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
