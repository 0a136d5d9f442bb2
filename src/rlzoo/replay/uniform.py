"""Fresh columns mixed with ones drawn evenly from the recent past."""

import logging
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field

from rlzoo import machine
from rlzoo.errors import ConfigError
from rlzoo.registry import register
from rlzoo.replay.codec import Codec
from rlzoo.replay.replay import Replay, ReplayConfig
from rlzoo.schema import Count, Whole, settings
from rlzoo.unroll import Unroll

log = logging.getLogger(__name__)

HEADROOM = 3  # a checkpoint copies the buffer, and skilled play compresses less well than the first unroll
BLOCK_OVERHEAD = 48  # Python's bytes for each stored block


@settings
class UniformConfig(ReplayConfig):
    capacity: Count = 100_000  # in steps
    share: Annotated[float, Field(gt=0, lt=1)] = 0.5  # of each batch that is replayed
    min_steps: Whole = 0  # stored before the first batch
    compression: Annotated[int, Field(ge=0, le=12)] | None = 0  # LZ4's level: 0 is fast, null is off


@register("replay", "uniform")
class UniformReplay(Replay):
    """A ring of columns that overwrites its oldest, sampled with replacement."""

    Config: type = UniformConfig
    reuses_data = True

    def __init__(self, config: UniformConfig, *, num_envs: int, unroll_length: int) -> None:
        super().__init__(config, num_envs=num_envs, unroll_length=unroll_length)
        self.length, self.capacity = unroll_length, config.capacity // unroll_length
        self.width = config.batch_size or max(num_envs + 1, round(num_envs / (1 - config.share)))
        self.fresh_width = self.width - round(self.width * config.share) if config.batch_size else num_envs
        if not 0 < self.fresh_width < self.width:
            raise ConfigError(
                f"replay.share={config.share} of {self.width} columns leaves none fresh or none replayed."
            )
        if self.capacity * unroll_length < max(1, config.min_steps):
            raise ConfigError(
                f"replay.capacity={config.capacity} must hold replay.min_steps={config.min_steps}, "
                f"and at least one unroll of {unroll_length} steps."
            )
        self.codec: Codec | None = None
        self.blocks: list[bytes] = []
        self.added = self.bytes = 0

    def add(self, unroll: Unroll) -> None:
        self.codec = self.codec or Codec(unroll, self.config.compression)
        blocks = self.codec.encode(unroll.cast(self.codec.example.value.dtype))
        if not self.added:
            self._check_memory(blocks)
        for block in blocks:
            if len(self.blocks) < self.capacity:
                self.blocks.append(b"")
            place = self.added % self.capacity
            self.bytes += len(block) - len(self.blocks[place])
            self.blocks[place], self.added = block, self.added + 1

    def batches(self, fresh: Unroll) -> Iterator[Unroll]:
        if len(self.blocks) * self.length >= self.config.min_steps:
            for batch in super().batches(fresh):
                yield Unroll.join([batch, self.sample(self.width - self.fresh_width).cast(batch.value.dtype)])

    def sample(self, count: int) -> Unroll:
        assert self.codec, "nothing has been added"
        unroll = self.codec.decode([self.blocks[place] for place in self.choose(count)])
        unroll.fresh.fill_(False)
        return unroll

    def choose(self, count: int) -> list[int]:
        """Return the places in `blocks` to replay."""
        return torch.randint(len(self.blocks), (count,)).tolist()

    def metrics(self) -> dict[str, float]:
        return {"replay_steps": len(self.blocks) * self.length, "replay_bytes": self.bytes}

    def _check_memory(self, blocks: list[bytes]) -> None:
        need = self.capacity * (sum(map(len, blocks)) / len(blocks) + BLOCK_OVERHEAD)
        size = f"replay.capacity={self.config.capacity} needs about {need / 1e6:,.0f} MB"
        if need * HEADROOM > (free := machine.free_memory()):
            raise ConfigError(
                f"{size}, and {HEADROOM} times that to be safe, but {free / 1e6:,.0f} MB of memory is free."
            )
        log.info("%s.", size)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "example": self.codec and self.codec.example.state_dict(),
            "data": torch.from_numpy(np.frombuffer(bytearray().join(self.blocks), np.uint8)),
            "sizes": torch.tensor([len(block) for block in self.blocks], dtype=torch.int64),
            "added": self.added,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.codec = state["example"] and Codec(Unroll.from_tensors(**state["example"]), self.config.compression)
        data, ends = state["data"].numpy(), state["sizes"].cumsum(0).tolist()
        self.blocks = [data[start:end].tobytes() for start, end in zip([0, *ends], ends, strict=False)]
        self.added, self.bytes = state["added"], len(data)
