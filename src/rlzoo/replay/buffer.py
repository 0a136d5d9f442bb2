"""Storage with an insertion rule and a sampling rule."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

from rlzoo.errors import RunError
from rlzoo.replay.config import BufferConfig
from rlzoo.replay.insertion import Oldest
from rlzoo.replay.replay import Lens
from rlzoo.replay.sampling import Uniform
from rlzoo.replay.storage import Storage
from rlzoo.unroll import Unroll


class Order(NamedTuple):
    """The candidates of a draw, before they are decoded. It holds their bytes, so it outlasts their eviction."""

    wanted: int  # how many of the M candidates are to be replayed
    tickets: np.ndarray  # [M, 2] each one's index and `born`, which together show whether it is still stored
    blocks: list[bytes]


class Buffer:
    """A draw has two halves, `order` and `select`, so that the decoding between them can be done in the background."""

    def __init__(self, config: BufferConfig, capacity: int, lens: Lens) -> None:
        """`capacity` counts trajectories."""
        self.storage = Storage(capacity, config.compression)
        self.insertion: Oldest = config.insertion_rule(config, self.storage, lens)
        self.sampling: Uniform = config.sampling_rule(config, self.storage, lens)
        self.draws = 0

    def insert(self, blocks: list[bytes], priorities: list[float]) -> None:
        storage = self.storage
        free = range(len(storage), min(len(storage) + len(blocks), storage.capacity))
        without_room = blocks[len(free) :]
        victims = self.insertion.victims(without_room) if without_room else ()
        for index, block, priority in zip(chain(free, victims), blocks, priorities, strict=True):
            storage.put(index, block, priority)
            self._tell_rules(index)

    def order(self, count: int) -> Order:
        """Begin a draw of `count` trajectories."""
        storage = self.storage
        self.draws += 1
        indices = self.sampling.candidates(count, self.draws)
        if len(indices) < count:
            rule = type(self.sampling).__name__
            raise RunError(f"{rule}.candidates gave {len(indices)} indices, but must give at least {count}.")
        tickets = np.column_stack([indices, storage.born[indices]])
        return Order(count, tickets, [storage.blocks[index] for index in indices])

    def select(self, order: Order, candidates: Unroll) -> tuple[Unroll, np.ndarray]:
        """Return the trajectories chosen from an order's decoded blocks, and their tickets."""
        uses = self.storage.uses
        tickets = order.tickets
        if len(tickets) > order.wanted:
            kept = self.sampling.select(candidates, uses[tickets[:, 0]], order.wanted)
            candidates = candidates.select(torch.from_numpy(kept))
            tickets = tickets[kept]
        np.add.at(uses, tickets[self._still_stored(tickets), 0], 1)
        return candidates, tickets

    def prioritize(self, tickets: np.ndarray, priorities: np.ndarray) -> None:
        """Give new priorities to those of the trajectories that have not been evicted since they were drawn."""
        stored = self._still_stored(tickets)
        for index, priority in zip(tickets[stored, 0].tolist(), priorities[stored], strict=True):
            self.storage.priorities[index] = priority
            self.insertion.prioritized(index)
            self.sampling.prioritized(index)

    def _still_stored(self, tickets: np.ndarray) -> np.ndarray:
        indices, born = tickets.T
        return self.storage.born[indices] == born

    def _tell_rules(self, index: int) -> None:
        for rule in (self.insertion, self.sampling):
            rule.stored(index)
            rule.prioritized(index)

    def state_dict(self) -> dict[str, Any]:
        return self.storage.state_dict() | {"draws": self.draws}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.storage.load_state_dict(state)
        self.draws = state["draws"]
        for index in state["born"].argsort().tolist():
            self._tell_rules(index)
