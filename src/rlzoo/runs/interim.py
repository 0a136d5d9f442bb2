"""When to save between the checkpoints that were asked for."""

from rlzoo.progress import Progress

SHORTEST_SECONDS = 5.0  # between saves, so that a brief run makes none
SHARE_AT_RISK = 0.1  # of a launch's training, which a kill may lose. So saves grow rarer as it goes on.
SHARE_OF_TIME = 0.005  # the most that these saves may take
CHEAP_SECONDS = 1.0  # a save this quick is little beside a test


class InterimSaves:
    """Interim checkpoints come early and often while they are cheap. Each lasts only until the next of any kind."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.step: int | None = None  # of the newest checkpoint, if that is an interim one
        self._launched_at = self._saved_at = progress.seconds
        self._cost = 0.0  # the seconds for which the last save held up training

    def note_save(self, cost: float, *, interim: bool) -> None:
        self.step = self.progress.steps if interim else None
        self._saved_at = self.progress.seconds
        self._cost = cost

    @property
    def cheap(self) -> bool:
        return self._cost < CHEAP_SECONDS

    @property
    def due(self) -> bool:
        now = self.progress.seconds
        interval = max(SHORTEST_SECONDS, SHARE_AT_RISK * (now - self._launched_at), self._cost / SHARE_OF_TIME)
        return now - self._saved_at >= interval
