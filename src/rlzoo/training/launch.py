"""One launch of a run: restoring it, saving it, and how it ends."""

import logging
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from rlzoo import schema
from rlzoo.config.resuming import part_changes, with_moved_files
from rlzoo.config.run import RunConfig
from rlzoo.config.trust import named_modules
from rlzoo.errors import ConfigError, RlzooError
from rlzoo.monitoring.console import Display
from rlzoo.monitoring.recorder import Recorder
from rlzoo.player import AGENT
from rlzoo.runs import checkpoints
from rlzoo.runs.folder import RunFolder
from rlzoo.runs.interim import InterimSaves
from rlzoo.runs.logs import furthest_step
from rlzoo.runs.periodic import Periodic
from rlzoo.runs.saver import Saver, State
from rlzoo.runtime import distributed
from rlzoo.trainer import Trainer
from rlzoo.training.chores import Chores
from rlzoo.training.stopping import Limits, Signals

log = logging.getLogger(__name__)

Summary = dict[str, Any]


class Launch:
    """Building it loads what `resume` or `init_from` names. Only `run` changes the run's files."""

    def __init__(self, config: RunConfig, folder: RunFolder, trainer: Trainer, signals: Signals) -> None:
        self.config, self.folder, self.trainer, self.progress = config, folder, trainer, trainer.progress
        self.monitor = Chores(config, folder.path, trainer)
        self._resolved_config = config.resolved()
        self._saved_config: dict[str, Any] | None = None
        recorded = None
        if config.resume:
            recorded = self._resume(Path(config.resume).expanduser())
        elif config.init_from:
            self._start_from(config.init_from)
        self.limits = Limits(self.progress, signals, config.max_seconds, config.max_steps)
        self.recorder = Recorder(
            folder.path,
            config.log,
            self.progress,
            config.env.get("info_keys", ()),
            recorded,
            trainer.curriculum.metrics,
        )
        self.display = Display(self.recorder, self.limits.seconds_left)
        self.saver = Saver(background=config.checkpoint.background)
        self.interim = InterimSaves(self.progress)
        self._saved_at = self.progress.steps

    def run(self) -> Summary:
        """Train until a limit is reached, and return the summary."""
        self.limits.agree()
        steps = self.progress.steps
        trained = self.limits.reached() == "total_steps"
        earlier = distributed.all_gather(self.folder.read_summary())[0]
        furthest = distributed.all_gather(furthest_step(self.folder.path))[0]
        if trained and (furthest > steps or self._has_ended(earlier)):
            log.info("The run has already taken %s steps. Raise total_steps to go on.", f"{max(steps, furthest):,}")
            return earlier or self.recorder.summary("stopped") | {"reason": "nothing to do"}
        if furthest > steps:
            log.info("Steps %s to %s were never saved, so their rows are dropped.", f"{steps:,}", f"{furthest:,}")
        self.recorder.open()
        self.monitor.attach(self.display, self.limits)
        self.folder.record_launch(self._resolved_config, steps, self._saved_config)
        if not trained:
            self._train()
        reason = self.limits.reached() or ""
        summary = self.recorder.summary("finished" if reason == "total_steps" else "stopped") | {"reason": reason}
        if trained and earlier:
            summary["steps_per_second"] = earlier.get("steps_per_second")
        self.folder.write_summary(summary)
        if reason == "total_steps":
            self._finish()
        self._tell(summary)
        return summary

    def close(self) -> None:
        self.saver.close()
        self.monitor.close()
        self.recorder.close()

    def _resume(self, run_dir: Path) -> dict[str, Any]:
        """Load the newest checkpoint, and return the recorder's state."""
        file = checkpoints.find(run_dir)
        state = checkpoints.read(file)
        self.trainer.load_state_dict(state)
        self._saved_config = with_moved_files(state["config"], file)
        with suppress(ConfigError):  # a setting that an earlier release lacked is no change, so fill it in
            self._saved_config = schema.parse(RunConfig, self._saved_config).resolved()
        log.info("Resuming at step %s.", f"{self.progress.steps:,}")
        return state["recorder"]

    def _start_from(self, source: str) -> None:
        config, player = self.config, self.trainer.player
        state = checkpoints.read(checkpoints.find(source, name=None))
        player.start_from(state["players"][AGENT])
        if (entries := list(state["config"]["preprocess"])) != list(config.preprocess):
            log.warning("These weights were trained with other preprocess entries: %s.", ", ".join(entries))
        if config.init_optimizer:
            changes = part_changes("optimizer", state["config"]["optimizer"], config.optimizer, "optimizer")
            if change := next(changes, None):
                raise ConfigError(f"init_optimizer=true needs {change.key}={change.saved}, as in that run.")
            player.optimizer.load_state_dict(state["players"][AGENT]["optimizer"])

    def _has_ended(self, summary: Summary | None) -> bool:
        """Return whether a run with no steps left to take also has its summary and its last test."""
        if not summary:
            return False
        if self._saved_config and self.progress.steps < self._saved_config["total_steps"]:
            return True  # it stopped short of its budget, and has now been given a smaller one
        owes_a_test = self.config.test.ever and distributed.all_gather(self.recorder.lacks("test_return"))[0]
        return summary.get("status") == "finished" and not owes_a_test

    def _train(self) -> None:
        try:
            self.trainer.collector.wait_until_ready()
            if not self.config.resume:
                self._save()  # so that there is always a checkpoint to fall back on
            with self.display.showing(), self.monitor.memory.tracing():
                self.trainer.run(self.recorder, self._chores(), lambda: bool(self.limits.reached()))
                self._save()
                self.saver.wait()
        except KeyboardInterrupt:
            with suppress(RlzooError):
                self.recorder.flush()
            self._note_ending("stopped", "a second SIGINT, without saving")
            raise
        except Exception as error:
            log.exception("The run failed.")
            self._note_ending("failed", str(error))
            self._rescue()
            raise

    def _note_ending(self, status: str, reason: str) -> None:
        with suppress(RlzooError):  # a full disk must not hide what ended the run
            self.folder.write_summary(self.recorder.summary(status) | {"reason": reason})

    def _rescue(self) -> None:
        """Save what a failure has left whole. Writing may be what failed, so each part is tried on its own."""
        with suppress(RlzooError):
            self.display.update()
        with suppress(RlzooError):
            self.saver.wait()
        intact = not any(player.learning for player in self.trainer.curriculum.players.values())
        self.trainer.collector.failed |= distributed.world_size() > 1  # the others may be gone, so nothing can be asked
        if intact and self.progress.steps > self._saved_at and self.config.checkpoint.keep != 0:
            with suppress(RlzooError):
                self._write_newest()
                self.saver.wait()

    def _finish(self) -> None:
        """Make the last test and pictures. The checkpoint and the summary come first, so these can cost nothing."""
        try:
            self.monitor.finish()
        except Exception:
            log.exception("The last test or picture failed.")
            log.warning("Training is complete, though the last test or picture failed. Resuming repeats a test.")
            raise
        self.limits.agree()  # on any signal that came meanwhile

    def _tell(self, summary: Summary) -> None:
        log.info("%s at %s after %s steps.", summary["status"].capitalize(), summary["reason"], f"{summary['steps']:,}")
        if self.config.checkpoint.keep == 0:
            return
        trust = " trust=true" if self.config.trust or named_modules(self.config) else ""
        log.info("Score it with: python -m rlzoo evaluate %s%s", shlex.quote(str(self.folder.path)), trust)
        if summary["status"] != "finished":
            log.info("Continue with: python -m rlzoo %s%s", shlex.quote(f"resume={self.folder.path}"), trust)

    def _chores(self) -> list[Callable[[], None]]:
        config, progress = self.config.checkpoint, self.progress
        return [
            self.limits.agree,
            self.saver.check,
            self.recorder.flush_if_many,
            *self.monitor.chores(before_test=self._save_if_cheap),
            Periodic(self._archive, progress, config.archive),
            Periodic(self._save, progress, config),
            self._save_if_due,
        ]

    def _save_if_cheap(self) -> None:
        if self.interim.cheap and self.progress.steps > self._saved_at:
            self._save(interim=True)

    def _save_if_due(self) -> None:
        if self.config.checkpoint.every_seconds and self.interim.due and self.progress.steps > self._saved_at:
            self._save(interim=True)

    def _save(self, *, interim: bool = False) -> None:
        began = time.perf_counter()
        if interim:  # which adds no row of metrics, since timing decides when it comes
            self.recorder.flush()
        else:
            self.display.update()  # first, so that a resumed run's curve has no gap
        if self.config.checkpoint.keep != 0:
            self._write_newest()
        self.interim.note_save(distributed.all_gather(time.perf_counter() - began)[0], interim=interim)

    def _write_newest(self) -> None:
        steps, keep = self.progress.steps, self.config.checkpoint.keep
        self._write(partial(checkpoints.save, self.folder.path, steps, keep=keep, in_place_of=self.interim.step))
        self._saved_at = steps

    def _archive(self) -> None:
        self.display.update()
        self._write(partial(checkpoints.archive, self.folder.path, self.progress.steps))

    def _write(self, write: Callable[[State], None]) -> None:
        state = {"config": self._resolved_config, "recorder": self.recorder.state_dict()}
        state |= self.trainer.state_dict()  # which takes all the learners
        if distributed.rank() == 0:
            self.saver.save(write, state)
