"""When to save between the checkpoints that were asked for."""

from collections.abc import Callable

SHORTEST_SECONDS = 5.0  # between saves, so that a brief run makes none
FRACTION_AT_RISK = 0.1  # how much of a launch's training a kill may lose. So saves grow rarer as it goes on.
FRACTION_OF_TIME = 0.005  # the most that these saves may take
CHEAP_SECONDS = 1.0  # a save this quick is little beside a test


class InterimSaves:
    """Interim checkpoints come early and often while they are cheap. Each lasts only until the next of any kind."""

    def __init__(self, clock: Callable[[], float]) -> None:
        """`clock` gives the run's seconds of training."""
        self._clock = clock
        self._launched_at = self._saved_at = clock()
        self._cost = 0.0

    def note_save(self, cost: float) -> None:
        """Note a save of any kind, which held up training for `cost` seconds."""
        self._saved_at = self._clock()
        self._cost = cost

    @property
    def cheap(self) -> bool:
        return self._cost < CHEAP_SECONDS

    @property
    def due(self) -> bool:
        now = self._clock()
        interval = max(SHORTEST_SECONDS, FRACTION_AT_RISK * (now - self._launched_at), self._cost / FRACTION_OF_TIME)
        return now - self._saved_at >= interval
