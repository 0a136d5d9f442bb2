"""One launch of a run: restoring it, training until a limit is reached, and how it ends."""

import copy
import logging
import shlex
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from rlzoo import schema
from rlzoo.config import objects
from rlzoo.config.resuming import with_moved_files
from rlzoo.config.run import RunConfig
from rlzoo.config.trust import needs_trust, needs_trust_to_resume
from rlzoo.errors import ConfigError, RlzooError
from rlzoo.inference.agent import Agent
from rlzoo.inference.origin import Origin
from rlzoo.inference.scores import Evaluation
from rlzoo.monitoring.console import ProgressDisplay
from rlzoo.monitoring.logger import MetricsLogger
from rlzoo.runs import checkpoints
from rlzoo.runs.folder import RunFolder
from rlzoo.runs.log_files import furthest_step
from rlzoo.runtime import distributed
from rlzoo.trainer import Trainer
from rlzoo.training.best import BestAgent
from rlzoo.training.callbacks import Callback, Status
from rlzoo.training.chores import Chores
from rlzoo.training.saver import Saver
from rlzoo.training.signals import Signals
from rlzoo.training.stopping import Agreement, Limits
from rlzoo.training.warm_start import start_from

log = logging.getLogger(__name__)

Summary = dict[str, Any]

GOAL = "stop_at_return"  # as the reason for which a run ended


