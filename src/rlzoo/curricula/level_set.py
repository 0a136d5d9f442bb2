"""Prioritised replay over a fixed set of levels (Jiang et al., arXiv:2010.03934)."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field

from rlzoo.curricula.buffer import BufferConfig, SamplingConfig
from rlzoo.curricula.curriculum import Stage, Turn
from rlzoo.curricula.level_replay import Candidate, LevelReplay
from rlzoo.curricula.outcome import Outcome
from rlzoo.curricula.planned import Planned, PlannedConfig
from rlzoo.curricula.scores import UNSCORED, ScoreConfig, ScoreName, require_scorable
from rlzoo.levels import Plan
from rlzoo.player import AGENT
from rlzoo.registry import register
from rlzoo.schema import Fixed, Whole, keys, settings
from rlzoo.unroll import Unroll


@settings
class LevelSetConfig(PlannedConfig, SamplingConfig, ScoreConfig):
    count: Fixed[Annotated[int, Field(ge=1, le=1_000_000)]] = 200  # how many levels the set has
    first: Fixed[Whole] = 0  # the number of the first level; for a Gymnasium environment, its reset seed
    score: Fixed[ScoreName] = "value_l1"


@register("curriculum", "level_set")
class LevelSet(Planned):
    """Decides for each episode whether to replay. Episodes run on across unrolls, and are scored whole as they end."""

    Config = LevelSetConfig
    config: LevelSetConfig

    def __init__(self, config: LevelSetConfig, stage: Stage) -> None:
        super().__init__(config, stage)
        require_scorable(config.score, stage.agent.policy, "curriculum.score")
        numbered = self.family.numbered(range(config.first, config.first + config.count))
        distinct = {level.tobytes(): level for level in numbered}
        self.levels = np.stack(list(distinct.values()))
        sampling = {key: getattr(config, key) for key in keys(SamplingConfig)}
        buffer = BufferConfig(**sampling, capacity=len(self.levels))
        self.replay = LevelReplay(buffer, config, self.family, stage.agent)
        self.seen = np.empty(0, np.int64)  # for each level in the buffer, its index in `levels`
        # Of each environment's episode in progress: its level, the time when that was drawn, and its steps so far.
        self.playing: np.ndarray | None = None
        self.drawn_at = np.zeros(self.width, np.int64)
        self.steps: list[list[np.ndarray]] = []

    @classmethod
    def needs_whole_episodes(cls, config: LevelSetConfig) -> bool:
        return False

    def cycle(self) -> Iterator[Turn]:
        planned = self._plan()
        turn = self.play(AGENT, Plan(self.levels[planned], restart=self.playing is None))
        # Each environment's levels in the order played, which goes round the plan if it must.
        order = planned[:, np.arange(turn.unroll.length + 1) % planned.shape[1]]

        every_env = np.arange(self.width)
        restarted = every_env if self.playing is None else np.array(sorted(self.interrupted), int)
        self.drawn_at[restarted] = self.replay.buffer.propose(self.levels[order[restarted, 0]])
        self.steps = [[] if env_index in restarted else self.steps[env_index] for env_index in range(self.width)]
        if self.playing is not None:  # the others first finish the level that they were on
            continuing = np.setdiff1d(every_env, restarted)
            order[continuing] = np.column_stack([self.playing, order[:, :-1]])[continuing]

        episode_counts = Counter(episode.env_index for episode in turn.unroll.episodes)
        most_episodes = max(episode_counts.values(), default=1)
        outcome = Outcome(turn.unroll, self.levels[order[:, :most_episodes]])
        self.describe(turn, outcome, "set")
        turn.observe = partial(self._score, order, outcome)
        yield turn

    def _plan(self) -> np.ndarray:
        """Return [B, lookahead] indices into `levels`."""
        config = self.config
        if config.score == "sequential":  # environment i plays levels i, i + B, i + 2B and so on
            start = np.arange(self.width) if self.playing is None else self.playing + self.width
            return (start[:, None] + self.width * np.arange(config.lookahead)) % len(self.levels)
        shape = (config.lookahead, self.width)  # round by round, as they are likely to be reached
        if config.score in UNSCORED:
            return self.rng.integers(len(self.levels), size=shape).T

        buffer = self.replay.buffer
        unseen = np.ones(len(self.levels), bool)
        unseen[self.seen] = False
        replayed = self.rng.random(shape) < buffer.replay_chance(fixed_set=True)
        planned = np.empty(shape, np.int64)
        planned[~replayed] = np.resize(self.rng.permutation(np.flatnonzero(unseen)), (~replayed).sum())
        if replayed.any():
            planned[replayed] = self.seen[buffer.draw_ahead(self.rng, (replayed.sum(),))]
        return planned.T

    def _score(self, order: np.ndarray, outcome: Outcome, batch: Unroll) -> None:
        """Credit each finished episode to its level, and keep the steps of those in progress."""
        replay = self.replay
        steps = replay.steps(batch)

        # The end of each episode draws the next level.
        next_levels = order[outcome.env_indices, outcome.numbers + 1]
        by_time = np.argsort(outcome.ends, kind="stable")
        next_drawn_at = np.empty(len(by_time), np.int64)
        next_drawn_at[by_time] = replay.buffer.propose(self.levels[next_levels[by_time]])

        admitted = []
        starts = np.zeros(self.width, int)  # of each environment's steps that have yet to be scored
        episodes = zip(outcome.env_indices, outcome.numbers, outcome.ends, next_drawn_at, strict=True)
        for env_index, number, end, time in episodes:
            level_index = order[env_index, number]
            level = self.levels[level_index]
            if replay.buffer.find(level) is None:
                admitted.append(level_index)
            episode = np.concatenate([*self.steps[env_index], steps[env_index, starts[env_index] : end]])
            replay.credit(level, episode, Candidate(int(self.drawn_at[env_index])))
            self.steps[env_index] = []
            self.drawn_at[env_index] = time
            starts[env_index] = end

        for env_index, pieces in enumerate(self.steps):
            pieces.append(steps[env_index, starts[env_index] :].copy())
        self.seen = np.append(self.seen, admitted).astype(np.int64)
        self.playing = order[np.arange(self.width), outcome.counts]

    def metrics(self) -> dict[str, float]:
        return {f"buffer/{name}": value for name, value in self.replay.metrics().items()}

    def tables(self) -> dict[str, np.ndarray]:
        return super().tables() | {f"buffer_{name}": rows for name, rows in self.replay.tables().items()}

    def state_dict(self) -> dict[str, Any]:
        return {
            "buffer": self.replay.state_dict(),
            "seen": torch.tensor(self.seen),
            "playing": None if self.playing is None else torch.tensor(np.stack([self.playing, self.drawn_at])),
            "steps": [torch.from_numpy(np.concatenate(pieces)) for pieces in self.steps],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.replay.load_state_dict(state["buffer"])
        self.seen = state["seen"].numpy()
        if state["playing"] is not None and not self.collector.episodes_lost:
            self.playing, self.drawn_at = state["playing"].numpy()
            self.steps = [[piece.numpy()] for piece in state["steps"]]
