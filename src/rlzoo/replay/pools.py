"""What a `BufferConfig` makes: one buffer, or one for each of POER's classes (Sovrano, arXiv:1905.07579)."""

import logging
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlzoo.errors import ConfigError
from rlzoo.replay.buffer import Buffer, Order
from rlzoo.replay.config import BufferConfig
from rlzoo.replay.distances import projected
from rlzoo.replay.replay import Lens
from rlzoo.replay.storage import packed, unpacked
from rlzoo.runtime import machine
from rlzoo.runtime.codec import Codec
from rlzoo.unroll import Unroll

log = logging.getLogger(__name__)

HEADROOM = 3  # a checkpoint copies the buffer, and skilled play compresses less well than the first unroll
COLUMN_OVERHEAD = 400  # Python's bytes for each stored column, with its place in the rules
REWARDED, LEADS_TO_REWARD, UNREWARDED = range(3)


class Pool:
    classes = 1

    def __init__(self, config: BufferConfig, num_envs: int, unroll_length: int, lens: Lens) -> None:
        self.config, self.length, self.lens, self.capacity = (
            config,
            unroll_length,
            lens,
            config.capacity // unroll_length,
        )
        if self.capacity * unroll_length * self.classes < max(1, config.min_steps):
            raise ConfigError(
                f"replay.capacity={config.capacity} must hold replay.min_steps={config.min_steps}, "
                f"and at least one unroll of {unroll_length} steps."
            )
        self._check_memory(0)
        self.buffers = [Buffer(config, self.capacity, lens) for _ in range(self.classes)]
        self.pending = [deque[tuple[bytes, float]](maxlen=self.capacity) for _ in range(num_envs)]  # without a class

    @property
    def size(self) -> int:
        return sum(len(buffer.storage) for buffer in self.buffers)

    @property
    def ready(self) -> bool:
        return self.size * self.length >= max(1, self.config.min_steps)

    def step_priorities(self, seen: Unroll) -> Tensor:
        """Return [T, B] whose sum over a column's valid steps is its priority."""
        if not self.config.keeps_priorities:
            return torch.zeros(seen.length, seen.width)
        if self.config.priority == "value_error":
            return self.lens.value_errors(seen).abs() / seen.length
        return seen.extras.get("bonus", seen.raw_reward).cpu()

    def add(self, unroll: Unroll, seen: Unroll) -> None:
        """Store a fresh unroll."""
        self.buffers[0].insert(self._encode(unroll), self.step_priorities(seen).sum(0).tolist())

    def order(self, count: int) -> list[tuple[int, Order]]:
        """Return orders for `count` columns in all, each with the number of its buffer."""
        return [(0, self.buffers[0].order(count))]

    def _encode(self, unroll: Unroll) -> list[bytes]:
        extras = dict(unroll.without_notes().extras)
        if self.config.keeps_features:
            extras["features"] = projected(self.config, unroll.extras["features"]).half()
        unroll, codec = replace(unroll, extras=extras), self.buffers[0].storage.codec
        if codec:
            return codec.encode(unroll.cast(codec.example.value.dtype))
        codec = Codec(unroll, self.config.compression)
        for buffer in self.buffers:
            buffer.storage.codec = codec
        blocks = codec.encode(unroll)
        log.info("%s.", self._check_memory(sum(map(len, blocks)) / len(blocks)))
        return blocks

    def _check_memory(self, block_size: float) -> str:
        need = self.classes * self.capacity * (block_size + COLUMN_OVERHEAD)
        size = f"replay.capacity={self.config.capacity} needs about {need / 1e6:,.0f} MB"
        if need * HEADROOM > (free := machine.free_memory()):
            raise ConfigError(
                f"{size}, and {HEADROOM} times that to be safe, but {free / 1e6:,.0f} MB of memory is free."
            )
        return size

    def state_dict(self) -> dict[str, Any]:
        pending = [packed([block for block, _ in own]) | {"priorities": [x for _, x in own]} for own in self.pending]
        return {"buffers": [buffer.state_dict() for buffer in self.buffers], "pending": pending}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for buffer, saved in zip(self.buffers, state["buffers"], strict=True):
            buffer.load_state_dict(saved)
        for own, saved in zip(self.pending, state["pending"], strict=False):
            own.extend(zip(unpacked(saved), saved["priorities"], strict=True))


class Classes(Pool):
    """A segment is a column whose `valid` steps are those of one episode. It waits until its class is known."""

    classes = 3

    def add(self, unroll: Unroll, seen: Unroll) -> None:
        episode = unroll.resets.cumsum(0) - unroll.resets.long()  # each step's, counted within its column
        columns = torch.arange(unroll.width).repeat_interleave(episode[-1] + 1)
        numbers = torch.cat([torch.arange(last + 1) for last in episode[-1].tolist()])
        segments, valid = unroll.select(columns), episode[:, columns] == numbers
        segments.extras["valid"] = valid
        priorities, rewards, ends = (
            (x * valid).sum(0).tolist()
            for x in (self.step_priorities(seen)[:, columns], segments.raw_reward, segments.resets)
        )
        sorted_in: list[list[tuple[bytes, float]]] = [[], [], []]
        rows = zip(unroll.env_indices[columns].tolist(), self._encode(segments), priorities, rewards, ends, strict=True)
        for column, block, priority, reward, ended in rows:
            pending = self.pending[column]
            if reward > 0:
                sorted_in[REWARDED].append((block, priority))
                sorted_in[LEADS_TO_REWARD] += pending
            else:
                pending.append((block, priority))
                if ended and self.config.classes == "all":
                    sorted_in[UNREWARDED] += pending
            if reward > 0 or ended:
                pending.clear()
        for buffer, entries in zip(self.buffers, sorted_in, strict=True):
            buffer.insert([block for block, _ in entries], [priority for _, priority in entries])

    def order(self, count: int) -> list[tuple[int, Order]]:
        filled = [number for number, buffer in enumerate(self.buffers) if len(buffer.storage)]
        counts = np.bincount(torch.randint(len(filled), (count,)), minlength=len(filled)).tolist()
        return [(number, self.buffers[number].order(n)) for number, n in zip(filled, counts, strict=True) if n]
