"""Scoring the agent as it trains, on episodes that it does not learn from."""

import logging
from contextlib import closing

from rlzoo.config.env_factories import build_tests
from rlzoo.config.overrides import merged
from rlzoo.config.run import RunConfig
from rlzoo.inference.agent import Agent
from rlzoo.inference.episodes import running_tests
from rlzoo.inference.scores import Evaluation
from rlzoo.monitoring.logger import MetricsLogger
from rlzoo.monitoring.window import Window
from rlzoo.player import AGENT
from rlzoo.runtime import distributed
from rlzoo.trainer import Trainer
from rlzoo.training.signals import Signals

log = logging.getLogger(__name__)


class Tester:
    """The first learner plays the tests, and any others wait for it."""

    def __init__(self, config: RunConfig, trainer: Trainer, signals: Signals) -> None:
        self.config = config
        self.trainer = trainer
        self.signals = signals
        # Factories of environments: the main test's under "", and each zero-shot test's under its name.
        self.tests = build_tests(config, merged(config.env, config.test.env), config.test.levels, trainer.player.policy)
        self._meeting: distributed.Meeting | None = None

    def start(self) -> None:
        if self.config.test.ever:
            self._meeting = distributed.Meeting()

    def test(self, logger: MetricsLogger, window: Window | None) -> Evaluation | None:
        """Give each student's result to `logger`, and return the agent's, unless a signal comes first."""
        results = self._test_students(window) if distributed.rank() == 0 else {}
        for name, result in results.items():
            logger.add(result.metrics(), name)
        if self._meeting:
            self._meeting.wait()
        return results.get(AGENT)

    def close(self) -> None:
        if self._meeting:
            self._meeting.close()

    def _test_students(self, window: Window | None) -> dict[str, Evaluation]:
        if zero_shot_names := [name for name in self.tests if name]:
            log.info("Testing, also on %s.", ", ".join(zero_shot_names))
        results = {}
        for name in self.trainer.curriculum.students:
            result = self._test_student(name, window)
            if result is None:
                return {}
            whose = "" if name == AGENT else f" of the {name}"
            log.info("Test%s at step %s: %s", whose, f"{self.trainer.progress.steps:,}", result)
            results[name] = result
        return results

    def _test_student(self, name: str, window: Window | None) -> Evaluation | None:
        seed = self.config.seed
        agent = Agent(self.trainer.curriculum.players[name].policy.for_acting(), seed=seed)
        result = Evaluation()
        steps = running_tests(agent, self.tests, self.config.test, seed, result, render=bool(window))
        with closing(steps):
            for envs in steps:
                if self.signals.received:
                    return None
                if window and window.open:
                    window.show(envs.render())
        return result
