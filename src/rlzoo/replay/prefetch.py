"""Drawing from pools, some draws ahead of the learner if it asks."""

from collections import defaultdict, deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch

from rlzoo.replay.buffer import Buffer, Order
from rlzoo.replay.pools import Pool
from rlzoo.replay.storage import packed, unpacked
from rlzoo.unroll import Unroll


class Drawn(NamedTuple):
    """What one buffer gave to a draw."""

    pool: Pool
    buffer: Buffer
    trajectories: Unroll
    tickets: np.ndarray


class _Decoding(NamedTuple):
    buffer_number: int
    order: Order
    candidates: Future[Unroll]


class Prefetcher:
    """Keeps `depth` draws ahead. They are made in the caller's thread, and only decoded in others."""

    def __init__(self, depth: int, threads: int) -> None:
        self.depth = depth
        self._decoders = ThreadPoolExecutor(threads, "rlzoo-prefetch")
        # By the pool's name and the size of the draw. Each draw has a part from each buffer that it uses.
        self._ahead: dict[tuple[str, int], deque[list[_Decoding]]] = defaultdict(deque)

    def draw(self, name: str, pool: Pool, count: int) -> list[Drawn]:
        """Return `count` trajectories in all, from the pool of that name."""
        ahead = self._ahead[name, count]
        while len(ahead) <= self.depth:
            ahead.append([self._decode(pool, number, order) for number, order in pool.order(count)])
        drawn = []
        for part in ahead.popleft():
            buffer = pool.buffers[part.buffer_number]
            trajectories, tickets = buffer.select(part.order, part.candidates.result())
            drawn.append(Drawn(pool, buffer, trajectories, tickets))
        return drawn

    def _decode(self, pool: Pool, buffer_number: int, order: Order) -> _Decoding:
        decode = pool.buffers[buffer_number].storage.decode
        if self.depth:
            candidates = self._decoders.submit(decode, order.blocks)
        else:
            candidates = Future()
            candidates.set_result(decode(order.blocks))
        return _Decoding(buffer_number, order, candidates)

    def saved_draws(self) -> list[tuple[str, int, list[dict[str, Any]]]]:
        """Return the draws that are ahead, in a form that a checkpoint can hold."""
        return [
            (name, count, [_saved(part) for part in draw])
            for (name, count), ahead in self._ahead.items()
            for draw in ahead
        ]

    def load_draws(self, draws: list[tuple[str, int, list[dict[str, Any]]]], pools: dict[str, Pool]) -> None:
        for name, count, parts in draws:
            draw = [self._decode(pools[name], part["buffer"], _loaded_order(part)) for part in parts]
            self._ahead[name, count].append(draw)

    def close(self) -> None:
        self._decoders.shutdown(cancel_futures=True)
        self._ahead.clear()


def _saved(part: _Decoding) -> dict[str, Any]:
    order = part.order
    return {
        "buffer": part.buffer_number,
        "wanted": order.wanted,
        "tickets": torch.tensor(order.tickets),
        **packed(order.blocks),
    }


def _loaded_order(saved: dict[str, Any]) -> Order:
    return Order(saved["wanted"], saved["tickets"].numpy(), unpacked(saved))
