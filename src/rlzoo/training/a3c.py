"""A3C: the one trainer loop, run in several processes over shared weights, and the process that watches them."""

import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import cloudpickle
import numpy as np
import torch
from torch import Tensor

from rlzoo import registry
from rlzoo.assembly.build import Players, build_inspector, build_player, build_policy
from rlzoo.backends.actor import Actor
from rlzoo.backends.collector import BackendConfig
from rlzoo.backends.hogwild import Hogwild
from rlzoo.backends.inline import Inline
from rlzoo.backends.shared_ring import SharedRing
from rlzoo.config.objects import Objects, in_use
from rlzoo.config.run import RunConfig
from rlzoo.curricula.curriculum import Curriculum, Stage
from rlzoo.errors import ConfigError
from rlzoo.monitoring.inspection import Snapshot
from rlzoo.networks.moments import RunningMoments, Standardizer
from rlzoo.networks.own_encoder import BatchNorm
from rlzoo.networks.policy import Policy
from rlzoo.optim.elementwise import Elementwise
from rlzoo.player import AGENT, Player
from rlzoo.progress import Progress
from rlzoo.runtime import machine
from rlzoo.trainer import Chore, Log, Trainer
from rlzoo.unroll import UnrollStats

ROUND_SECONDS = 0.5  # how long workers train between the supervisor's looks at limits, logs and checkpoints


def share_memory(player: Player, memory: SharedRing, workers: int, *, owner: bool) -> np.ndarray:
    """Put what all workers change into shared memory, and return their [workers, 2] counts of steps and updates.

    The `owner` fills that memory, and keeps its weights there. A worker keeps a copy, which its optimisers refresh.
    """
    if not isinstance(player.policy, Policy):
        raise ConfigError("Hogwild's workers share an actor-critic, and nothing else. Use backend=processes.")
    start = 64

    def shared_view(tensor: Tensor) -> Tensor:
        nonlocal start
        view = torch.from_numpy(memory.memory[start : start + tensor.nbytes]).view(tensor.dtype).view(tensor.shape)
        start += machine.aligned(tensor.nbytes)
        return view.copy_(tensor.detach()) if owner else view

    optimizers = _optimizers(player)
    modules = [*player.policy.modules(), *player.transforms.modules()]
    normalizers = [module for module in modules if isinstance(module, RunningMoments | Standardizer | BatchNorm)]
    statistics = [buffer for module in normalizers for buffer in module.buffers(recurse=False)]
    optimizer_state = [tensor for optimizer in optimizers for tensor in optimizer.memory()]
    trained = dict.fromkeys(weight for optimizer in optimizers for weight in optimizer.parameters)
    targets = [weight for weight in player.algorithm.models.parameters() if weight not in trained]
    for tensor in (*optimizer_state, *statistics, *targets):
        tensor.data = shared_view(tensor)

    views = {weight: shared_view(weight) for weight in trained}
    if owner:
        for weight, view in views.items():
            weight.data = view
    else:
        for optimizer in optimizers:
            optimizer.shared = [views[weight] for weight in optimizer.parameters]
    return shared_view(torch.zeros(workers, 2, dtype=torch.int64)).numpy()


def _optimizers(player: Player) -> list[Elementwise]:
    return cast("list[Elementwise]", [player.optimizer, *player.optimizer.siblings.values()])


class TurnResult(NamedTuple):
    """One turn of a worker, for the supervisor to count and log."""

    unrolls: Sequence[UnrollStats]
    metrics: dict[str, float]
    updates: int


class WorkerTrainer(Trainer):
    """The loop within a worker. Its counters are those of all workers together."""

    counts: np.ndarray  # from `share_memory`; each worker adds to its own row, so no count is lost without a lock
    row: int
    error: Exception | None = None  # held back until the turns before it have been handed in

    def train_until(self, begun: Progress, last_step: int, deadline: float) -> list[TurnResult]:
        """Take at least one turn, unless the run has reached `last_step`."""
        self._begun = begun
        self._results: list[TurnResult] = []
        for optimizer in _optimizers(self.player):
            optimizer.refresh()
        self._read_counts()

        def is_over() -> bool:
            return self.progress.steps >= last_step or (bool(self._results) and time.monotonic() >= deadline)

        try:
            self.run(self, [], is_over)
        except Exception as error:
            if not self._results:
                raise
            self.error = error
        return self._results

    def add_turn(self, player: str, unrolls: Sequence[UnrollStats], metrics: dict[str, float]) -> None:
        updates = self.progress.updates - self._read.updates
        policy_lag = self._others_updates() - self._others_updates_read
        self._results.append(TurnResult(unrolls, metrics | {"policy_lag": policy_lag}, updates))
        self.counts[self.row] += (self.progress.steps - self._read.steps, updates)
        self._read_counts()

    def _read_counts(self) -> None:
        steps, updates = self.counts.sum(0).tolist()
        self.progress.steps = self._begun.steps + steps
        self.progress.updates = self._begun.updates + updates
        self._read = replace(self.progress)
        self._others_updates_read = self._others_updates()

    def _others_updates(self) -> int:
        return int(self.counts[:, 1].sum() - self.counts[self.row, 1])


