"""One launch of a run: restoring it, and the chores around its loop."""

import logging
import shlex
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

from rlzoo import team
from rlzoo.agent import Agent
from rlzoo.config.overrides import merged
from rlzoo.config.run import RunConfig
from rlzoo.config.saved import OPTIMIZER_SHAPE
from rlzoo.environment import MakeEnvs
from rlzoo.errors import ConfigError, RunError
from rlzoo.evaluation import Evaluation, testing
from rlzoo.player import AGENT, load_weights
from rlzoo.recipes import build_tests
from rlzoo.runs import checkpoints, gallery
from rlzoo.runs.actor_scores import ActorScores
from rlzoo.runs.console import Display
from rlzoo.runs.folder import RunFolder
from rlzoo.runs.memory import MemoryMonitor
from rlzoo.runs.periodic import Periodic
from rlzoo.runs.recorder import Recorder
from rlzoo.runs.records.episodes import Records
from rlzoo.runs.saver import Saver, State
from rlzoo.runs.stopping import Limits, Signals
from rlzoo.seeds import seeded_globals
from rlzoo.trainer import Trainer

log = logging.getLogger(__name__)


class Launch:
    def __init__(self, config: RunConfig, folder: RunFolder, trainer: Trainer, signals: Signals) -> None:
        self.config, self.folder, self.trainer, self.progress = config, folder, trainer, trainer.progress
        self.tests = build_tests(config, merged(config.env, config.test.env), config.test.levels, trainer.player.policy)
        if config.log.records.tracing and config.log.records.render:
            _check_drawing(trainer.collector.job.make_envs)
        recorded = self._restore()
        self.limits = Limits(self.progress, signals, config.max_seconds, config.max_steps)
        self.recorder = Recorder(
            folder.path,
            config.log,
            self.progress,
            config.env.get("info_keys", ()),
            recorded,
            trainer.curriculum.metrics,
        )
        self.display = Display(self.recorder, self.limits)
        self.saver, self.memory = Saver(background=config.checkpoint.background), MemoryMonitor(config.log.memory)
        self.actor_scores = ActorScores(trainer.collector.slots, config.num_envs)
        self._add_readers()

    def run(self) -> dict[str, Any]:
        """Train until a limit is reached, and return the summary."""
        self.limits.agree()
        if self.limits.reached() == "total_steps" and (summary := team.gather(self.folder.read_summary())[0]):
            log.info("The run has already taken %s steps. Raise total_steps to go on.", f"{self.progress.steps:,}")
            return summary
        self.folder.record_launch(self.config.resolved(), self.progress.steps)
        try:
            self.trainer.collector.wait_until_ready()
            if not self.config.resume:
                self._save()  # so that there is always a checkpoint to fall back on
            with self.display.showing(), self.memory.tracing():
                self.recorder.start_clock()
                self.trainer.run(self.recorder, self._chores(), lambda: bool(self.limits.reached()))
                self._save()
                self.saver.wait()
        except KeyboardInterrupt:
            self._conclude("stopped", "a second SIGINT, without saving")
            raise
        except Exception as error:
            log.exception("The run failed.")
            self._conclude("failed", str(error))
            intact = not any(player.learning for player in self.trainer.curriculum.players.values())
            self.trainer.collector.failed |= team.size() > 1  # the others may be gone, so nothing can be asked
            if intact and self.progress.steps > self._saved_at:
                with suppress(RunError):  # saving may be what failed
                    self._save()
                    self.saver.wait()
            raise
        reason = self.limits.reached() or ""
        summary = self._conclude("finished" if reason == "total_steps" else "stopped", reason)
        log.info("%s at %s after %s steps.", summary["status"].capitalize(), reason, f"{self.progress.steps:,}")
        log.info("Score it with: python -m rlzoo evaluate %s", shlex.quote(str(self.folder.path)))
        if reason != "total_steps":
            log.info("Continue with: python -m rlzoo %s", shlex.quote(f"resume={self.folder.path}"))
        return summary

    def close(self) -> None:
        self.saver.close()
        self.recorder.close()

    def _restore(self) -> dict[str, Any] | None:
        """Load what `resume` or `init_from` names, and return the recorder's state if there is one."""
        config, player = self.config, self.trainer.player
        self._saved_at = 0
        if config.resume:
            state = checkpoints.read(checkpoints.find(config.resume))
            self.trainer.load_state_dict(state)
            self._saved_at = self.progress.steps
            log.info("Resuming at step %s.", f"{self.progress.steps:,}")
            return state["recorder"]
        if config.init_from:
            state = checkpoints.read(checkpoints.find(config.init_from))
            load_weights(player.policy, player.transforms, state["players"][AGENT])
            if (entries := list(state["config"]["preprocess"])) != list(config.preprocess):
                log.warning("These weights were trained with other preprocess entries: %s.", ", ".join(entries))
            if config.init_optimizer:
                for key in OPTIMIZER_SHAPE:
                    if (value := state["config"]["optimizer"].get(key)) != config.optimizer.get(key):
                        raise ConfigError(f"init_optimizer=true needs optimizer.{key}={value}, as in that run.")
                player.optimizer.load_state_dict(state["players"][AGENT]["optimizer"])
        return None

    def _add_readers(self) -> None:
        config, collector, readers = self.config.log, self.trainer.collector, self.recorder.readers
        collector.tracing = config.records.tracing
        if team.rank() == 0:  # even with records off, since it removes any from after the checkpoint
            readers.append(Records(self.folder.path, config.records, collector.job, self.progress.steps).add)
        if config.actors.ever:
            readers.append(self.actor_scores.add)

    def _chores(self) -> list[Callable[[], None]]:
        config, progress = self.config, self.progress
        return [
            self.limits.agree,
            self.saver.check,
            Periodic(lambda: self.recorder.add(self.memory.measure()), progress, config.log.memory),
            Periodic(self.actor_scores.report, progress, config.log.actors),
            Periodic(self._add_histograms, progress, config.log.histograms),
            Periodic(self._dump, progress, config.log.dumps),
            Periodic(self._test, progress, config.test, at_end=True),
            Periodic(self._draw_levels, progress, config.log.pictures, at_end=True),
            Periodic(self._list_levels, progress, config.log.tables, at_end=True),
            Periodic(self.display.update, progress, config.log),
            Periodic(self._plot, progress, config.log.plots, at_end=True),
            Periodic(self._archive, progress, config.checkpoint.archive),
            Periodic(self._save, progress, config.checkpoint),
        ]

    def _test(self) -> None:
        curriculum, seed = self.trainer.curriculum, self.config.seed
        for name in curriculum.students if team.rank() == 0 else ():
            policy, result = curriculum.players[name].policy, Evaluation()
            agent = Agent(policy.for_acting(policy.device, policy.trunk_dtype), seed=seed)
            with closing(testing(agent, self.tests, self.config.test, seed, result)) as steps:
                if any(self.limits.signals.received for _ in steps):
                    return
            log.info(
                "Test%s at step %s: %s", "" if name == AGENT else f" of the {name}", f"{self.progress.steps:,}", result
            )
            self.recorder.add(result.metrics(), name)
        self.display.update()

    def _draw_levels(self) -> None:
        pictures = self.trainer.curriculum.pictures(self.config.log.pictures.count)
        if rows := {f"{sort} levels": row for sort, row in pictures.items() if row}:
            sheet = gallery.contact_sheet(rows)
            gallery.save_picture(self.folder.path / "levels", self.progress.steps, sheet)
            self.recorder.add_picture("levels", sheet)

    def _list_levels(self) -> None:
        if tables := self.trainer.curriculum.tables():
            gallery.save_tables(self.folder.path / "levels", self.progress.steps, tables)

    def _add_histograms(self) -> None:
        if snapshot := self.trainer.snapshot():
            self.recorder.add_histograms(snapshot.layers)
            self.recorder.add(snapshot.figures)

    def _dump(self) -> None:
        if snapshot := self.trainer.snapshot():
            gallery.save_tables(self.folder.path / "dumps", self.progress.steps, snapshot.batch)

    def _plot(self) -> None:
        from rlzoo.reports import plot  # only a run that plots pays for its imports

        self.display.update()
        if team.rank() == 0:
            plot(self.folder.path, points=self.config.log.plots.points)

    def _save(self) -> None:
        self._write(partial(checkpoints.save, self.folder.path, self.progress.steps, keep=self.config.checkpoint.keep))
        self._saved_at = self.progress.steps

    def _archive(self) -> None:
        self._write(partial(checkpoints.archive, self.folder.path, self.progress.steps))

    def _write(self, write: Callable[[State], None]) -> None:
        self.display.update()  # first, so that a resumed run's curve has no gap
        state = {"config": self.config.resolved(), "recorder": self.recorder.state_dict()}
        state |= self.trainer.state_dict()  # which takes all the learners
        if team.rank() == 0:
            self.saver.save(write, state)

    def _conclude(self, status: str, reason: str) -> dict[str, Any]:
        summary = self.recorder.summary(status) | {"reason": reason}
        self.folder.write_summary(summary)
        return summary


def _check_drawing(make_envs: MakeEnvs) -> None:
    """Environments are drawn as they are. Asking for ones that can draw might change the run."""
    with seeded_globals(0), closing(make_envs(1)) as probe:
        probe.reset([0])
        try:
            probe.render()
        except NotImplementedError:
            raise ConfigError(
                "log.records.render=true needs an environment that draws itself while it trains. For Gymnasium's, set "
                "env.kwargs.render_mode=rgb_array or ansi. On Atari leave it off: the observation is the screen."
            ) from None
