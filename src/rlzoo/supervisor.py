"""A3C: the one trainer loop, run in several processes over shared weights, and the process that watches them."""

import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import cloudpickle
import numpy as np
import torch
from torch import Tensor

from rlzoo import machine, registry
from rlzoo.backends.actor import Actor
from rlzoo.backends.collector import BackendConfig
from rlzoo.backends.inline import Inline
from rlzoo.backends.shared_ring import SharedRing
from rlzoo.build import Players, build_player, build_policy
from rlzoo.config.run import RunConfig
from rlzoo.curricula.curriculum import Curriculum, Stage
from rlzoo.inspection import Snapshot
from rlzoo.networks.moments import RunningMoments, Standardizer
from rlzoo.networks.own_encoder import BatchNorm
from rlzoo.optim.elementwise import Elementwise
from rlzoo.player import AGENT, Player
from rlzoo.progress import Progress
from rlzoo.trainer import Log, Trainer
from rlzoo.unroll import Tally

SHIFT_SECONDS = 0.5  # between the supervisor's looks at limits, logs and checkpoints


def share(player: Player, commons: SharedRing, workers: int, *, owner: bool) -> np.ndarray:
    """Put what all workers change into common memory, and return their [workers, 2] counts of steps and updates.

    The `owner` fills that memory, and keeps its weights there. A worker keeps a copy, which its optimiser refreshes.
    """
    optimizers = _elementwise(player)
    start = 64

    def carve(tensor: Tensor) -> Tensor:
        nonlocal start
        view = torch.from_numpy(commons.memory[start : start + tensor.nbytes]).view(tensor.dtype).view(tensor.shape)
        start += machine.aligned(tensor.nbytes)
        return view.copy_(tensor.detach()) if owner else view

    modules = [*player.policy.modules(), *player.transforms.modules()]
    normalizers = [module for module in modules if isinstance(module, RunningMoments | Standardizer | BatchNorm)]
    statistics = [buffer for module in normalizers for buffer in module.buffers(recurse=False)]
    memory = [tensor for optimizer in optimizers for tensor in optimizer.memory()]
    for tensor in (*memory, *statistics):
        tensor.data = carve(tensor)
    shared: dict[Tensor, Tensor] = {weight: carve(weight) for weight in player.policy.parameters()}
    if owner:
        for weight, view in shared.items():
            weight.data = view
    else:
        for optimizer in optimizers:
            optimizer.shared = [shared[weight] for weight in optimizer.parameters]
    return carve(torch.zeros(workers, 2, dtype=torch.int64)).numpy()


def _elementwise(player: Player) -> list[Elementwise]:
    return cast("list[Elementwise]", [player.optimizer, *player.optimizer.siblings.values()])


@dataclass
class Learner:
    """What a worker keeps between its shifts."""

    trainer: Trainer
    counts: np.ndarray  # from `share`
    error: Exception | None = None  # held back until the turns before it have been handed in


@dataclass
class Shift:
    """A call that has a worker train for a moment. It is also that worker's log."""

    blueprint: bytes  # the config, and the parts that only the supervisor has registered
    starts: list[int]  # each worker's first slot
    begun: Progress
    last_step: int
    index: int  # of the next unroll
    turns: list[tuple[Sequence[Tally], dict[str, float]]] = field(default_factory=list)

    def __call__(self, actor: Actor) -> tuple[list[Any], int]:
        # A first shift is a single turn, since a worker that has never reported is not replaced when it is lost.
        self.deadline = time.monotonic() + (SHIFT_SECONDS if actor.resident else 0)
        actor.resident = actor.resident or self._settle(actor)
        trainer, self.counts = actor.resident.trainer, actor.resident.counts
        self.own, self.progress = self.counts[self.starts.index(actor.slots.start)], trainer.progress
        trainer.collector.asked = self.index
        for optimizer in _elementwise(trainer.player):
            optimizer.refresh()
        self._count(0, 0)
        try:
            trainer.run(self, [], self._over)
        except Exception as error:
            if not self.turns:
                raise
            actor.resident.error = error
        return self.turns, trainer.collector.asked

    def add_turn(self, player: str, tallies: Sequence[Tally], metrics: dict[str, float]) -> None:
        self.turns.append((tallies, metrics | {"policy_lag": self._others_updates() - self._seen}))
        self._count(sum(tally.length * tally.width for tally in tallies), "loss" in metrics)

    def _over(self) -> bool:
        return self.progress.steps >= self.last_step or (bool(self.turns) and time.monotonic() >= self.deadline)

    def _count(self, steps: int, updates: int) -> None:
        """Each worker adds to its own row, so no count is lost without a lock."""
        self.own += (steps, updates)
        steps, updates = self.counts.sum(0).tolist()
        self.progress.steps, self.progress.updates = self.begun.steps + steps, self.begun.updates + updates
        self._seen = self._others_updates()

    def _others_updates(self) -> int:
        return int(self.counts[:, 1].sum() - self.own[1])

    def _settle(self, actor: Actor) -> Learner:
        config, added = pickle.loads(self.blueprint)
        for group, name, part in added:
            registry.register(group, name)(part)
        config, progress = replace(config, num_envs=len(actor.slots), threads=1), replace(self.begun)
        player = build_player(config, build_policy(config, actor.envs, torch.device("cpu")), progress)
        collector = Inline(BackendConfig(), actor.job, [actor])
        collector.tracing = config.log.tracing
        assert actor.job.commons
        counts = share(player, actor.job.commons, len(self.starts), owner=False)
        curriculum = Curriculum(None, Stage(player, collector, None, progress, Players(config, player)))
        return Learner(Trainer(curriculum, collector, progress), counts)


def _raise_held_error(actor: Actor) -> None:
    if actor.resident and actor.resident.error:
        raise actor.resident.error


def _inspect(actor: Actor) -> Snapshot | None:
    return actor.resident.trainer.snapshot() if actor.resident and actor.slots.start == 0 else None


class Supervisor(Trainer):
    """Stands in for a trainer whose backend learns in its workers. They stand still only while it does its chores."""

    def __init__(self, trainer: Trainer, config: RunConfig) -> None:
        super().__init__(trainer.curriculum, trainer.collector, trainer.progress)
        used = {(group, getattr(config, group)["name"]) for group in ("algo", "network", "optimizer")}
        used |= {
            ("preprocess", entry.get("name", key)) for key, entry in config.preprocess.items() if entry is not None
        }
        added = [
            (group, name, registry.lookup(group, name)) for group, name in used if name in registry.added_parts(group)
        ]
        self.blueprint, self.max_steps = cloudpickle.dumps((config, added)), config.max_steps

    def run(self, log: Log, chores: Sequence[Callable[[], None]], should_stop: Callable[[], bool]) -> None:
        collector: Any = self.collector
        progress, starts = self.progress, [slots.start for slots in collector.slots]
        last_step = min(progress.total_steps, progress.steps + (self.max_steps or progress.total_steps))
        counts = share(self.player, collector.commons, len(starts), owner=True)
        while not should_stop():
            counts[:] = 0
            for turns, index in collector.ask(Shift(self.blueprint, starts, progress, last_step, collector.asked)):
                for tallies, metrics in turns:
                    progress.cycles, progress.updates = progress.cycles + 1, progress.updates + ("loss" in metrics)
                    log.add_turn(AGENT, tallies, metrics)
                collector.asked = collector.collected = max(collector.asked, index)
            collector.ask(_raise_held_error)
            for chore in chores:
                chore()

    def snapshot(self) -> Snapshot | None:
        return self.collector.ask(_inspect)[0]