@dataclass
class TrainForARound:
    """The call that has a worker train for a moment. It returns the turns, and the number of the next unroll."""

    setup: bytes  # the config, and the parts that only the supervisor has registered
    first_envs: list[int]  # of each worker
    begun: Progress
    last_step: int
    next_unroll: int

    def __call__(self, actor: Actor) -> tuple[list[TurnResult], int]:
        # A first round is a single turn, since a worker that has never reported is not replaced when it is lost.
        deadline = time.monotonic() + (ROUND_SECONDS if actor.kept else 0)
        actor.kept = actor.kept or self._build(actor)
        trainer: WorkerTrainer = actor.kept
        trainer.collector.asked = self.next_unroll
        return trainer.train_until(self.begun, self.last_step, deadline), trainer.collector.asked

    def _build(self, actor: Actor) -> WorkerTrainer:
        config, added_parts, encoder = pickle.loads(self.setup)
        for group, name, part in added_parts:
            registry.register(group, name)(part)
        config = replace(config, num_envs=len(actor.env_indices), threads=1)
        progress = replace(self.begun)
        with Objects(encoder=encoder).in_use():
            policy = build_policy(config, actor.envs.obs_spaces, actor.envs.action_space, torch.device("cpu"))
        player = build_player(config, policy, progress)
        collector = Inline(BackendConfig(), actor.job, [actor])
        collector.tracing = config.log.tracing
        curriculum = Curriculum(None, Stage(player, collector, None, progress, Players(config, player)))
        trainer = WorkerTrainer(curriculum, collector, progress, build_inspector(config, player))
        assert actor.job.shared_memory
        trainer.counts = share_memory(player, actor.job.shared_memory, len(self.first_envs), owner=False)
        trainer.row = self.first_envs.index(actor.env_indices.start)
        return trainer


def _raise_held_error(actor: Actor) -> None:
    if actor.kept and actor.kept.error:
        raise actor.kept.error


def _first_workers_snapshot(actor: Actor) -> Snapshot | None:
    return actor.kept.snapshot() if actor.kept and actor.env_indices.start == 0 else None


class Supervisor(Trainer):
    """Stands in for a trainer whose backend learns in its workers. They stand still only while it does its chores."""

    collector: Hogwild

    def __init__(self, trainer: Trainer, config: RunConfig) -> None:
        super().__init__(trainer.curriculum, trainer.collector, trainer.progress)
        self.setup = cloudpickle.dumps((config, _added_parts(config), in_use().encoder))
        self.max_steps = config.max_steps

    def run(self, log: Log, chores: Sequence[Chore], should_stop: Callable[[], bool]) -> None:
        collector = self.collector
        progress = self.progress
        first_envs = [indices.start for indices in collector.env_indices]
        last_step = min(progress.total_steps, progress.steps + (self.max_steps or progress.total_steps))
        counts = share_memory(self.player, collector.shared_memory, len(first_envs), owner=True)
        self.start_clock()
        while not should_stop():
            counts[:] = 0
            call = TrainForARound(self.setup, first_envs, progress, last_step, collector.asked)
            for results, next_unroll in collector.ask(call):
                for result in results:
                    progress.cycles += 1
                    progress.updates += result.updates
                    self.count(AGENT, result.unrolls)
                    log.add_turn(AGENT, result.unrolls, result.metrics)
                collector.asked = collector.collected = max(collector.asked, next_unroll)
            collector.ask(_raise_held_error)
            for chore in chores:
                chore()

    def snapshot(self) -> Snapshot | None:
        return self.collector.ask(_first_workers_snapshot)[0]


def _added_parts(config: RunConfig) -> list[tuple[str, str, type]]:
    """Return the classes that a worker needs in order to learn, and that are not built in."""
    used = {(group, getattr(config, group)["name"]) for group in ("algo", "network", "optimizer")}
    used |= {("preprocess", entry.get("name", key)) for key, entry in config.preprocess.items() if entry is not None}
    return [(group, name, registry.lookup(group, name)) for group, name in used if name in registry.added_parts(group)]
