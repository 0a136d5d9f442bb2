"""The learner's end of acting: weights go out, unrolls come back."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from operator import methodcaller
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field

from rlzoo.backends.actor import Actor, Job
from rlzoo.backends.tracing import Tracing
from rlzoo.backends.weights import WeightBlock
from rlzoo.backends.writer import Overflow, Writer
from rlzoo.levels import Plan
from rlzoo.networks.acting import Acting
from rlzoo.runtime import distributed
from rlzoo.schema import Count, settings
from rlzoo.unroll import Unroll, UnrollStats

Call = Callable[[Actor], Any]


@dataclass(frozen=True)
class Play:
    """The call for an unroll."""

    number: int
    weights: Any
    version: int
    plan: Plan | None
    tracing: Tracing | None

    def __call__(self, actor: Actor) -> Unroll:
        return actor.unroll(self.number, self.weights, self.version, self.plan, self.tracing)


@settings
class BackendConfig:
    workers: Count | None = None  # the actors that share the environments; null lets the backend choose
    max_lag: Annotated[int, Field(ge=0, le=64)] = 0  # unrolls that actors run ahead of the learner; 0 is lock-step
    # What happens when the learner falls behind. Unless they `block`, actors go on, and timing decides what is learnt.
    overflow: Overflow = "block"
    queue_size: Count = 1  # the unrolls that may then wait, before one is discarded
    device: Literal["auto", "cpu", "cuda"] = "auto"  # of actors' inference; auto is the learner's for images


class Collector(ABC):
    """What the `backend` group registers. A subclass only carries calls to its actors, and their results back.

    Unroll k is played with the weights that were current when unroll k - `max_lag` was asked for. Timing decides
    nothing, so an asynchronous run is as reproducible as one in lock-step, and at most `max_lag` + 1 calls are open.
    """

    Config: type = BackendConfig
    learns_in_workers = False

    def __init__(self, config: Any, job: Job) -> None:
        self.config, self.job, self.block = config, job, WeightBlock(job.policy)
        self.asked = self.collected = self.open_calls = 0
        self.ready: deque[Unroll] = deque()  # taken from the actors early, for a checkpoint
        self.env_indices: list[range] = []  # of each actor
        self.tracing: Tracing | None = None  # set it to have unrolls traced
        self.failed = False
        self.feeds_a_gpu = False
        self.discarded: list[UnrollStats] = []  # ahead of the last unroll collected
        self.writer = None
        if config.overflow != "block":
            self.writer = Writer(
                partial(self.play, config.max_lag), self.ready, config.queue_size, config.overflow, job.seed
            )
        self.interrupted: set[int] = set()  # the slots whose actors have been replaced, until a curriculum takes note
        self.episodes_lost = False  # whether a checkpoint was loaded that could not hold the episodes in progress

    @abstractmethod
    def submit(self, call: Call) -> None:
        """Have every actor run `call` after those before it. Its arguments may be overwritten once this returns."""

    @abstractmethod
    def results(self) -> list[Any]:
        """Wait for the oldest open call, and return each actor's result. They need last only until the next submit."""

    @abstractmethod
    def close(self) -> None: ...

    def shares(self, default_workers: int) -> list[range]:
        """Settle and return each actor's slots."""
        own = distributed.shard(self.job.num_envs)
        workers = min(self.config.workers or default_workers, len(own))
        edges = [own.start + len(own) * worker // workers for worker in range(workers + 1)]
        self.env_indices = [range(*ends) for ends in pairwise(edges)]
        return self.env_indices

    def wait_until_ready(self) -> None:
        """Return once every actor has episodes in progress."""
        self.ask(methodcaller("start", self.asked))

    def publish(self, policy: Acting) -> None:
        self.feeds_a_gpu = policy.device.type == "cuda"
        weights = self.block.pack(policy)
        self.published = (weights.copy() if self.writer else weights), self.collected  # its thread may be reading

    def collect(self, plan: Plan | None = None) -> Unroll:
        """Return the next unroll, with a column for each environment. A plan needs lock-step."""
        self.failed = True  # until proved otherwise: an error leaves the actors in no state to be asked anything
        if self.writer:
            unroll, self.discarded = self.writer.take()
        elif self.ready:
            self.ask_ahead(self.config.max_lag - len(self.ready))
            unroll = self.ready.popleft()
        else:
            unroll = self.play(self.config.max_lag, plan)
        self.collected, self.failed = self.collected + 1, False
        return unroll

    def pause(self) -> None:
        """Stop asking for unrolls, until the next `collect`."""
        if self.writer:
            self.writer.pause()

    def play(self, lag: int, plan: Plan | None = None) -> Unroll:
        self.ask_ahead(lag, plan)
        return self._receive()

    def ask_ahead(self, lag: int, plan: Plan | None = None) -> None:
        while self.open_calls <= lag:
            self.submit(Play(self.asked, *self.published, plan, self.tracing))
            self.asked, self.open_calls = self.asked + 1, self.open_calls + 1

    def drain(self) -> None:
        """Set aside the unrolls that have been asked for."""
        while self.open_calls:
            self.ready.append(self._receive())

    def join(self, pieces: list[Unroll]) -> Unroll:
        """Return a copy of the actors' pieces, beside those of any other learners."""
        own = Unroll.join(pieces, pinned=self.feeds_a_gpu)
        return own if distributed.world_size() == 1 else Unroll.join(distributed.all_gather(own))

    def _receive(self) -> Unroll:
        self.open_calls -= 1
        return self.join(self.results())

    def ask(self, call: Call) -> list[Any]:
        """Return the results of `call`, after setting aside the unrolls that are ahead of it."""
        self.failed = True
        self.pause()
        self.drain()
        self.submit(call)
        results = self.results()
        self.failed = False
        return results

    def state_dict(self) -> dict[str, Any]:
        self.pause()
        state: dict[str, Any] = {"collected": self.collected, "asked": self.asked, "ready": [], "envs": None}
        if self.failed:
            return state
        parts = list(chain(*distributed.all_gather(self.ask(methodcaller("state_dict")))))
        if all(part is not None for part in parts):
            state["envs"] = {key: torch.from_numpy(np.concatenate([part[key] for part in parts])) for key in parts[0]}
        return state | {"ready": [unroll.state_dict() for unroll in self.ready]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        dtype = self.job.policy.dtype
        self.ready.extend(Unroll.from_tensors(**saved).cast(dtype) for saved in state["ready"])
        self.collected, self.asked = state["collected"], state["asked"]
        if state["envs"] is not None:
            self.ask(methodcaller("load_state_dict", {key: rows.numpy() for key, rows in state["envs"].items()}))
        self.episodes_lost = state["envs"] is None and self.collected > 0
