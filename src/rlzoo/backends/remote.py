"""Actors in other processes: waiting for them, and replacing those that are lost."""

import logging
import pickle
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cloudpickle
import torch

from rlzoo.backends.actor import Job
from rlzoo.backends.collector import BackendConfig, Call, Collector, Play
from rlzoo.errors import ConfigError, RunError
from rlzoo.levels import Plan
from rlzoo.runtime import distributed
from rlzoo.schema import Positive, Whole, settings
from rlzoo.unroll import Unroll

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
START_UP_ALLOWANCE = 10  # times the timeout, for making environments and for their first reset
RESTART_WINDOW = 3600  # seconds


@settings
class RemoteConfig(BackendConfig):
    timeout: Positive = 60.0  # seconds without a step, with work to do, before an actor counts as stuck
    restarts: Whole = 10  # lost actors that are replaced within any hour
    # With max_lag, take each actor's unrolls as they come, so that none waits for another. Timing then counts.
    # Several learners always keep their actors in step.
    independent: bool = False


class ActorLost(RunError):
    """An actor crashed, was killed or is stuck, and another might do better."""


class Remote(ABC):
    """The learner's handle on one actor, which answers its messages in order."""

    @abstractmethod
    def send(self, message: Any) -> None: ...

    @abstractmethod
    def receive(self) -> Any:
        """Return the oldest result, which is ready, or raise `ActorLost`."""

    @abstractmethod
    def check(self, seconds: float) -> None:
        """Note so many more seconds without a result, and raise `ActorLost` if none will come."""

    @abstractmethod
    def end(self, deadline: float) -> None: ...


class RemoteCollector(Collector):
    """A subclass calls `hire` once it can `spawn`."""

    Config: type = RemoteConfig

    def __init__(self, config: Any, job: Job) -> None:
        super().__init__(config, job)
        self.independent = config.independent and config.max_lag > 0 and distributed.world_size() == 1
        self.remotes: list[Remote] = []
        self._losses: deque[float] = deque()
        self._checked = time.monotonic()

    @abstractmethod
    def spawn(self, number: int, slots: range) -> Remote: ...

    @abstractmethod
    def message(self, call: Call, number: int) -> Any:
        """Return a call in the form to send. It must stay good while it is open, to be sent again if need be."""

    @abstractmethod
    def wait(self, remotes: Sequence[Any], seconds: float) -> list[Any]:
        """Return those that are ready, as soon as any is."""

    def pickled_job(self) -> bytes:
        try:
            return cloudpickle.dumps(self.job)  # by value for classes from a notebook or a script
        except (TypeError, pickle.PicklingError) as error:
            raise ConfigError(f"The environment cannot be sent to actors ({error}). Use backend=inline.") from error

    def hire(self) -> None:
        """Start an actor for each of the `shares`."""
        self.messages = [deque[Any]() for _ in self.env_indices]
        self._order, self._proven, self._next_index = (
            list(range(len(self.env_indices))),
            set[int](),
            [0] * len(self.env_indices),
        )
        self.remotes.extend(self.spawn(number, slots) for number, slots in enumerate(self.env_indices))

    def submit(self, call: Call) -> None:
        shared = None if self.independent else self.message(call, 0)
        for number in range(len(self.remotes)):
            self._send(number, shared or self.message(call, number))

    def results(self) -> list[Any]:
        found: dict[int, Any] = {}
        while len(found) < len(self.remotes):
            found.update([self._next([number for number in self._order if number not in found])])
        return [found[number] for number in range(len(found))]

    def close(self) -> None:
        deadline = time.monotonic() + (0.2 if self.failed else 3)
        for remote in self.remotes:
            remote.end(deadline)

    def ask_ahead(self, lag: int, plan: Plan | None = None) -> None:
        if not self.independent:
            super().ask_ahead(lag, plan)
            return
        for number, messages in enumerate(self.messages):
            while len(messages) <= lag:
                call = Play(self._next_index[number], *self.published, None, self.tracing)
                self._send(number, self.message(call, number))
                self._next_index[number] += 1
        self.asked = max(self._next_index)

    def play(self, lag: int, plan: Plan | None = None) -> Unroll:
        if not self.independent:
            return super().play(lag, plan)
        pieces = []
        for _ in self.remotes:  # as many pieces as there are actors, whichever they come from
            self.ask_ahead(lag)
            pieces.append(self._piece(self._order))
        self.ask_ahead(lag - 1)
        return self.join(pieces)

    def drain(self) -> None:
        super().drain()
        pieces = []
        while busy := [number for number in self._order if self.messages[number]]:
            pieces.append(self._piece(busy))
        self.ready.extend(
            Unroll.join(pieces[start : start + len(self.remotes)]) for start in range(0, len(pieces), len(self.remotes))
        )

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._next_index = [self.asked] * len(self.remotes)

    def _piece(self, numbers: list[int]) -> Unroll:
        number, unroll = self._next(numbers)
        self._order.append(self._order.pop(self._order.index(number)))  # so that each has its turn
        slots = torch.tensor(self.env_indices[number]).expand(unroll.length, -1)
        return Unroll.join([replace(unroll, extras=unroll.extras | {"env_index": slots})])  # a copy, that lasts

    def _send(self, number: int, message: Any) -> None:
        self.messages[number].append(message)
        self.remotes[number].send(message)

    def _next(self, numbers: list[int]) -> tuple[int, Any]:
        """Return the first of these actors to answer, and its result."""
        while True:
            ready, now = self.wait([self.remotes[number] for number in numbers], POLL_SECONDS), time.monotonic()
            # Capped, so that suspending a run, or a long update, blames nobody.
            seconds, self._checked = min(now - self._checked, 2 * POLL_SECONDS), now
            for number in sorted(numbers, key=lambda number: self.remotes[number] in ready):
                try:
                    if self.remotes[number] in ready:
                        result = self.remotes[number].receive()
                        self.messages[number].popleft()
                        self._proven.add(number)
                        return number, result
                    self.remotes[number].check(seconds)
                except ActorLost as loss:
                    self._replace(number, loss)

    def _replace(self, number: int, loss: ActorLost) -> None:
        now = time.monotonic()
        self._losses = deque(moment for moment in [*self._losses, now] if now - moment < RESTART_WINDOW)
        if number not in self._proven or not self.collected:  # one that fails from the start would fail again
            raise loss
        if len(self._losses) > self.config.restarts:
            raise RunError(
                f"{loss}\nThat is more than backend.restarts={self.config.restarts} within an hour."
            ) from None
        log.warning("%s\nAnother takes its place, and its episodes restart.", loss)
        self.remotes[number].end(now)
        self.remotes[number] = self.spawn(number, self.env_indices[number])
        self.interrupted.update(self.env_indices[number])
        for message in self.messages[number]:
            self.remotes[number].send(message)
