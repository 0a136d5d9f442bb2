"""What a `BufferConfig` makes: buffers that are filled and drawn from together."""

import logging
from collections import deque
from dataclasses import replace
from typing import Any

from rlzoo.errors import ConfigError
from rlzoo.replay.buffer import Buffer, Order
from rlzoo.replay.config import BufferConfig
from rlzoo.replay.distances import projected
from rlzoo.replay.priorities import Priorities
from rlzoo.replay.replay import Lens
from rlzoo.replay.storage import packed, unpacked
from rlzoo.runtime import machine
from rlzoo.runtime.codec import Codec
from rlzoo.unroll import Unroll

log = logging.getLogger(__name__)

HEADROOM = 3  # a checkpoint copies the buffer, and skilled play compresses less well than the first unroll
TRAJECTORY_OVERHEAD = 400  # Python's bytes for each stored trajectory, with its place in the rules

Entry = tuple[bytes, float]  # an encoded trajectory and its priority


class Pool:
    """One buffer. A subclass may have one for each class of trajectory."""

    classes = 1
    may_stay_empty = False  # if so, the rest of a batch does not wait for it

    def __init__(self, config: BufferConfig, num_envs: int, unroll_length: int, lens: Lens) -> None:
        self.config = config
        self.length = unroll_length
        self.lens = lens
        self.capacity = config.capacity // unroll_length  # of each buffer, in trajectories
        if self.capacity * unroll_length * self.classes < max(1, config.min_steps):
            raise ConfigError(
                f"replay.capacity={config.capacity} must hold replay.min_steps={config.min_steps}, "
                f"and at least one unroll of {unroll_length} steps."
            )
        self._check_memory(0)
        self.buffers = [Buffer(config, self.capacity, lens) for _ in range(self.classes)]
        self.priorities = Priorities(config, lens)
        # For each environment, what has been played but cannot be stored until its class is known.
        self.pending = [deque[Entry](maxlen=self.capacity) for _ in range(num_envs)]

    @property
    def size(self) -> int:
        """The number of trajectories stored."""
        return sum(len(buffer.storage) for buffer in self.buffers)

    @property
    def ready(self) -> bool:
        return self.size * self.length >= max(1, self.config.min_steps)

    def add(self, unroll: Unroll, seen: Unroll) -> None:
        """Store a fresh unroll. `seen` is the same steps as the learner sees them."""
        blocks = self._encode(unroll)
        of_steps = self.priorities.of_steps(seen)
        priorities = self.priorities.of_new(len(blocks)) if of_steps is None else of_steps.sum(0).tolist()
        self.buffers[0].insert(blocks, priorities)

    def entries_in(self, unroll: Unroll) -> int:
        """Return how many trajectories `add` makes of an unroll."""
        return unroll.width

    def order(self, count: int) -> list[tuple[int, Order]]:
        """Return orders for `count` trajectories in all, each with the number of its buffer."""
        return [(0, self.buffers[0].order(count))]

    def restart(self) -> None:
        """Forget the episodes in progress."""
        for entries in self.pending:
            entries.clear()

    def _encode(self, unroll: Unroll) -> list[bytes]:
        extras = dict(unroll.without_notes().extras)
        if self.config.keeps_features:
            extras["features"] = projected(self.config, unroll.extras["features"]).half()
        unroll = replace(unroll, extras=extras)
        if codec := self.buffers[0].storage.codec:
            return codec.encode(unroll.cast(codec.example.value.dtype))  # a resumed run may have another precision

        # The first unroll gives the shapes, and shows how much memory full buffers will take.
        codec = Codec(unroll, self.config.compression)
        for buffer in self.buffers:
            buffer.storage.codec = codec
        blocks = codec.encode(unroll)
        mean_size = sum(map(len, blocks)) / len(blocks)
        log.info("%s.", self._check_memory(mean_size))
        return blocks

    def _check_memory(self, block_size: float) -> str:
        """Refuse a capacity that cannot fit, and return a sentence that says how much it needs."""
        needed = self.classes * self.capacity * (block_size + TRAJECTORY_OVERHEAD)
        free = machine.free_memory()
        sentence = f"replay.capacity={self.config.capacity} needs about {needed / 1e6:,.0f} MB"
        if needed * HEADROOM > free:
            raise ConfigError(
                f"{sentence}, and {HEADROOM} times that to be safe, but {free / 1e6:,.0f} MB of memory is free."
            )
        return sentence

    def state_dict(self) -> dict[str, Any]:
        pending = [
            packed([block for block, _ in entries]) | {"priorities": [priority for _, priority in entries]}
            for entries in self.pending
        ]
        state: dict[str, Any] = {"buffers": [buffer.state_dict() for buffer in self.buffers], "pending": pending}
        if self.priorities.largest_given is not None:
            state["largest_priority"] = self.priorities.largest_given
        return state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for buffer, saved in zip(self.buffers, state["buffers"], strict=True):
            buffer.load_state_dict(saved)
        for entries, saved in zip(self.pending, state["pending"], strict=False):
            entries.extend(zip(unpacked(saved), saved["priorities"], strict=True))
        self.priorities.largest_given = state.get("largest_priority")
