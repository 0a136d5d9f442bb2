"""The base of curricula that choose levels."""

import logging
from typing import Any

import numpy as np

from rlzoo.curricula.curriculum import Curriculum, Stage, Turn
from rlzoo.curricula.outcome import Outcome
from rlzoo.errors import ConfigError
from rlzoo.levels import LevelFamily, Levels, Plan
from rlzoo.player import AGENT
from rlzoo.runtime.seeds import Stream, derive
from rlzoo.schema import Count, settings

log = logging.getLogger(__name__)


@settings
class PlannedConfig:
    # How many levels are drawn for each environment, to be played in turn; with 1 it repeats its level.
    lookahead: Count = 16
    log_action_complexity: bool = False  # log the Lempel-Ziv phrase count of each episode's actions


class Planned(Curriculum):
    """A subclass writes `cycle`, which yields turns from `play_levels`.

    Attributes:
        family: draws, edits and measures levels.
        width: the number of environments.
    """

    Config: type = PlannedConfig
    config: PlannedConfig
    plans_levels = True

    def __init__(self, config: PlannedConfig, stage: Stage) -> None:
        super().__init__(config, stage)
        if not isinstance(stage.source, LevelFamily):
            raise ConfigError(
                f"A curriculum chooses levels, and {type(stage.source).__name__} has none. "
                "Use env=maze, a level family of your own, or env=gym, whose levels are its reset seeds."
            )
        job = self.collector.job
        self.family = stage.source
        self.width = job.num_envs
        self.seed = job.seed
        self._rng = np.random.default_rng(0)
        self._rng_cycle: int | None = None  # the cycle that `_rng` was seeded for
        self.recent: dict[str, Levels] = {}  # the agent's latest first levels, by their label
        longest_episode = self.family.max_episode_steps or np.inf
        if self.needs_whole_episodes(config) and longest_episode > job.unroll_length:
            log.warning(
                "Every unroll starts new episodes, so those longer than unroll_length=%d never finish and are never "
                "scored. The environment's step limit is %s.",
                job.unroll_length,
                self.family.max_episode_steps or "unknown",
            )

    @classmethod
    def needs_whole_episodes(cls, config: Any) -> bool:
        return True

    @property
    def rng(self) -> np.random.Generator:
        """This cycle's random stream. It follows from the seed and the cycle's number, so it needs no saving."""
        cycle = self.progress.cycles
        if self._rng_cycle != cycle:
            self._rng = np.random.default_rng(derive(self.seed, Stream.CURRICULUM, 4, cycle))
            self._rng_cycle = cycle
        return self._rng

    def play_levels(self, name: str, levels: Levels, label: str, *, learn: bool = True) -> tuple[Turn, Outcome]:
        """Have a student play [B, K, ...] levels from new episodes. `label` names them in logs and pictures."""
        turn = self.play(name, Plan(levels), learn=learn)
        outcome = Outcome(turn.unroll, levels)
        self.describe(turn, outcome, label)
        return turn, outcome

    def describe(self, turn: Turn, outcome: Outcome, label: str) -> None:
        """Add to a turn's metrics those of each environment's first level, and how it went."""
        first_levels = outcome.levels[:, 0]
        samples = {"return": outcome.returns}
        solved = None
        if self.family.solved_above is not None:
            solved = outcome.best_on_first_level > self.family.solved_above
            samples["solved"] = solved
        if turn.name == AGENT:
            self.recent[label] = first_levels
            for name, values in self.family.metrics(first_levels).items():
                samples[name] = values
                if solved is not None:
                    samples[f"{name}_when_solved"] = values[solved]
        if self.config.log_action_complexity:
            samples["action_complexity"] = outcome.action_complexity()
        for name, values in samples.items():
            if len(values):
                turn.metrics[f"{label}_levels/{name}"] = float(np.mean(values))

    def pictures(self, count: int) -> dict[str, list[np.ndarray]]:
        pictures = {}
        for label, levels in self.recent.items():
            drawn = map(self.family.picture, levels[:count])
            pictures[label] = [picture for picture in drawn if picture is not None]
        return pictures

    def tables(self) -> dict[str, np.ndarray]:
        return {f"{label}_levels": levels for label, levels in self.recent.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if not self.needs_whole_episodes(self.config):
            super().load_state_dict(state)
