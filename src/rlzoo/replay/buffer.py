"""Storage with an insertion rule and a sampling rule."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

from rlzoo.replay.config import BufferConfig
from rlzoo.replay.insertion import INSERTIONS
from rlzoo.replay.replay import Lens
from rlzoo.replay.sampling import SAMPLINGS
from rlzoo.replay.storage import Storage
from rlzoo.unroll import Unroll


class Order(NamedTuple):
    """The candidates of a draw. It holds their bytes, so it stays good if their slots are given to others."""

    wanted: int
    tickets: np.ndarray  # [M, 2] each one's slot and birth
    blocks: list[bytes]


class Buffer:
    def __init__(self, config: BufferConfig, capacity: int, lens: Lens) -> None:
        """`capacity` counts columns."""
        self.storage, self.draws = Storage(capacity, config.compression), 0
        self.insertion = INSERTIONS[config.insertion](config, self.storage, lens)
        self.sampling = SAMPLINGS[config.sampling](config, self.storage, lens)

    def insert(self, blocks: list[bytes], priorities: list[float]) -> None:
        storage = self.storage
        free = range(len(storage), min(len(storage) + len(blocks), storage.capacity))
        victims = self.insertion.victims(blocks[len(free) :]) if len(blocks) > len(free) else ()
        for slot, block, priority in zip(chain(free, victims), blocks, priorities, strict=True):
            storage.put(slot, block, priority)
            self._tell_rules(slot)

    def order(self, count: int) -> Order:
        self.draws += 1
        storage, slots = self.storage, self.sampling.candidates(count, self.draws)
        return Order(count, np.column_stack([slots, storage.born[slots]]), [storage.blocks[slot] for slot in slots])

    def fill(self, order: Order, candidates: Unroll) -> tuple[Unroll, np.ndarray]:
        """Return the columns chosen from an order's decoded blocks, and their tickets."""
        tickets, uses = order.tickets, self.storage.uses
        if len(tickets) > order.wanted:
            kept = self.sampling.select(candidates, uses[tickets[:, 0]], order.wanted)
            candidates, tickets = candidates.select(torch.from_numpy(kept)), tickets[kept]
        np.add.at(uses, tickets[self._still_held(tickets), 0], 1)
        return candidates, tickets

    def prioritize(self, tickets: np.ndarray, priorities: np.ndarray) -> None:
        held = self._still_held(tickets)
        for slot, priority in zip(tickets[held, 0].tolist(), priorities[held], strict=True):
            self.storage.priorities[slot] = priority
            self.insertion.prioritized(slot)
            self.sampling.prioritized(slot)

    def _still_held(self, tickets: np.ndarray) -> np.ndarray:
        return self.storage.born[tickets[:, 0]] == tickets[:, 1]

    def _tell_rules(self, slot: int) -> None:
        for rule in (self.insertion, self.sampling):
            rule.stored(slot)
            rule.prioritized(slot)

    def state_dict(self) -> dict[str, Any]:
        return self.storage.state_dict() | {"draws": self.draws}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.storage.load_state_dict(state)
        self.draws = state["draws"]
        for slot in state["born"].argsort().tolist():
            self._tell_rules(slot)
