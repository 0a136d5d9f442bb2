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
    timeout: Positive = 60.0  # the seconds that a busy actor may go without a step before it counts as stuck
    restarts: Whole = 10  # how many lost actors may be replaced within any hour
    # With `max_lag` above 0, take each actor's unrolls as they come, so that none waits for another. Timing then
    # affects what is learnt. Several learners always keep their actors in step.
    independent: bool = False


class ActorLost(RunError):
    """An actor crashed, was killed or is stuck, and another might do better."""


def allowed_silence(timeout: float, progress: int) -> float:
    """Return the seconds that a busy actor may go without a step. `progress` is its `Host`'s."""
    has_stepped = progress > 1
    return timeout if has_stepped else START_UP_ALLOWANCE * timeout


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
    """A subclass calls `start_actors` once it can `spawn`."""

    Config: type = RemoteConfig
    config: RemoteConfig

    def __init__(self, config: RemoteConfig, job: Job) -> None:
        super().__init__(config, job)
        self.independent = config.independent and config.max_lag > 0 and distributed.world_size() == 1
        self.remotes: list[Remote] = []
        self.messages: list[deque[Any]] = []  # that each actor has yet to answer
        self._order: list[int] = []  # in which actors are heard, when several are ready
        self._next_index: list[int] = []  # of the unroll that each independent actor is to play next
        self._has_answered: set[int] = set()
        self._loss_times: list[float] = []
        self._last_check = time.monotonic()

    @abstractmethod
    def spawn(self, number: int, env_indices: range) -> Remote:
        """Start the actor of that number, without waiting for it."""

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

    def start_actors(self) -> None:
        """Start an actor for each range of environments that `shares` has settled."""
        for number, env_indices in enumerate(self.env_indices):
            self.messages.append(deque())
            self._order.append(number)
            self._next_index.append(0)
            self.remotes.append(self.spawn(number, env_indices))

    def submit(self, call: Call) -> None:
        for_all = None if self.independent else self.message(call, 0)
        for number in range(len(self.remotes)):
            self._send(number, for_all or self.message(call, number))

    def results(self) -> list[Any]:
        found: dict[int, Any] = {}
        while len(found) < len(self.remotes):
            awaited = [number for number in self._order if number not in found]
            number, result = self._first_answer(awaited)
            found[number] = result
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
        actors = len(self.remotes)
        for start in range(0, len(pieces), actors):
            self.ready.append(Unroll.join(pieces[start : start + actors]))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._next_index = [self.asked] * len(self.remotes)

    def _piece(self, numbers: list[int]) -> Unroll:
        """Return the unroll of the first of these actors to answer, marked with its environments."""
        number, unroll = self._first_answer(numbers)
        self._order.remove(number)
        self._order.append(number)  # so that each has its turn
        env_index = torch.tensor(self.env_indices[number]).expand(unroll.length, -1)
        marked = replace(unroll, extras=unroll.extras | {"env_index": env_index})
        return Unroll.join([marked])  # a copy, since the result lasts only until the next call

    def _send(self, number: int, message: Any) -> None:
        self.messages[number].append(message)
        self.remotes[number].send(message)

    def _first_answer(self, numbers: list[int]) -> tuple[int, Any]:
        """Return the first of these actors to answer, and its result."""
        while True:
            ready = self.wait([self.remotes[number] for number in numbers], POLL_SECONDS)
            now = time.monotonic()
            # Capped, so that suspending a run, or a long update, blames nobody.
            seconds = min(now - self._last_check, 2 * POLL_SECONDS)
            self._last_check = now
            # The silent ones come first, or an actor that is always ready would keep them from being checked.
            for number in sorted(numbers, key=lambda number: self.remotes[number] in ready):
                try:
                    if self.remotes[number] in ready:
                        result = self.remotes[number].receive()
                        self.messages[number].popleft()
                        self._has_answered.add(number)
                        return number, result
                    self.remotes[number].check(seconds)
                except ActorLost as loss:
                    self._replace(number, loss)

    def _replace(self, number: int, loss: ActorLost) -> None:
        now = time.monotonic()
        self._loss_times = [moment for moment in [*self._loss_times, now] if now - moment < RESTART_WINDOW]
        if number not in self._has_answered or not self.collected:  # one that fails from the start would fail again
            raise loss
        if len(self._loss_times) > self.config.restarts:
            raise RunError(
                f"{loss}\nThat is more than backend.restarts={self.config.restarts} within an hour."
            ) from None
        log.warning("%s\nAnother takes its place, and its episodes restart.", loss)
        self.remotes[number].end(now)
        self.remotes[number] = self.spawn(number, self.env_indices[number])
        self.interrupted.update(self.env_indices[number])
        for message in self.messages[number]:
            self.remotes[number].send(message)
