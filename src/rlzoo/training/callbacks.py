"""The user's functions that are called after every cycle, and what they are shown."""

import math
from collections.abc import Callable, Iterable
from typing import Any, SupportsFloat

from rlzoo.config.objects import takes_one_argument
from rlzoo.errors import ConfigError
from rlzoo.inference.agent import Agent
from rlzoo.monitoring.config import ALWAYS_LOGGED
from rlzoo.monitoring.logger import MetricsLogger


class Status:
    """A run as it stands. Nothing is computed until it is asked for, so an idle callback costs next to nothing."""

    def __init__(self, logger: MetricsLogger, copy_agent: Callable[[], Agent], stop: Callable[[], None]) -> None:
        self._logger = logger
        self._copy_agent = copy_agent
        self._stop = stop
        self._agents: dict[int, Agent] = {}  # that of the present step, once it has been asked for
        self._own_metrics: set[str] = set()
        self.dir = logger.run_dir

    @property
    def steps(self) -> int:
        return self._logger.progress.steps

    @property
    def episodes(self) -> int:
        return self._logger.episodes

    @property
    def mean_return(self) -> float:
        """The mean of the last `log.window` episodes. Before the first it is NaN, with which no comparison holds."""
        return self._logger.mean_return(self._logger.config.window) if self._logger.returns else math.nan

    @property
    def metrics(self) -> dict[str, float]:
        """The latest value of each metric, such as `loss`, `test_return` or `info/is_success`."""
        return self._logger.present()

    @property
    def agent(self) -> Agent:
        """A copy of the agent with its present weights. Using or changing it does not change the run."""
        if self.steps not in self._agents:
            self._agents = {self.steps: self._copy_agent()}
        return self._agents[self.steps]

    def log(self, name: str, value: SupportsFloat) -> None:
        """Add to a curve of your own. A row of metrics has the mean of the values since the row before."""
        if name not in self._own_metrics:
            if not isinstance(name, str) or not name:
                raise ConfigError(f"status.log takes a name and a number, but the name is {name!r}.")
            if name in ALWAYS_LOGGED or name in self.metrics:
                raise ConfigError(f"The run already logs '{name}'. Give status.log another name, as in 'my/{name}'.")
            self._own_metrics.add(name)
        try:
            self._logger.add({name: float(value)})
        except (TypeError, ValueError):
            raise ConfigError(f"status.log takes one number for '{name}', not {value!r}.") from None

    def stop(self) -> None:
        """Have the run save and stop after this cycle. It can be resumed."""
        self._stop()


Callback = Callable[[Status], Any]


def checked_callbacks(callbacks: Callback | Iterable[Callback] | None) -> list[Callback]:
    if callbacks is None:
        return []
    listed = list(callbacks) if isinstance(callbacks, Iterable) and not isinstance(callbacks, str) else [callbacks]
    for callback in listed:
        if not takes_one_argument(callback):
            raise ConfigError(f"A callback is a function of one argument, the run's status, not {callback!r}.")
    return listed
