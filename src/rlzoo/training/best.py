"""Keeping the agent that has done best in the periodic tests."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rlzoo.errors import ConfigError
from rlzoo.inference.agent import Agent
from rlzoo.runs import checkpoints
from rlzoo.runs.background import WriteQueue

# The settings under `test` that say when or how loudly it is played, and leave scores comparable.
_INCIDENTAL = ("every_", "verbose", "num_envs")


class BestAgent:
    def __init__(self, run_dir: Path, config: dict[str, Any], writes: WriteQueue, *, has_tests: bool) -> None:
        """`config` is the run's, resolved. A launch that changes the test starts the contest afresh."""
        self.path = checkpoints.best_path(run_dir)
        self.writes = writes
        self.is_kept = config["checkpoint"]["keep"] != 0
        self.test_return = -math.inf
        if has_tests and self.path.exists():
            saved = checkpoints.read(self.path, lazily=True, quietly=True)
            if "test_return" not in saved:
                raise ConfigError(f"The tests would replace {self.path}, which they did not write. Rename it first.")
            if _conditions(saved["config"]) == _conditions(config):
                self.test_return = saved["test_return"]

    def offer(self, test_return: float, copy_agent: Callable[[], Agent]) -> None:
        """Of agents that score the same, the later has trained more, and so is kept."""
        if not test_return >= self.test_return:
            return
        self.test_return = test_return
        if self.is_kept:
            state = copy_agent().state_dict() | {"test_return": test_return}
            self.writes.submit(partial(checkpoints.write, self.path), state)


def _conditions(config: dict[str, Any]) -> list[dict[str, Any]]:
    return [config["env"], {key: value for key, value in config["test"].items() if not key.startswith(_INCIDENTAL)}]