class Launch:
    """Building it loads what `resume` or `init_from` names. Only `run` changes the run's files."""

    def __init__(
        self,
        config: RunConfig,
        folder: RunFolder,
        trainer: Trainer,
        signals: Signals,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        self.callbacks = callbacks
        self.config = config
        self.folder = folder
        self.trainer = trainer
        self.progress = trainer.progress
        self.chores = Chores(config, folder.path, trainer, signals)

        self._summary: Summary | None = None  # once the launch has ended well
        self._saved_config: dict[str, Any] | None = None
        logger_state = None
        if config.resume:
            logger_state = self._resume(Path(config.resume).expanduser())
        elif config.init_from:
            start_from(config.init_from, config, trainer.player)

        # These start from the counters, and so come after restoring.
        self.agreement = Agreement(self.progress, signals)
        self.limits = Limits(self.progress, self.agreement, config.max_seconds, config.max_steps)
        self.logger = MetricsLogger(
            folder.path,
            config.log,
            self.progress,
            info_keys=config.env.get("info_keys", ()),
            state=logger_state,
            gauges=trainer.curriculum.metrics,
        )
        self.display = ProgressDisplay(self.logger, self.limits.seconds_left)
        self.logger.on_row.append(self.display.show_row)
        self.saver = Saver(config, folder.path, trainer, self.logger, self.agreement.seconds)
        self.best = BestAgent(folder.path, self.saver.resolved_config, self.saver.writes, has_tests=config.test.ever)
        self.chores.on_test.append(self._note_test)
        self.status = Status(self.logger, self._copy_agent, partial(self.agreement.ask_to_end, "callback"))

    def run(self) -> Summary:
        """Train until a limit is reached, and return the summary."""
        self._check_goal()
        self.agreement.update()
        steps = self.progress.steps
        is_trained = steps >= self.progress.total_steps or self.agreement.request == GOAL
        # Only the first learner has the run's folder.
        earlier_summary = distributed.all_gather(self.folder.read_summary())[0]
        furthest = distributed.all_gather(furthest_step(self.folder.path))[0]
        if is_trained and (furthest > steps or self._has_ended(earlier_summary)):
            limit = self.limits.reached()
            log.info("The run has already taken %s steps. Raise %s to go on.", f"{max(steps, furthest):,}", limit)
            return earlier_summary or self.logger.summary("stopped", "nothing to do")
        if furthest > steps:
            log.info("Steps %s to %s were never saved, so their rows are dropped.", f"{steps:,}", f"{furthest:,}")

        self.logger.open()
        self.chores.start(self.logger, self.agreement)
        self.folder.record_launch(self.saver.resolved_config, steps, self._saved_config)
        if not is_trained:
            self._train()

        reason = self.limits.reached() or ""
        status = "finished" if reason in ("total_steps", GOAL) else "stopped"
        summary = distributed.all_gather(self.logger.summary(status, reason))[0]  # as the learners' clocks differ
        if is_trained and earlier_summary:
            summary["steps_per_second"] = earlier_summary.get("steps_per_second")
        self.folder.write_summary(summary)
        if status == "finished":
            self._finish()
        self._log_next_commands(summary)
        self._summary = summary
        return summary

    def close(self) -> None:
        self.saver.close()
        self.chores.close(self._summary)
        self.logger.close()

    def _resume(self, run_dir: Path) -> dict[str, Any]:
        """Load the newest checkpoint, and return the logger's state."""
        file = checkpoints.find(run_dir)
        state = checkpoints.read(file)
        self.trainer.load_state_dict(state)
        self._saved_config = with_moved_files(state["config"], file)
        with suppress(ConfigError):  # a setting that an earlier release lacked is no change, so fill it in
            self._saved_config = schema.parse(RunConfig, self._saved_config).resolved()
        log.info("Resuming at step %s.", f"{self.progress.steps:,}")
        return state["recorder"]

    def _has_ended(self, summary: Summary | None) -> bool:
        """Return whether a run with no steps left to take also has its summary and its last test."""
        if not summary:
            return False
        if self._saved_config and self.progress.steps < self._saved_config["total_steps"]:
            return True  # it stopped short of its budget, and has now been given a smaller one
        owes_a_test = self.config.test.ever and distributed.all_gather(self.logger.lacks("test_return"))[0]
        return summary.get("status") == "finished" and not owes_a_test

    def _train(self) -> None:
        after_each_cycle = [
            self.agreement.update,
            self.saver.writes.check,
            self.logger.flush_if_many,
            *self.chores.periodic(before_test=self.saver.save_if_cheap, before_row=self._look),
            *self.saver.chores(),
        ]
        try:
            self.trainer.collector.wait_until_ready()
            if not self.config.resume:
                self.saver.save()  # so that there is always a checkpoint to fall back on
            with self.display.showing(), self.chores.memory.tracing():
                self.trainer.run(self.logger, after_each_cycle, should_stop=lambda: bool(self.limits.reached()))
                self.saver.save()
                self.saver.writes.wait()
        except KeyboardInterrupt:
            with suppress(RlzooError):
                self.logger.flush()
            self._note_ending("stopped", "a second SIGINT, without saving")
            raise
        except Exception as error:
            log.exception("The run failed.")
            self._note_ending("failed", str(error))
            self._save_what_is_whole()
            raise

    def _look(self) -> None:
        self._check_goal()
        for callback in self.callbacks:
            callback(self.status)

    def _copy_agent(self) -> Agent:
        player = self.trainer.player
        learner_state = {"transforms": player.transforms.state_dict(), "models": player.algorithm.models.state_dict()}
        config = self.saver.resolved_config | {"trust": True}  # its environment is being played already
        origin = Origin(config, objects.in_use(), self.progress.steps, copy.deepcopy(learner_state))
        scale = player.transforms.reward_scale
        return Agent(player.policy.for_acting(), reward_scale=scale, seed=self.config.seed, origin=origin)

    def _note_test(self, result: Evaluation) -> None:
        self.best.offer(result.mean, self._copy_agent)

    def _check_goal(self) -> None:
        """A few lucky episodes at the start must not end a run, so the window has to be full."""
        goal = self.config.stop_at_return
        if goal is None:
            return
        window = self.config.log.window
        if self.config.test.ever:
            is_reached = self.best.test_return >= goal
        else:
            is_reached = len(self.logger.returns) >= window and self.logger.mean_return(window) >= goal
        if is_reached:
            self.agreement.ask_to_end(GOAL)

    def _note_ending(self, status: str, reason: str) -> None:
        with suppress(RlzooError):  # a full disk must not hide what ended the run
            self.folder.write_summary(self.logger.summary(status, reason))

    def _save_what_is_whole(self) -> None:
        """Writing may be what failed, so each part is tried on its own."""
        with suppress(RlzooError):
            self.logger.write_row()
        with suppress(RlzooError):
            self.saver.writes.wait()
        if distributed.world_size() > 1:
            self.trainer.collector.failed = True  # the other learners may be gone, so nothing can be asked of them
        failed_in_an_update = any(player.learning for player in self.trainer.curriculum.players.values())
        if not failed_in_an_update:
            with suppress(RlzooError):
                self.saver.save_after_failure()

    def _finish(self) -> None:
        """Make the last test and pictures. The checkpoint and the summary came first, so a failure loses nothing."""
        try:
            self.chores.finish()
            self.saver.writes.wait()
        except Exception:
            log.exception("The last test or picture failed.")
            log.warning("Training is complete, though the last test or picture failed. Resuming repeats a test.")
            raise
        self.agreement.update()  # on any signal that came meanwhile

    def _log_next_commands(self, summary: Summary) -> None:
        log.info("%s at %s after %s steps.", summary["status"].capitalize(), summary["reason"], f"{summary['steps']:,}")
        if summary["status"] == "finished" and not summary["updates"]:
            log.warning("The run finished before its first update, so its agent is untrained.")
        if self.config.checkpoint.keep == 0:
            return
        if given := objects.labelled_in(self.config):
            arguments = "".join(f", {name}=..." for name in given)
            log.info("Score it with: rlzoo.evaluate(%r%s)", str(self.folder.path), arguments)
            return
        trust = " trust=true" if self.config.trust or needs_trust(self.config) else ""
        log.info("Score it with: python -m rlzoo evaluate %s%s", shlex.quote(str(self.folder.path)), trust)
        if summary["status"] != "finished":
            trust = " trust=true" if self.config.trust or needs_trust_to_resume(self.config) else ""
            log.info("Continue with: python -m rlzoo %s%s", shlex.quote(f"resume={self.folder.path}"), trust)
