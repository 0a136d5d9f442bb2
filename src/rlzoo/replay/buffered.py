"""Batches from any mix of fresh trajectories and buffers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import field, replace
from itertools import chain
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from rlzoo.errors import ConfigError, RunError
from rlzoo.registry import register
from rlzoo.replay.config import BufferConfig
from rlzoo.replay.poer import PoolOfClasses
from rlzoo.replay.pools import Pool
from rlzoo.replay.prefetch import Drawn, Prefetcher
from rlzoo.replay.replay import Lens, Replay, ReplayConfig
from rlzoo.schema import Count, Fixed, settings
from rlzoo.unroll import Unroll

MAIN = "main"  # the name of the buffer whose settings stand directly under `replay`
ROUNDING = 1e-9  # by which fractions that should sum to 1 may miss it


@settings
class BufferedConfig(ReplayConfig, BufferConfig):
    more: Fixed[dict[str, BufferConfig]] = field(default_factory=dict)  # further buffers, under names of your choice
    batches: Count = 1  # the batches made after each unroll, if the shares leave no room for fresh trajectories
    prefetch: Annotated[int, Field(ge=0, le=64)] = 0  # how many draws are made ahead and decoded in the background
    prefetch_threads: Annotated[int, Field(ge=1, le=64)] = 1  # the threads that decode prefetched draws

    def __post_init__(self) -> None:
        super().__post_init__()
        if MAIN in self.more or sum(buffer.share for buffer in self.buffers.values()) > 1 + ROUNDING:
            raise ValueError(f"the buffers' shares must sum to at most 1, and none of `more` may be named {MAIN}")

    @property
    def buffers(self) -> dict[str, BufferConfig]:
        return {MAIN: self} | self.more


@register("replay", "buffered")
class Buffered(Replay):
    """Every fresh unroll goes to every buffer. Draws are made in the learner's thread, so timing decides nothing."""

    Config: type = BufferedConfig
    config: BufferedConfig
    reuses_data = True

    def __init__(self, config: BufferedConfig, *, num_envs: int, unroll_length: int, lens: Any = None) -> None:
        """`lens` is a `Lens`, which only rules that go by features or value errors need."""
        super().__init__(config, num_envs=num_envs, unroll_length=unroll_length)
        self._divide_batch(num_envs)
        self.pools = {
            name: self.make_pool(buffer, num_envs, unroll_length, lens) for name, buffer in config.buffers.items()
        }
        self.counts: Counter[str] = Counter()  # of fresh, replayed and dropped steps, and of trajectories owed
        self._prefetcher = Prefetcher(config.prefetch, config.prefetch_threads)
        self._last_drawn: list[Drawn] = []  # for the last batch, in which it follows the fresh trajectories
        self._last_width = 0
        self._ages: list[float] = []  # of the trajectories replayed since the last unroll came

    def _divide_batch(self, num_envs: int) -> None:
        """Settle how many trajectories of a mixed batch are fresh, and how many each pool gives."""
        config = self.config
        fractions = {name: buffer.share for name, buffer in config.buffers.items() if buffer.share}
        fresh_fraction = 1 - sum(fractions.values())
        wants_fresh = fresh_fraction > ROUNDING
        if config.batch_size is None and wants_fresh:  # a batch holds one whole unroll
            self.widths = {
                name: max(1, round(num_envs * fraction / fresh_fraction)) for name, fraction in fractions.items()
            }
            self.width = num_envs + sum(self.widths.values())
        else:
            self.widths = {name: round(self.width * fraction) for name, fraction in fractions.items()}
            self.fresh_width = self.width - sum(self.widths.values())
        if 0 in self.widths.values() or self.fresh_width < 0 or (wants_fresh and not self.fresh_width):
            raise ConfigError(
                f"replay.share={config.share} of {self.width} trajectories leaves none fresh or none replayed."
            )

    def make_pool(self, config: BufferConfig, num_envs: int, unroll_length: int, lens: Lens) -> Pool:
        pool_class = Pool if config.classes == "none" else PoolOfClasses
        pool = pool_class(config, num_envs, unroll_length, lens)
        largest_draw = self.width if config.poisson_mean else round(self.width * config.share)
        if config.sampling_rule.ranks_candidates and pool.capacity < largest_draw:
            raise ConfigError(
                f"replay.capacity={config.capacity} holds fewer than the {largest_draw} trajectories of one draw."
            )
        return pool

    @classmethod
    def needs_features(cls, config: BufferedConfig) -> bool:
        return any(buffer.keeps_features for buffer in config.buffers.values())

    def add(self, unroll: Unroll, seen: Unroll) -> None:
        for pool in self.pools.values():
            pool.add(unroll, seen)

    def batches(self, fresh: Unroll) -> Iterator[Unroll]:
        self.counts["steps"] += fresh.steps
        self._ages = []
        for batch in chain(self._mixed_batches(fresh), self._poisson_batches(fresh)):
            self._last_width = batch.width
            yield batch
            for pool in self.pools.values():
                pool.priorities.require_a_source()

    def _mixed_batches(self, fresh: Unroll) -> Iterator[Unroll]:
        """Yield the batches that are divided by `share`."""
        if not all(self.pools[name].ready or self.pools[name].may_stay_empty for name in self.widths):
            self.counts["dropped"] += fresh.steps
            return
        fresh_parts: list[Unroll | None] = [None] * self.config.batches
        if self.fresh_width:
            fresh_parts = list(super().batches(fresh.without_notes()))
        for fresh_part in fresh_parts:
            drawn = []
            for name, width in self.widths.items():
                if self.pools[name].ready:
                    drawn += self._draw(name, width)
            if fresh_part or drawn:
                yield self._joined(fresh_part, drawn, newest=fresh)

    def _poisson_batches(self, fresh: Unroll) -> Iterator[Unroll]:
        """Yield the batches that `poisson_mean` asks for. What does not fill a batch is owed until it does."""
        for name, pool in self.pools.items():
            if not (pool.config.poisson_mean and pool.ready and self.counts["steps"] > pool.config.start_step):
                continue
            owed = f"owed/{name}"
            mean = pool.config.poisson_mean * pool.entries_in(fresh)
            self.counts[owed] += int(torch.poisson(torch.tensor(mean)))
            while self.counts[owed] >= self.width:
                self.counts[owed] -= self.width
                yield self._joined(None, self._draw(name, self.width), newest=fresh)

    def _draw(self, name: str, count: int) -> list[Drawn]:
        return self._prefetcher.draw(name, self.pools[name], count)

    def _joined(self, fresh_part: Unroll | None, drawn: list[Drawn], newest: Unroll) -> Unroll:
        """Return one batch. The `newest` unroll sets its precision, and ages are counted back from it."""
        self._last_drawn = drawn
        parts = [fresh_part] if fresh_part else []
        for draw in drawn:
            part = draw.trajectories.without_notes().cast(newest.value.dtype)
            self.counts["replayed"] += part.steps if part.valid is None else int(part.valid.sum())
            self._ages += (int(newest.version.max()) - part.version).tolist()
            parts.append(replace(part, fresh=torch.zeros_like(part.fresh)))
        if any(part.valid is not None for part in parts):
            parts = [replace(part, extras={"valid": torch.ones_like(part.resets)} | part.extras) for part in parts]
        return Unroll.join(parts) if len(parts) > 1 else parts[0]

    def update_priorities(self, seen: Unroll) -> None:
        for drawn, positions in self._prioritized_parts():
            part = seen.part(positions)
            of_steps = drawn.pool.priorities.of_steps(part)
            if of_steps is None:
                continue
            if part.valid is not None:
                of_steps = of_steps * part.valid
            drawn.buffer.prioritize(drawn.tickets, of_steps.sum(0).numpy())

    def set_priorities(self, priorities: Tensor) -> None:
        if priorities.shape != (self._last_width,):
            raise RunError(
                f"The algorithm gave priorities of shape {list(priorities.shape)}, "
                f"but must give one for each of the batch's {self._last_width} trajectories."
            )
        pools = [pool for pool in self.pools.values() if pool.priorities.needed]
        if not pools:  # reading them would stall a GPU for nothing
            return
        priorities = priorities.detach().cpu().double()
        if not priorities.isfinite().all():
            raise RunError("The algorithm gave a priority that is not finite. If it has diverged, lower optimizer.lr.")
        for pool in pools:
            pool.priorities.note_given(priorities)
        for drawn, positions in self._prioritized_parts():
            drawn.buffer.prioritize(drawn.tickets, priorities[positions].numpy())

    def _prioritized_parts(self) -> Iterator[tuple[Drawn, Tensor]]:
        """Yield what the last batch drew from pools that keep priorities, with its positions in that batch."""
        start = self._last_width - sum(drawn.trajectories.width for drawn in self._last_drawn)
        for drawn in self._last_drawn:
            end = start + drawn.trajectories.width
            if drawn.pool.priorities.needed:
                yield drawn, torch.arange(start, end)
            start = end

    def restart(self) -> None:
        for pool in self.pools.values():
            pool.restart()

    def metrics(self) -> dict[str, float]:
        pools = self.pools.values()
        metrics = {
            "replay_steps": sum(pool.size * pool.length for pool in pools),
            "replay_bytes": sum(buffer.storage.bytes for pool in pools for buffer in pool.buffers),
            "replay_ratio": self.counts["replayed"] / max(1, self.counts["steps"]),
            "replay_dropped": self.counts["dropped"],
        }
        if self._ages:
            metrics["replay_age"] = float(np.mean(self._ages))
        return metrics

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "pools": {name: pool.state_dict() for name, pool in self.pools.items()},
            "orders": self._prefetcher.saved_draws(),
            "counts": dict(self.counts),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.counts = Counter(state["counts"])
        for name, pool in self.pools.items():
            pool.load_state_dict(state["pools"][name])
        self._prefetcher.load_draws(state["orders"], self.pools)

    def close(self) -> None:
        self._prefetcher.close()
        # A traceback can hold a finished run for long, as in a sweep or a notebook, while the next fills its own.
        self.pools = {}
        self._last_drawn = []
