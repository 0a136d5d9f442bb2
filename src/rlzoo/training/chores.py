"""Looking at a run as it trains: tests, pictures, plots and probes. None of it changes what is learnt."""

import io
import logging
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from rlzoo.config.env_factories import build_tests
from rlzoo.config.overrides import merged
from rlzoo.config.run import RunConfig
from rlzoo.environment import MakeEnvs
from rlzoo.errors import ConfigError
from rlzoo.inference.agent import Agent
from rlzoo.inference.evaluation import Evaluation, running_tests
from rlzoo.monitoring import gallery
from rlzoo.monitoring.actor_scores import ActorScores
from rlzoo.monitoring.console import Display
from rlzoo.monitoring.memory import MemoryMonitor
from rlzoo.monitoring.records.episodes import Records
from rlzoo.monitoring.window import Window
from rlzoo.player import AGENT
from rlzoo.runs.layout import Folders
from rlzoo.runs.periodic import Period, Periodic
from rlzoo.runtime import distributed
from rlzoo.runtime.seeds import seeded_globals
from rlzoo.trainer import Trainer
from rlzoo.training.stopping import Limits
from rlzoo.unroll import UnrollStats

log = logging.getLogger(__name__)


class Chores:
    """Building it refuses what cannot be shown, before the run's files are touched. `attach` starts it."""

    def __init__(self, config: RunConfig, folder: Path, trainer: Trainer) -> None:
        self.config, self.folder, self.trainer, self.progress = config, folder, trainer, trainer.progress
        self.tests = build_tests(config, merged(config.env, config.test.env), config.test.levels, trainer.player.policy)
        tracing, watch = config.log.tracing, config.log.watch
        if tracing and tracing.pictures:
            _check_drawing(trainer.collector.job.make_envs, render=False)  # ones made to draw might change the run
        if watch.tests:
            if not config.test.ever:
                raise ConfigError("log.watch.tests=true needs tests, such as with test.every_steps=1e5.")
            _check_drawing(self.tests[""], render=True)
        self.window = (
            Window(watch.steps_per_second) if (watch.training or watch.tests) and distributed.rank() == 0 else None
        )
        self.memory = MemoryMonitor(config.log.memory)
        self.actor_scores = ActorScores(trainer.collector.env_indices, config.num_envs)
        self.meeting: distributed.Meeting | None = None

    def attach(self, display: Display, limits: Limits) -> None:
        """Call it once the run has been restored."""
        self.limits = limits
        self.display, self.recorder = display, display.recorder
        config, collector, readers = self.config.log, self.trainer.collector, self.recorder.readers
        collector.tracing = config.tracing
        self.meeting = distributed.Meeting() if self.config.test.ever else None
        if distributed.rank() == 0:  # even with records off, since it removes any from after the checkpoint
            records = Records(self.folder, config.records, collector.job, self.progress.steps)
            readers += [records.add] if config.records.on else []
        if config.actors.ever:
            readers.append(self.actor_scores.add)
        if config.watch.training:
            readers.append(self._watch)

    def chores(self, before_test: Callable[[], None]) -> list[Callable[[], None]]:
        config, progress = self.config.log, self.progress
        return [
            Periodic(lambda: self.recorder.add(self.memory.measure()), progress, config.memory),
            Periodic(self.actor_scores.report, progress, config.actors),
            Periodic(self._add_histograms, progress, config.histograms),
            Periodic(self._dump, progress, config.dumps),
            self._before_the_end(partial(self._test_now, before_test), self.config.test),
            self._before_the_end(self._draw_levels, config.pictures),
            self._before_the_end(self._list_levels, config.tables),
            Periodic(self.display.update, progress, config),
            self._before_the_end(self._plot, config.plots),
        ]

    def finish(self) -> None:
        """Do what ends a run. Call it once the last row and checkpoint have been written."""
        config = self.config.log
        if config.pictures.ever:
            self._draw_levels()
        if config.tables.ever:
            self._list_levels()
        if self.config.test.ever:
            self._test()
            self.recorder.extend_row()
        if config.plots.ever:
            self._plot()

    def close(self) -> None:
        if self.meeting:
            self.meeting.close()
        if self.window:
            self.window.close()

    def _before_the_end(self, action: Callable[[], None], period: Period) -> Periodic:
        """Return a chore that leaves the run's last step to `finish`."""
        progress = self.progress
        return Periodic(lambda: action() if progress.steps < progress.total_steps else None, progress, period)

    def _watch(self, tally: UnrollStats, _start: int) -> None:
        for picture in (picture for trace in tally.traces for picture in trace.pictures):
            if self.window and not self.limits.signals.received:
                self.window.show(np.asarray(Image.open(io.BytesIO(picture))))

    def _test_now(self, before: Callable[[], None]) -> None:
        if not self.limits.signal:
            before()
            self._test()
            self.display.update()

    def _test(self) -> None:
        if distributed.rank() == 0:
            for name, result in self._test_students().items():
                self.recorder.add(result.metrics(), name)
        if self.meeting:
            self.meeting.wait()

    def _test_students(self) -> dict[str, Evaluation]:
        """Return each student's result, or none if a signal comes first."""
        results = {}
        curriculum, seed = self.trainer.curriculum, self.config.seed
        if len(self.tests) > 1:
            log.info("Testing, also on %s.", ", ".join(filter(None, self.tests)))
        window = self.window if self.config.log.watch.tests else None
        for name in curriculum.students:
            agent, result = Agent(curriculum.players[name].policy.for_acting(), seed=seed), Evaluation()
            with closing(
                running_tests(agent, self.tests, self.config.test, seed, result, render=bool(window))
            ) as steps:
                for envs in steps:
                    if self.limits.signals.received:
                        return {}
                    if window and window.open:
                        window.show(envs.render())
            whose = "" if name == AGENT else f" of the {name}"
            log.info("Test%s at step %s: %s", whose, f"{self.progress.steps:,}", result)
            results[name] = result
        return results

    def _draw_levels(self) -> None:
        pictures = self.trainer.curriculum.pictures(self.config.log.pictures.count)
        if rows := {f"{sort} levels": row for sort, row in pictures.items() if row}:
            sheet = gallery.contact_sheet(rows)
            gallery.save_picture(self.folder / Folders.LEVELS, self.progress.steps, sheet)
            self.recorder.add_picture("levels", sheet)

    def _list_levels(self) -> None:
        if tables := self.trainer.curriculum.tables():
            gallery.save_tables(self.folder / Folders.LEVELS, self.progress.steps, tables)

    def _add_histograms(self) -> None:
        if snapshot := self.trainer.snapshot():
            self.recorder.add_histograms(snapshot.layers)
            self.recorder.add(snapshot.figures)

    def _dump(self) -> None:
        if snapshot := self.trainer.snapshot():
            gallery.save_tables(self.folder / Folders.DUMPS, self.progress.steps, snapshot.batch)

    def _plot(self) -> None:
        from rlzoo.reports import plot  # only a run that plots pays for its imports

        self.display.update()
        if distributed.rank() == 0:
            plot(self.folder, points=self.config.log.plots.points)


def _check_drawing(make_envs: MakeEnvs, *, render: bool) -> None:
    with seeded_globals(0), closing(make_envs(1, render=render)) as probe:
        probe.reset([0])
        try:
            probe.render()
        except NotImplementedError:
            raise ConfigError(
                "log.records.render and log.watch need an environment that draws itself while it trains. For "
                "Gymnasium's, set env.kwargs.render_mode=rgb_array or ansi; for Atari, preprocess=atari_deepmind."
            ) from None
