"""Compressed columns, and what is known of each."""

from typing import Any

import numpy as np
import torch

from rlzoo.runtime.codec import Codec
from rlzoo.unroll import Unroll

_FACTS = ("born", "uses", "priorities")


class Storage:
    """A column's `born` is how many came before it, which tells it apart from others that have had its slot."""

    def __init__(self, capacity: int, compression: int | None) -> None:
        self.capacity, self.compression = capacity, compression
        self.blocks: list[bytes] = []
        self.codec: Codec | None = None
        self.added = self.bytes = 0
        self.born, self.uses = np.zeros((2, capacity), np.int64)
        self.priorities = np.zeros(capacity)

    def __len__(self) -> int:
        return len(self.blocks)

    def put(self, slot: int, block: bytes, priority: float) -> None:
        if slot == len(self.blocks):
            self.blocks.append(b"")
        self.bytes += len(block) - len(self.blocks[slot])
        self.blocks[slot], self.born[slot], self.uses[slot], self.priorities[slot] = block, self.added, 1, priority
        self.added += 1

    def decode(self, blocks: list[bytes]) -> Unroll:
        assert self.codec, "nothing has been stored"
        return self.codec.decode(blocks)

    def state_dict(self) -> dict[str, Any]:
        facts = {name: torch.tensor(getattr(self, name)[: len(self)]) for name in _FACTS}
        return (
            {"example": self.codec and self.codec.example.state_dict(), "added": self.added}
            | facts
            | packed(self.blocks)
        )

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.codec = state["example"] and Codec(Unroll.from_tensors(**state["example"]), self.compression)
        self.blocks, self.added, self.bytes = unpacked(state), state["added"], len(state["data"])
        for name in _FACTS:
            getattr(self, name)[: len(self)] = state[name].numpy()


def packed(blocks: list[bytes]) -> dict[str, torch.Tensor]:
    data = torch.from_numpy(np.frombuffer(bytearray().join(blocks), np.uint8))
    return {"data": data, "sizes": torch.tensor([len(block) for block in blocks], dtype=torch.int64)}


def unpacked(state: dict[str, Any]) -> list[bytes]:
    data, ends = state["data"].numpy(), state["sizes"].cumsum(0).tolist()
    return [data[start:end].tobytes() for start, end in zip([0, *ends], ends, strict=False)]
