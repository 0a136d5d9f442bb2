"""The one training loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from rlzoo.backends.collector import Collector
from rlzoo.player import Player
from rlzoo.progress import Progress
from rlzoo.runs.recorder import Recorder


@dataclass
class Trainer:
    player: Player
    collector: Collector
    progress: Progress

    def run(self, recorder: Recorder, chores: Sequence[Callable[[], None]], should_stop: Callable[[], bool]) -> None:
        """Act and learn in cycles. Chores such as logging, tests and checkpoints fall between them."""
        self.collector.publish(self.player.policy)
        while not should_stop():
            unroll = self.collector.collect()
            metrics = self.player.learn(unroll)
            self.collector.publish(self.player.policy)
            recorder.add_cycle(unroll, metrics)
            for chore in chores:
                chore()

    def state_dict(self) -> dict[str, Any]:
        return {
            "players": {"agent": self.player.state_dict()},
            "collector": self.collector.state_dict(),
            "progress": {name: getattr(self.progress, name) for name in ("steps", "updates", "seconds")},
            "rng": torch.get_rng_state(),  # which shuffles minibatches and samples replay
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.player.load_state_dict(state["players"]["agent"])
        self.collector.load_state_dict(state["collector"])
        vars(self.progress).update(state["progress"])
        torch.set_rng_state(state["rng"])

    def close(self) -> None:
        self.collector.close()
        self.player.optimizer.close()
