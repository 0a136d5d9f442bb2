"""The signals on which a run saves and stops."""

import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rlzoo.runtime import distributed
from rlzoo.runtime.system import HANG_UP, STOP_SIGNALS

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
            self._numbers.append(HANG_UP)
        return self._numbers[0].name if self._numbers else None

    @contextmanager
    def listening(self) -> Iterator["Signals"]:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():  # no other may set handlers
                for number in STOP_SIGNALS:
                    if number == HANG_UP and signal.getsignal(number) == signal.SIG_IGN:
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
