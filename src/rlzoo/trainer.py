"""The one training loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from rlzoo.backends.collector import Collector
from rlzoo.curricula.curriculum import Curriculum, Turn
from rlzoo.inspection import Snapshot, inspect
from rlzoo.player import AGENT, Player
from rlzoo.progress import Progress
from rlzoo.runs.tally import tally_of
from rlzoo.seeds import global_states, set_global_states
from rlzoo.unroll import Tally, Unroll


class Log(Protocol):
    def add_turn(self, player: str, tallies: Sequence[Tally], metrics: dict[str, float]) -> None:
        """Count the agent's steps into the run's progress, and note any player's metrics."""


def tallies_of(turn: Turn, batch: Unroll) -> list[Tally]:
    return [*turn.discarded, tally_of(turn.unroll, batch, turn.player.policy)]


@dataclass
class Trainer:
    curriculum: Curriculum
    collector: Collector
    progress: Progress

    def run(self, log: Log, chores: Sequence[Callable[[], None]], should_stop: Callable[[], bool]) -> None:
        """Act and learn in cycles. Chores such as logging, tests and checkpoints fall between them."""
        while not should_stop():
            for turn in self.curriculum.cycle():
                batch = turn.player.take_in(turn.unroll)
                turn.observe(batch)
                metrics = turn.player.learn(turn.unroll, batch) if turn.learn else {}
                log.add_turn(turn.name, tallies_of(turn, batch), turn.metrics | metrics)
            self.progress.cycles += 1
            for chore in chores:
                chore()

    @property
    def player(self) -> Player:
        return self.curriculum.players[AGENT]

    def snapshot(self) -> Snapshot | None:
        return inspect(self.player)

    def state_dict(self) -> dict[str, Any]:
        return {
            "players": {name: player.state_dict() for name, player in self.curriculum.players.items()},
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
        self.collector.pause()
        self.collector.close()
        self.curriculum.close()
