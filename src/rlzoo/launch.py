"""One launch of a run: restoring it, saving it, and how it ends."""

import logging
import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from rlzoo import schema, team
from rlzoo.config.resuming import part_changes
from rlzoo.config.run import RunConfig
from rlzoo.errors import ConfigError, RunError
from rlzoo.monitor import Monitor
from rlzoo.player import AGENT, load_weights
from rlzoo.runs import checkpoints
from rlzoo.runs.console import Display
from rlzoo.runs.folder import RunFolder
from rlzoo.runs.periodic import Periodic
from rlzoo.runs.recorder import Recorder
from rlzoo.runs.saver import Saver, State
from rlzoo.runs.stopping import Limits, Signals
from rlzoo.trainer import Trainer

log = logging.getLogger(__name__)


class Launch:
    def __init__(self, config: RunConfig, folder: RunFolder, trainer: Trainer, signals: Signals) -> None:
        self.config, self.folder, self.trainer, self.progress = config, folder, trainer, trainer.progress
        self.monitor = Monitor(config, folder.path, trainer)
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
        self.monitor.attach(self.display)
        self.saver = Saver(background=config.checkpoint.background)

    def run(self) -> dict[str, Any]:
        """Train until a limit is reached, and return the summary."""
        self.limits.agree()
        if self.limits.reached() == "total_steps" and (summary := team.gather(self.folder.read_summary())[0]):
            log.info("The run has already taken %s steps. Raise total_steps to go on.", f"{self.progress.steps:,}")
            return summary
        self.folder.record_launch(self.config.resolved(), self.progress.steps, self._saved_config)
        try:
            self.trainer.collector.wait_until_ready()
            if not self.config.resume:
                self._save()  # so that there is always a checkpoint to fall back on
            with self.display.showing(), self.monitor.memory.tracing():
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
        if self.config.checkpoint.keep == 0:
            return summary
        trust = " trust=true" if ":" in str(self.config.env.get("id")) else ""  # it is the user's own module
        log.info("Score it with: python -m rlzoo evaluate %s%s", shlex.quote(str(self.folder.path)), trust)
        if reason != "total_steps":
            log.info("Continue with: python -m rlzoo %s%s", shlex.quote(f"resume={self.folder.path}"), trust)
        return summary

    def close(self) -> None:
        self.saver.close()
        self.monitor.close()
        self.recorder.close()

    def _restore(self) -> dict[str, Any] | None:
        """Load what `resume` or `init_from` names, and return the recorder's state if there is one."""
        config, player = self.config, self.trainer.player
        self._saved_at = 0
        self._saved_config: dict[str, Any] | None = None
        if config.resume:
            state = checkpoints.read(checkpoints.find(config.resume))
            self.trainer.load_state_dict(state)
            self._saved_at = self.progress.steps
            self._saved_config = state["config"]
            with suppress(ConfigError):  # a setting that an earlier release lacked is no change, so fill it in
                self._saved_config = schema.parse(RunConfig, state["config"]).resolved()
            log.info("Resuming at step %s.", f"{self.progress.steps:,}")
            return state["recorder"]
        if config.init_from:
            state = checkpoints.read(checkpoints.find(config.init_from))
            load_weights(player.policy, player.transforms, state["players"][AGENT])
            if (entries := list(state["config"]["preprocess"])) != list(config.preprocess):
                log.warning("These weights were trained with other preprocess entries: %s.", ", ".join(entries))
            if config.init_optimizer:
                changes = part_changes("optimizer", state["config"]["optimizer"], config.optimizer, "optimizer")
                if change := next(changes, None):
                    raise ConfigError(f"init_optimizer=true needs {change.key}={change.saved}, as in that run.")
                player.optimizer.load_state_dict(state["players"][AGENT]["optimizer"])
        return None

    def _chores(self) -> list[Callable[[], None]]:
        config, progress = self.config.checkpoint, self.progress
        saves = [Periodic(self._archive, progress, config.archive), Periodic(self._save, progress, config)]
        return [self.limits.agree, self.saver.check, *self.monitor.chores(), *saves]

    def _save(self) -> None:
        if (keep := self.config.checkpoint.keep) == 0:
            self.display.update()
        else:
            self._write(partial(checkpoints.save, self.folder.path, self.progress.steps, keep=keep))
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
