"""Compressed trajectories, and what is known of each."""

from typing import Any

import numpy as np
import torch

from rlzoo.runtime.codec import Codec
from rlzoo.unroll import Unroll

_ARRAYS = ("born", "uses", "priorities")


class Storage:
    """Holds up to `capacity` trajectories, at the indices below its length.

    Attributes:
        blocks: each trajectory's bytes, for `decode`.
        born: how many were stored before each. This tells it apart from others that have had its index.
        uses: how many batches each has been in, counting the one in which it was fresh.
        priorities: each one's priority, if a rule needs them.
    """

    def __init__(self, capacity: int, compression: int | None) -> None:
        self.capacity = capacity
        self.compression = compression
        self.codec: Codec | None = None  # made for the first unroll
        self.blocks: list[bytes] = []
        self.born = np.zeros(capacity, np.int64)
        self.uses = np.zeros(capacity, np.int64)
        self.priorities = np.zeros(capacity)
        self.added = 0
        self.bytes = 0

    def __len__(self) -> int:
        return len(self.blocks)

    def put(self, index: int, block: bytes, priority: float) -> None:
        """Store a trajectory in another's place, or just after the last."""
        if index == len(self.blocks):
            self.blocks.append(b"")
        self.bytes += len(block) - len(self.blocks[index])
        self.blocks[index] = block
        self.born[index] = self.added
        self.uses[index] = 1
        self.priorities[index] = priority
        self.added += 1

    def decode(self, blocks: list[bytes]) -> Unroll:
        assert self.codec, "nothing has been stored"
        return self.codec.decode(blocks)

    def state_dict(self) -> dict[str, Any]:
        return {
            "example": self.codec.example.state_dict() if self.codec else None,
            "added": self.added,
            **{name: torch.tensor(getattr(self, name)[: len(self)]) for name in _ARRAYS},
            **packed(self.blocks),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        example = state["example"]
        self.codec = Codec(Unroll.from_tensors(**example), self.compression) if example else None
        self.blocks = unpacked(state)
        self.added = state["added"]
        self.bytes = len(state["data"])
        for name in _ARRAYS:
            getattr(self, name)[: len(self)] = state[name].numpy()


def packed(blocks: list[bytes]) -> dict[str, torch.Tensor]:
    """Return blocks in a form that a checkpoint can hold."""
    data = torch.from_numpy(np.frombuffer(bytearray().join(blocks), np.uint8))
    sizes = torch.tensor([len(block) for block in blocks], dtype=torch.int64)
    return {"data": data, "sizes": sizes}


def unpacked(state: dict[str, Any]) -> list[bytes]:
    data = state["data"].numpy()
    ends = state["sizes"].cumsum(0).tolist()
    return [data[start:end].tobytes() for start, end in zip([0, *ends], ends, strict=False)]
