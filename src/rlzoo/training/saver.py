"""Saving a run as it trains: what a checkpoint holds, and when one is written."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rlzoo.config.run import RunConfig
from rlzoo.monitoring.logger import MetricsLogger
from rlzoo.runs import checkpoints
from rlzoo.runs.background import State, WriteQueue
from rlzoo.runs.interim import InterimSaves
from rlzoo.runs.periodic import PeriodicChore
from rlzoo.runtime import distributed
from rlzoo.trainer import Chore, Trainer


class Saver:
    """Every learner must call it at the same points, since the state is gathered from all. The first one writes."""

    def __init__(
        self, config: RunConfig, run_dir: Path, trainer: Trainer, logger: MetricsLogger, clock: Callable[[], float]
    ) -> None:
        """`clock` gives the seconds of training that the learners agree on."""
        self.config = config.checkpoint
        self.resolved_config = config.resolved()
        self.run_dir = run_dir
        self.trainer = trainer
        self.progress = trainer.progress
        self.logger = logger
        self.clock = clock
        self.writes = WriteQueue(background=self.config.background)
        self._interim = InterimSaves(clock)
        self._saved_step = self.progress.steps
        self._interim_step: int | None = None  # of the newest checkpoint, if that is an interim one

    def chores(self) -> list[Chore]:
        return [
            PeriodicChore(self._archive, self.config.archive, self.progress, self.clock),
            PeriodicChore(self.save, self.config, self.progress, self.clock),
            self._save_if_due,
        ]

    def save(self, *, interim: bool = False) -> None:
        began = time.perf_counter()
        if interim:  # which adds no row of metrics, since timing decides when it comes
            self.logger.flush()
        else:
            self.logger.write_row()  # first, so that a resumed run's curve has no gap
        self._write_newest()
        first_learners_cost = distributed.all_gather(time.perf_counter() - began)[0]
        self._interim.note_save(first_learners_cost)
        self._interim_step = self.progress.steps if interim else None

    def save_if_cheap(self) -> None:
        if self._interim.cheap and self._has_unsaved_steps():
            self.save(interim=True)

    def save_after_failure(self) -> None:
        """Write a checkpoint and nothing else, since a log may be what could not be written."""
        if self._has_unsaved_steps():
            self._write_newest()
            self.writes.wait()

    def close(self) -> None:
        self.writes.close()

    def _save_if_due(self) -> None:
        if self.config.every_seconds and self._interim.due and self._has_unsaved_steps():
            self.save(interim=True)

    def _has_unsaved_steps(self) -> bool:
        return self.progress.steps > self._saved_step

    def _write_newest(self) -> None:
        if self.config.keep == 0:
            return
        step = self.progress.steps
        write = partial(checkpoints.save, self.run_dir, step, keep=self.config.keep, in_place_of=self._interim_step)
        self._submit(write)
        self._saved_step = step

    def _archive(self) -> None:
        self.logger.write_row()
        self._submit(partial(checkpoints.archive, self.run_dir, self.progress.steps))

    def _submit(self, write: Callable[[State], None]) -> None:
        state = {"config": self.resolved_config, "recorder": self.logger.state_dict()}
        state |= self.trainer.state_dict()
        if distributed.rank() == 0:
            self.writes.submit(write, state)
