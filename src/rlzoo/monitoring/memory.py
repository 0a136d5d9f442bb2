"""Watching how much memory a run takes."""

import logging
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from rlzoo.runs.periodic import Period
from rlzoo.schema import Whole, settings

log = logging.getLogger(__name__)


@settings
class MemoryConfig(Period):
    sites: Whole = 0  # the learner's lines of Python that hold most, to name at each new peak. Tracing slows it.

    def __post_init__(self) -> None:
        if self.sites and not self.ever:
            raise ValueError("sites needs a period, such as log.memory.every_seconds=60")


class MemoryMonitor:
    def __init__(self, config: MemoryConfig) -> None:
        self.sites, self.peak = config.sites, 0

    @contextmanager
    def tracing(self) -> Iterator[None]:
        if not self.sites or tracemalloc.is_tracing():
            yield
            return
        tracemalloc.start()
        try:
            yield
        finally:
            tracemalloc.stop()

    def measure(self) -> dict[str, float]:
        """Return the resident megabytes of this process and of all below it, and log them if their sum is a peak."""
        process = psutil.Process()
        own, below = process.memory_info().rss / 1e6, 0.0
        for child in process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                below += child.memory_info().rss / 1e6
        if (total := round(own + below)) > self.peak:
            self.peak = total
            log.info("Peak memory %s MB: learner %s, actors %s.", *(f"{x:,.0f}" for x in (total, own, below)))
            for site in tracemalloc.take_snapshot().statistics("lineno")[: self.sites] if self.sites else ():
                log.info("  %s", site)
        return {"memory/learner_mb": own, "memory/actors_mb": below}
