"""When a launch ends."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rlzoo import team
from rlzoo.progress import Progress

ECHO_SECONDS = 0.5  # launchers such as `timeout` deliver one signal twice


class Signals:
    """Turns SIGINT, SIGTERM and SIGUSR1 into a request to save and stop. A second Ctrl-C quits at once."""

    def __init__(self) -> None:
        self.received: str | None = None
        self._time = math.inf

    @contextmanager
    def listening(self) -> Iterator["Signals"]:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():  # no other may set handlers
                for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
                    stack.callback(signal.signal, number, signal.signal(number, self._handle) or signal.SIG_DFL)
            yield self

    def _handle(self, number: int, _frame: object) -> None:
        if number == signal.SIGINT and time.monotonic() - self._time > ECHO_SECONDS:
            raise KeyboardInterrupt
        self.received, self._time = signal.Signals(number).name, min(self._time, time.monotonic())


class Limits:
    """The run's budget, and those of this launch."""

    def __init__(self, progress: Progress, signals: Signals, max_seconds: float | None, max_steps: int | None) -> None:
        self.progress, self.signals = progress, signals
        self.last_second = progress.seconds + (max_seconds or math.inf)
        self.last_step = progress.steps + (max_steps or math.inf)
        self._signal: str | None = None

    def agree(self) -> None:
        """Take the first learner's clock, and any learner's signal, so that all of them stop and save together."""
        seconds, signals = zip(*team.gather((self.progress.seconds, self.signals.received)), strict=True)
        self.progress.seconds, self._signal = seconds[0], next(filter(None, signals), None)

    @property
    def signal(self) -> str | None:
        """The name of the signal that this learner has received, or that all of them have agreed on."""
        return self._signal if team.size() > 1 else self.signals.received

    def reached(self) -> str | None:
        """Return the name of the limit or signal that ends the launch, if one does."""
        if self.progress.steps >= self.progress.total_steps:
            return "total_steps"
        if self.progress.steps >= self.last_step:
            return "max_steps"
        return self.signal or ("max_seconds" if self.progress.seconds >= self.last_second else None)

    def seconds_left(self, steps_per_second: float) -> float:
        steps = min(self.progress.total_steps, self.last_step) - self.progress.steps
        return max(0.0, min(steps / max(steps_per_second, 1e-9), self.last_second - self.progress.seconds))
