"""Looking at a run between its cycles: tests, pictures, plots and readings. None of it changes what is learnt."""

import io
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from rlzoo.config.run import RunConfig
from rlzoo.environment import MakeEnvs
from rlzoo.errors import ConfigError
from rlzoo.inference.agent import Agent
from rlzoo.inference.playback import record_episode
from rlzoo.inference.scores import Evaluation
from rlzoo.monitoring.actor_scores import ActorScores
from rlzoo.monitoring.gallery import contact_sheet
from rlzoo.monitoring.logger import MetricsLogger
from rlzoo.monitoring.memory import MemoryMonitor
from rlzoo.monitoring.records.recorder import EpisodeRecorder
from rlzoo.monitoring.trackers.guarded import Guarded
from rlzoo.monitoring.window import Window
from rlzoo.runs import step_files
from rlzoo.runs.layout import Folders
from rlzoo.runs.periodic import Period, PeriodicChore
from rlzoo.runtime import distributed
from rlzoo.runtime.seeds import seeded_globals
from rlzoo.trainer import Chore, Trainer
from rlzoo.training.periodic_tests import Tester
from rlzoo.training.signals import Signals
from rlzoo.training.stopping import Agreement
from rlzoo.unroll import UnrollStats


class Chores:
    """Building it refuses what cannot be shown, before the run's files are touched. `start` sets it going."""

    def __init__(self, config: RunConfig, run_dir: Path, trainer: Trainer, signals: Signals) -> None:
        self.config = config
        self.run_dir = run_dir
        self.trainer = trainer
        self.progress = trainer.progress
        self.signals = signals
        self.on_test: list[Callable[[Evaluation], None]] = []  # each is called with every result of the agent's
        self._owes_a_row = False
        self.tester = Tester(config, trainer, signals)
        chosen = config.choice("tracker")
        self.tracker = Guarded(chosen.part(chosen.config))
        self._refuse_what_cannot_be_shown()

        watch = config.log.watch
        self.window: Window | None = None
        if (watch.training or watch.tests) and distributed.rank() == 0:
            self.window = Window(watch.steps_per_second)
        self.memory = MemoryMonitor(config.log.memory)
        self.actor_scores = ActorScores(trainer.collector.env_indices, config.num_envs)

    def _refuse_what_cannot_be_shown(self) -> None:
        tracing = self.config.log.tracing
        if tracing and tracing.pictures:
            # Environments that were made in order to draw might change the run.
            _check_drawing(self.trainer.collector.job.make_envs, render=False)
        if self.config.log.videos.ever:
            with TemporaryDirectory() as folder:
                self._record(Path(folder, "trial.mp4"), steps=1)
        if self.config.log.watch.tests:
            if not self.config.test.ever:
                raise ConfigError("log.watch.tests=true needs tests, such as with test.every_steps=1e5.")
            _check_drawing(self.tester.tests[""], render=True)

    def start(self, logger: MetricsLogger, agreement: Agreement) -> None:
        """Call it once the run has been restored."""
        self.logger = logger
        self.agreement = agreement
        config = self.config.log
        collector = self.trainer.collector
        collector.tracing = config.tracing
        self.tester.start()
        if distributed.rank() == 0:
            self.tracker.open(self.run_dir, self.config.resolved(), self.progress.steps)
            logger.on_row.append(self.tracker.add_row)
            # It is built even with records off, since that removes any from after the checkpoint.
            recorder = EpisodeRecorder(self.run_dir, config.records, collector.job, self.progress.steps)
            if config.records.on:
                logger.on_unroll.append(recorder.add)
        if config.actors.ever:
            logger.on_unroll.append(self.actor_scores.add)
        if config.watch.training:
            logger.on_unroll.append(self._show_unroll)

    def periodic(self, before_test: Chore, before_row: Chore) -> list[Chore]:
        """Return the chores to call after each cycle, in order."""
        config = self.config.log
        schedule: list[tuple[Period, Chore]] = [
            (config.memory, self._measure_memory),
            (config.actors, self.actor_scores.report),
            (config.histograms, self._add_histograms),
            (config.dumps, self._dump_batch),
            (self.config.test, self._before_the_end(partial(self._save_and_test, before_test))),
            (config.pictures, self._before_the_end(self._draw_levels)),
            (config.videos, self._before_the_end(self._add_video)),
            (config.tables, self._before_the_end(self._list_levels)),
            (Period(every_cycles=1), before_row),
            (Period(every_cycles=1), self._write_a_tests_row),
            (config, self.logger.write_row),
            (config.plots, self._before_the_end(self._plot)),
        ]
        return [PeriodicChore(action, period, self.progress, self.agreement.seconds) for period, action in schedule]

    def finish(self) -> None:
        """Do what ends a run. Call it once the last row and checkpoint have been written."""
        config = self.config.log
        if config.pictures.ever:
            self._draw_levels()
        if config.tables.ever:
            self._list_levels()
        if self.config.test.ever:
            self._test()
            self.logger.extend_row()
        if config.videos.ever:
            self._add_video()
        if config.plots.ever:
            self._plot()

    def close(self, summary: dict[str, Any] | None) -> None:
        """There is no summary if the launch failed."""
        self.tracker.close(summary)
        self.tester.close()
        if self.window:
            self.window.close()

    def _before_the_end(self, action: Chore) -> Chore:
        """Return a chore that leaves the run's last step to `finish`."""

        def chore() -> None:
            if self.progress.steps < self.progress.total_steps:
                action()

        return chore

    def _show_unroll(self, stats: UnrollStats, _start: int) -> None:
        for trace in stats.traces:
            for png in trace.pictures:
                if self.window and not self.signals.received:
                    self.window.show(np.asarray(Image.open(io.BytesIO(png))))

    def _save_and_test(self, before_test: Callable[[], None]) -> None:
        if not self.agreement.signal:
            before_test()
            self._test()
            self._owes_a_row = True

    def _write_a_tests_row(self) -> None:
        if self._owes_a_row:
            self.logger.write_row()
        self._owes_a_row = False

    def _test(self) -> None:
        if result := self.tester.test(self.logger, self.window if self.config.log.watch.tests else None):
            for listener in self.on_test:
                listener(result)

    def _measure_memory(self) -> None:
        self.logger.add(self.memory.measure())

    def _draw_levels(self) -> None:
        pictures = self.trainer.curriculum.pictures(self.config.log.pictures.count)
        if rows := {f"{kind} levels": row for kind, row in pictures.items() if row}:
            sheet = contact_sheet(rows)
            step_files.save_picture(self.run_dir / Folders.LEVELS, self.progress.steps, sheet)
            self.logger.tensorboard.add_picture("levels", sheet, self.progress.steps)
            self.tracker.add_picture("levels", sheet, self.progress.steps)

    def _add_video(self) -> None:
        if distributed.rank() == 0:
            path = step_files.path_for(self.run_dir / Folders.VIDEOS, self.progress.steps, "mp4")
            self._record(path, self.config.log.videos.max_episode_steps)
            self.tracker.add_video(path, self.progress.steps)

    def _record(self, path: Path, steps: int) -> None:
        config = self.config
        agent = Agent(self.trainer.player.policy.for_acting(), seed=config.seed)
        record_episode(
            agent, self.tester.tests[""], path, seed=config.seed, max_episode_steps=steps, greedy=config.test.greedy
        )

    def _list_levels(self) -> None:
        if tables := self.trainer.curriculum.tables():
            step_files.save_arrays(self.run_dir / Folders.LEVELS, self.progress.steps, tables)

    def _add_histograms(self) -> None:
        if snapshot := self.trainer.snapshot():
            self.logger.tensorboard.add_histograms(snapshot.layers, self.progress.steps)
            self.logger.add(snapshot.figures)

    def _dump_batch(self) -> None:
        if snapshot := self.trainer.snapshot():
            step_files.save_arrays(self.run_dir / Folders.DUMPS, self.progress.steps, snapshot.batch)

    def _plot(self) -> None:
        from rlzoo.reports import plot  # only a run that plots pays for its imports

        self.logger.write_row()
        if distributed.rank() == 0:
            plot(self.run_dir, points=self.config.log.plots.points)


def _check_drawing(make_envs: MakeEnvs, *, render: bool) -> None:
    with seeded_globals(0), closing(make_envs(1, render=render)) as probe:
        probe.reset(range(probe.num_envs))
        try:
            probe.render()
        except NotImplementedError:
            raise ConfigError(
                "log.records.render and log.watch need an environment that draws itself while it trains. For "
                "Gymnasium's, set env.kwargs.render_mode=rgb_array or ansi; for Atari, preprocess=atari_deepmind."
            ) from None
