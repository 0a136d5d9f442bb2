"""The one training loop."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Protocol

from rlzoo.backends.collector import Collector
from rlzoo.curricula.curriculum import Curriculum, Turn
from rlzoo.monitoring.inspection import Inspector, Snapshot
from rlzoo.monitoring.stats import stats_of
from rlzoo.player import AGENT, Player
from rlzoo.progress import Progress
from rlzoo.runs import saved_spaces
from rlzoo.runtime.capturing import libraries
from rlzoo.runtime.seeds import global_states, set_global_states
from rlzoo.unroll import Unroll, UnrollStats

Chore = Callable[[], None]


class Log(Protocol):
    def add_turn(self, player: str, unrolls: Sequence[UnrollStats], metrics: dict[str, float]) -> None:
        """Note what a player did in a turn. The counters already include it. Without an update, there is no loss."""


@dataclass
class Trainer:
    """It alone advances `progress`. Logs, schedules and chores only read that."""

    curriculum: Curriculum
    collector: Collector
    progress: Progress
    inspector: Inspector | None = None  # keeps the agent's latest update, for histograms and dumps

    def run(self, log: Log, chores: Sequence[Chore], should_stop: Callable[[], bool]) -> None:
        """Act and learn in cycles. Chores such as logging, tests and checkpoints fall between them."""
        self.start_clock()
        while not should_stop():
            for turn in self.curriculum.cycle():
                self.take_turn(turn, log)
            self.progress.cycles += 1
            for chore in chores:
                chore()

    def take_turn(self, turn: Turn, log: Log) -> None:
        player = turn.player
        batch = player.take_in(turn.unroll)
        turn.observe(batch)
        if turn.learn and turn.name == AGENT:
            turn.metrics |= player.learn(turn.unroll, batch, self._after_update)
        elif turn.learn:
            turn.metrics |= player.learn(turn.unroll, batch)
        unrolls = [*turn.discarded, stats_of(turn.unroll, batch, player.policy)]
        self.count(turn.name, unrolls)
        log.add_turn(turn.name, unrolls, turn.metrics)

    def start_clock(self) -> None:
        self._clock_at_zero = _now() - self.progress.seconds

    def count(self, player: str, unrolls: Sequence[UnrollStats]) -> None:
        """Only the agent's steps are the run's."""
        self.progress.seconds = _now() - self._clock_at_zero
        if player == AGENT:
            self.progress.steps += sum(unroll.counted for unroll in unrolls)

    def _after_update(self, batch: Unroll) -> None:
        self.progress.updates += 1
        if self.inspector:
            self.inspector.batch = batch

    @property
    def player(self) -> Player:
        return self.curriculum.players[AGENT]

    def snapshot(self) -> Snapshot | None:
        return self.inspector.snapshot() if self.inspector else None

    def state_dict(self) -> dict[str, Any]:
        return {
            "players": {name: player.state_dict() for name, player in self.curriculum.players.items()},
            "spaces": saved_spaces.describe_all(self.player.policy.obs_spaces, self.player.policy.action_space),
            "students": self.curriculum.students,
            "collector": self.collector.state_dict(),
            "curriculum": self.curriculum.state_dict(),
            "progress": {name: getattr(self.progress, name) for name in ("steps", "cycles", "updates", "seconds")},
            "rng": global_states(self.player.policy.device),  # which shuffle minibatches and sample replay
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, player in self.curriculum.players.items():
            player.load_state_dict(state["players"][name])
        self.collector.load_state_dict(state["collector"])
        self.curriculum.load_state_dict(state["curriculum"])
        vars(self.progress).update(state["progress"])
        set_global_states(state["rng"], self.player.policy.device)

    def close(self) -> None:
        with closing(self.curriculum), closing(self.collector):
            self.collector.pause()


def _now() -> float:
    """Return the time on a clock that stands still for compiling, so that a run's speed is the same with any cache."""
    return time.perf_counter() - libraries.waiting.seconds
