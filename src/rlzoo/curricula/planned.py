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
    lookahead: Count = 16  # levels drawn for each slot, to be played in turn; with 1 a slot repeats its level
    log_action_complexity: bool = False  # the Lempel-Ziv phrase count of each episode's actions


class Planned(Curriculum):
    Config: type = PlannedConfig
    plans_levels = True

    def __init__(self, config: Any, stage: Stage) -> None:
        super().__init__(config, stage)
        if not isinstance(stage.source, LevelFamily):
            raise ConfigError(
                f"A curriculum chooses levels, and {type(stage.source).__name__} has none. "
                "Use env=maze, a level family of your own, or env=gym, whose levels are its reset seeds."
            )
        self.family, job = stage.source, self.collector.job
        self.width, self.seed = job.num_envs, job.seed
        self._stream = -1, np.random.default_rng(0)
        self.recent: dict[str, Levels] = {}  # the agent's latest opening levels, by sort
        if self.needs_whole_episodes(config) and (self.family.max_episode_steps or np.inf) > job.unroll_length:
            log.warning(
                "Every unroll starts new episodes, so those longer than unroll_length=%d never finish and are never "
                "scored. The environment's step limit is %s.",
                *(job.unroll_length, self.family.max_episode_steps or "unknown"),
            )

    @classmethod
    def needs_whole_episodes(cls, config: Any) -> bool:
        return True

    @property
    def rng(self) -> np.random.Generator:
        """This cycle's random stream. It follows from the seed and the cycle's number, so it needs no saving."""
        if self._stream[0] != (cycle := self.progress.cycles):
            self._stream = cycle, np.random.default_rng(derive(self.seed, Stream.CURRICULUM, 4, cycle))
        return self._stream[1]

    def play_levels(self, name: str, levels: Levels, sort: str, *, learn: bool = True) -> tuple[Turn, Outcome]:
        """Have a student play [B, K, ...] levels from new episodes. `sort` names them in logs and pictures."""
        turn = self.play(name, Plan(levels), learn=learn)
        outcome = Outcome(turn.unroll, levels)
        self.describe(turn, outcome, sort)
        return turn, outcome

    def describe(self, turn: Turn, outcome: Outcome, sort: str) -> None:
        """Add figures about each slot's first level, and how it went, to a turn's metrics."""
        family, opening, figures = self.family, outcome.levels[:, 0], {"return": outcome.returns}
        solved = None if family.solved_above is None else outcome.opening_best > family.solved_above
        if solved is not None:
            figures["solved"] = solved
        if turn.name == AGENT:
            self.recent[sort] = opening
            for name, values in family.metrics(opening).items():
                figures |= {name: values} | ({} if solved is None else {f"{name}_when_solved": values[solved]})
        if self.config.log_action_complexity:
            figures["action_complexity"] = outcome.action_complexity()
        turn.metrics |= {f"{sort}_levels/{name}": float(np.mean(x)) for name, x in figures.items() if len(x)}

    def pictures(self, count: int) -> dict[str, list[np.ndarray]]:
        drawn = {sort: [self.family.picture(x) for x in levels[:count]] for sort, levels in self.recent.items()}
        return {sort: [x for x in pictures if x is not None] for sort, pictures in drawn.items()}

    def tables(self) -> dict[str, np.ndarray]:
        return {f"{sort}_levels": levels for sort, levels in self.recent.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if not self.needs_whole_episodes(self.config):
            super().load_state_dict(state)
