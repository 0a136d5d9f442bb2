"""Batches from any mix of fresh columns and buffers."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import field, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from rlzoo.errors import ConfigError
from rlzoo.registry import register
from rlzoo.replay.buffer import Buffer, Order
from rlzoo.replay.config import BufferConfig
from rlzoo.replay.pools import Classes, Pool
from rlzoo.replay.replay import Lens, Replay, ReplayConfig
from rlzoo.replay.storage import packed, unpacked
from rlzoo.schema import Count, Fixed, settings
from rlzoo.unroll import Unroll

MAIN = "main"


@settings
class BufferedConfig(ReplayConfig, BufferConfig):
    more: Fixed[dict[str, BufferConfig]] = field(default_factory=dict)  # further buffers, by any names
    batches: Count = 1  # for each unroll, if the shares leave no room for fresh columns
    prefetch: Annotated[int, Field(ge=0, le=64)] = 0  # draws made ahead and decoded in the background
    prefetch_threads: Annotated[int, Field(ge=1, le=64)] = 1  # that decode them

    def __post_init__(self) -> None:
        super().__post_init__()
        if MAIN in self.more or sum(buffer.share for buffer in self.buffers.values()) > 1 + 1e-9:
            raise ValueError(f"the buffers' shares must sum to at most 1, and none of `more` may be named {MAIN}")

    @property
    def buffers(self) -> dict[str, BufferConfig]:
        return {MAIN: self} | self.more


class Drawn(NamedTuple):
    pool: Pool
    buffer: Buffer
    columns: Unroll
    tickets: np.ndarray


@register("replay", "buffered")
class Buffered(Replay):
    """Every fresh unroll goes to every buffer. Draws are made in the learner's thread, so timing decides nothing."""

    Config: type = BufferedConfig
    reuses_data = True

    def __init__(self, config: BufferedConfig, *, num_envs: int, unroll_length: int, lens: Any = None) -> None:
        super().__init__(config, num_envs=num_envs, unroll_length=unroll_length)
        shares = {name: buffer.share for name, buffer in config.buffers.items() if buffer.share}
        fresh_share = max(0.0, 1 - sum(shares.values()))
        if config.batch_size is None and fresh_share > 1e-9:
            self.widths = {name: max(1, round(num_envs * share / fresh_share)) for name, share in shares.items()}
            self.width = num_envs + sum(self.widths.values())
        else:
            self.widths = {name: round(self.width * share) for name, share in shares.items()}
            self.fresh_width = self.width - sum(self.widths.values())
        if 0 in self.widths.values() or self.fresh_width < 0 or (fresh_share > 1e-9 and not self.fresh_width):
            raise ConfigError(
                f"replay.share={config.share} of {self.width} columns leaves none fresh or none replayed."
            )
        self.pools = {
            name: self.make_pool(buffer, num_envs, unroll_length, lens) for name, buffer in config.buffers.items()
        }
        self.counts: Counter[str] = Counter()
        self._ahead: dict[tuple[str, int], deque[list[tuple[int, Order, Future]]]] = defaultdict(deque)
        self._decoders = ThreadPoolExecutor(config.prefetch_threads, "rlzoo-prefetch")
        self._last: list[Drawn] = []
        self._ages: list[float] = []

    def make_pool(self, config: BufferConfig, num_envs: int, unroll_length: int, lens: Lens) -> Pool:
        pool = (Pool if config.classes == "none" else Classes)(config, num_envs, unroll_length, lens)
        drawn = self.width if config.poisson_mean else round(self.width * config.share)
        if config.sampling in ("elite", "attentive") and pool.capacity < drawn:
            raise ConfigError(f"replay.capacity={config.capacity} holds fewer than the {drawn} columns of one draw.")
        return pool

    @classmethod
    def needs_features(cls, config: BufferedConfig) -> bool:
        return any(buffer.keeps_features for buffer in config.buffers.values())

    def add(self, unroll: Unroll, seen: Unroll) -> None:
        for pool in self.pools.values():
            pool.add(unroll, seen)

    def batches(self, fresh: Unroll) -> Iterator[Unroll]:
        self.counts["steps"] += fresh.steps
        self._ages, plain = [], fresh.without_notes()
        # A pool of classes may stay empty for long, so the rest of a batch does not wait for it.
        if not all(self.pools[name].ready or isinstance(self.pools[name], Classes) for name in self.widths):
            self.counts["dropped"] += fresh.steps
        else:
            for queued in [[x] for x in super().batches(plain)] if self.fresh_width else [[]] * self.config.batches:
                drawn = [
                    x for name, width in self.widths.items() if self.pools[name].ready for x in self._draw(name, width)
                ]
                if queued or drawn:
                    yield self._joined(queued, drawn, fresh)
        for name, pool in self.pools.items():
            if pool.config.poisson_mean and pool.ready and self.counts["steps"] > pool.config.start_step:
                segments = fresh.width + int(fresh.resets[:-1].sum()) * isinstance(pool, Classes)
                self.counts[f"owed/{name}"] += int(torch.poisson(torch.tensor(pool.config.poisson_mean * segments)))
                while self.counts[f"owed/{name}"] >= self.width:
                    self.counts[f"owed/{name}"] -= self.width
                    yield self._joined([], self._draw(name, self.width), fresh)

    def _draw(self, name: str, count: int) -> list[Drawn]:
        pool, ahead, drawn = self.pools[name], self._ahead[name, count], []
        while len(ahead) <= self.config.prefetch:
            ahead.append([self._decoding(pool, number, order) for number, order in pool.order(count)])
        for number, order, decoded in ahead.popleft():
            drawn.append(Drawn(pool, pool.buffers[number], *pool.buffers[number].fill(order, decoded.result())))
        return drawn

    def _decoding(self, pool: Pool, number: int, order: Order) -> tuple[int, Order, Future]:
        decode, done = pool.buffers[number].storage.decode, Future[Unroll]()
        if self.config.prefetch:
            return number, order, self._decoders.submit(decode, order.blocks)
        done.set_result(decode(order.blocks))
        return number, order, done

    def _joined(self, queued: list[Unroll], drawn: list[Drawn], fresh: Unroll) -> Unroll:
        self._last, parts = drawn, list(queued)
        for part in (x.columns.without_notes().cast(fresh.value.dtype) for x in drawn):
            self.counts["replayed"] += part.steps if part.valid is None else int(part.valid.sum())
            self._ages += (int(fresh.version.max()) - part.version).tolist()
            parts.append(replace(part, fresh=torch.zeros_like(part.fresh)))
        if any(part.valid is not None for part in parts):
            parts = [replace(x, extras={"valid": torch.ones_like(x.resets)} | x.extras) for x in parts]
        return Unroll.join(parts) if len(parts) > 1 else parts[0]

    def update_priorities(self, seen: Unroll) -> None:
        start = int(seen.fresh.sum())
        for pool, buffer, columns, tickets in self._last:
            if pool.config.keeps_priorities:
                part = seen.part(torch.arange(start, start + columns.width))
                steps = pool.step_priorities(part) * (1 if part.valid is None else part.valid)
                buffer.prioritize(tickets, steps.sum(0).numpy())
            start += columns.width

    def set_priorities(self, priorities: Tensor) -> None:
        start = len(priorities) - sum(drawn.columns.width for drawn in self._last)  # the fresh ones come first
        for pool, buffer, columns, tickets in self._last:
            if pool.config.keeps_priorities:
                buffer.prioritize(tickets, priorities[start : start + columns.width].detach().cpu().numpy())
            start += columns.width

    def restart(self) -> None:
        for pending in (pending for pool in self.pools.values() for pending in pool.pending):
            pending.clear()

    def metrics(self) -> dict[str, float]:
        pools, counts = self.pools.values(), self.counts
        return {
            "replay_steps": sum(pool.size * pool.length for pool in pools),
            "replay_bytes": sum(buffer.storage.bytes for pool in pools for buffer in pool.buffers),
            "replay_ratio": counts["replayed"] / max(1, counts["steps"]),
            "replay_dropped": counts["dropped"],
        } | ({"replay_age": float(np.mean(self._ages))} if self._ages else {})

    def state_dict(self) -> dict[str, Any]:
        def saved(number: int, order: Order, _: Future) -> dict[str, Any]:
            return {"buffer": number, "wanted": order.wanted, "tickets": torch.tensor(order.tickets)} | packed(
                order.blocks
            )

        orders = [(*key, [saved(*x) for x in draw]) for key, ahead in self._ahead.items() for draw in ahead]
        pools = {name: pool.state_dict() for name, pool in self.pools.items()}
        return super().state_dict() | {"pools": pools, "orders": orders, "counts": dict(self.counts)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.counts = Counter(state["counts"])
        for name, pool in self.pools.items():
            pool.load_state_dict(state["pools"][name])
        for name, count, draw in state["orders"]:
            orders = [(x["buffer"], Order(x["wanted"], x["tickets"].numpy(), unpacked(x))) for x in draw]
            self._ahead[name, count].append([self._decoding(self.pools[name], *order) for order in orders])

    def close(self) -> None:
        self._decoders.shutdown(cancel_futures=True)
        # A traceback can hold a finished run for long, as in a sweep or a notebook, while the next fills its own.
        self.pools, self._last = {}, []
        self._ahead.clear()
