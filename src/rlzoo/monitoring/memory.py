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
    sites: Whole = 0  # at each new peak, name this many lines of Python that hold most memory. It slows the learner

    def __post_init__(self) -> None:
        if self.sites and not self.ever:
            raise ValueError("sites needs a period, such as log.memory.every_seconds=60")


class MemoryMonitor:
    def __init__(self, config: MemoryConfig) -> None:
        self.sites = config.sites
        self.peak_mb = 0

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Meanwhile, follow which lines of Python allocate memory, if any are to be named."""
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
        learner_mb = process.memory_info().rss / 1e6
        actors_mb = 0.0
        for child in process.children(recursive=True):
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                actors_mb += child.memory_info().rss / 1e6
        total_mb = round(learner_mb + actors_mb)
        if total_mb > self.peak_mb:
            self.peak_mb = total_mb
            log.info(f"Peak memory {total_mb:,} MB: learner {learner_mb:,.0f}, actors {actors_mb:,.0f}.")
            self._log_sites()
        return {"memory/learner_mb": learner_mb, "memory/actors_mb": actors_mb}

    def _log_sites(self) -> None:
        if self.sites:
            for site in tracemalloc.take_snapshot().statistics("lineno")[: self.sites]:
                log.info("  %s", site)
