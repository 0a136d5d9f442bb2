"""The learner's end of acting: weights go out, unrolls come back."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from operator import methodcaller
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field

from rlzoo.backends.actor import Actor, Job
from rlzoo.backends.overflow import Overflow, OverflowQueue
from rlzoo.backends.tracing import Tracing
from rlzoo.backends.weights import WeightBlock
from rlzoo.levels import Plan
from rlzoo.networks.acting import Acting
from rlzoo.runtime import distributed
from rlzoo.runtime.gpus import DeviceName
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
    workers: Count | None = None  # how many actors divide the environments; null lets the backend choose
    max_lag: Annotated[int, Field(ge=0, le=64)] = 0  # the unrolls that actors may run ahead; 0 is lock-step
    # What happens when the learner falls behind. Unless they `block`, actors go on, and timing decides what is learnt.
    overflow: Overflow = "block"
    queue_size: Count = 1  # the unrolls that may wait before one is discarded, unless `overflow` is `block`
    # Where actors run the network: `cpu`, `cuda` for the learner's GPU, or `cuda:N`. `auto` is the learner's device
    # for images, and otherwise the CPU.
    device: DeviceName = "auto"


class Collector(ABC):
    """What the `backend` group registers. A subclass only carries calls to its actors, and their results back.

    Unroll k is played with the weights that were current when unroll k - `max_lag` was asked for. Timing decides
    nothing, so an asynchronous run is as reproducible as one in lock-step, and at most `max_lag` + 1 calls are open.
    """

    Config: type = BackendConfig
    learns_in_workers = False  # whether each actor also learns, as in A3C

    def __init__(self, config: BackendConfig, job: Job) -> None:
        self.config = config
        self.job = job
        self.block = WeightBlock(job.policy)
        self.asked = 0  # unrolls, over the whole run
        self.collected = 0
        self.open_calls = 0  # unrolls that have been asked for and not yet received
        self.ready: deque[Unroll] = deque()  # taken from the actors early, for a checkpoint
        self.env_indices: list[range] = []  # of each actor
        self.tracing: Tracing | None = None  # set it to have unrolls traced
        self.failed = False  # stays set after an error, which leaves the actors in no state to be asked anything
        self.feeds_a_gpu = False
        self.discarded: list[UnrollStats] = []  # ahead of the last unroll collected
        self.overflow_queue: OverflowQueue | None = None
        if config.overflow != "block":
            produce = partial(self.play, config.max_lag)
            self.overflow_queue = OverflowQueue(produce, self.ready, config.queue_size, config.overflow, job.seed)
        self.interrupted: set[int] = set()  # the environments whose actors were replaced, until a curriculum takes note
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
        """Divide the environments among the actors, and return the indices that each has."""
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
        if self.overflow_queue:  # its thread may be reading while the block is next packed
            weights = weights.copy()
        self.published = (weights, self.collected)  # in one step, so that the thread sees weights with their version

    def collect(self, plan: Plan | None = None) -> Unroll:
        """Return the next unroll, with a trajectory for each environment. A plan needs lock-step."""
        self.failed = True
        if self.overflow_queue:
            unroll, self.discarded = self.overflow_queue.take()
        elif self.ready:
            self.ask_ahead(self.config.max_lag - len(self.ready))
            unroll = self.ready.popleft()
        else:
            unroll = self.play(self.config.max_lag, plan)
        self.collected += 1
        self.failed = False
        return unroll

    def pause(self) -> None:
        """Stop asking for unrolls, until the next `collect`."""
        if self.overflow_queue:
            self.overflow_queue.pause()

    def play(self, lag: int, plan: Plan | None = None) -> Unroll:
        """Return the oldest unroll that has been asked for, with `lag` more under way."""
        self.ask_ahead(lag, plan)
        return self._receive()

    def ask_ahead(self, lag: int, plan: Plan | None = None) -> None:
        """Ask for unrolls until `lag` + 1 are open."""
        while self.open_calls <= lag:
            self.submit(Play(self.asked, *self.published, plan, self.tracing))
            self.asked += 1
            self.open_calls += 1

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
        own_parts = self.ask(methodcaller("state_dict"))
        parts = list(chain(*distributed.all_gather(own_parts)))
        if all(part is not None for part in parts):
            state["envs"] = {key: torch.from_numpy(np.concatenate([part[key] for part in parts])) for key in parts[0]}
        return state | {"ready": [unroll.state_dict() for unroll in self.ready]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        dtype = self.job.policy.dtype
        self.ready.extend(Unroll.from_tensors(**saved).cast(dtype) for saved in state["ready"])
        self.collected = state["collected"]
        self.asked = state["asked"]
        if state["envs"] is not None:
            self.ask(methodcaller("load_state_dict", {key: rows.numpy() for key, rows in state["envs"].items()}))
        self.episodes_lost = state["envs"] is None and self.collected > 0
