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
from rlzoo.curricula.level_replay import LevelReplay
from rlzoo.curricula.outcome import Outcome
from rlzoo.curricula.planned import Planned, PlannedConfig
from rlzoo.curricula.scores import UNSCORED, ScoreConfig, ScoreName
from rlzoo.levels import Plan
from rlzoo.player import AGENT
from rlzoo.registry import register
from rlzoo.schema import Fixed, Whole, keys, settings
from rlzoo.unroll import Unroll


@settings
class LevelSetConfig(PlannedConfig, SamplingConfig, ScoreConfig):
    count: Fixed[Annotated[int, Field(ge=1, le=1_000_000)]] = 200  # of levels
    first: Fixed[Whole] = 0  # the number of the first level; for a Gymnasium environment, its reset seed
    score: Fixed[ScoreName] = "value_l1"


@register("curriculum", "level_set")
class LevelSet(Planned):
    """Decides for each episode whether to replay. Episodes run on across unrolls, and are scored whole as they end."""

    Config = LevelSetConfig

    def __init__(self, config: LevelSetConfig, stage: Stage) -> None:
        super().__init__(config, stage)
        levels = self.family.numbered(range(config.first, config.first + config.count))
        self.levels = np.stack(list({level.tobytes(): level for level in levels}.values()))
        sampling = {key: getattr(config, key) for key in keys(SamplingConfig)}
        buffer = BufferConfig(**sampling, capacity=len(self.levels))
        self.replay = LevelReplay(buffer, config, self.family, stage.agent)
        self.seen = np.empty(0, np.int64)  # the index in `levels` of each place in the buffer
        # Of each slot's episode in progress: its level, the time when that was drawn, and its steps so far.
        self.playing: np.ndarray | None = None
        self.drawn_at = np.zeros(self.width, np.int64)
        self.steps: list[list[np.ndarray]] = []

    @classmethod
    def needs_whole_episodes(cls, config: Any) -> bool:
        return False

    def cycle(self) -> Iterator[Turn]:
        planned = self._plan()
        turn = self.play(AGENT, Plan(self.levels[planned], restart=self.playing is None))
        # Each slot's levels in the order played, which goes round the plan if it must.
        order = planned[:, np.arange(turn.unroll.length + 1) % planned.shape[1]]
        afresh = np.arange(self.width) if self.playing is None else np.array(sorted(self.interrupted), int)
        self.drawn_at[afresh] = self.replay.buffer.propose(self.levels[order[afresh, 0]])
        self.steps = [[] if slot in afresh else self.steps[slot] for slot in range(self.width)]
        if self.playing is not None:
            going_on = np.setdiff1d(np.arange(self.width), afresh)
            order[going_on] = np.column_stack([self.playing, order[:, :-1]])[going_on]
        most_episodes = max(Counter(episode.env_index for episode in turn.unroll.episodes).values(), default=1)
        outcome = Outcome(turn.unroll, self.levels[order[:, :most_episodes]])
        self.describe(turn, outcome, "set")
        turn.observe = partial(self._score, order, outcome)
        yield turn

    def _plan(self) -> np.ndarray:
        """Return [B, lookahead] indices into `levels`."""
        config, rng, buffer = self.config, self.rng, self.replay.buffer
        shape = (config.lookahead, self.width)  # round by round, as they are likely to be reached
        if config.score == "sequential":  # slots share the set out, and each goes through its share in order
            start = np.arange(self.width) if self.playing is None else self.playing + self.width
            return (start[:, None] + self.width * np.arange(config.lookahead)) % len(self.levels)
        if config.score in UNSCORED:
            return rng.integers(len(self.levels), size=shape).T
        unseen = np.ones(len(self.levels), bool)
        unseen[self.seen] = False
        planned, replayed = np.empty(shape, np.int64), rng.random(shape) < buffer.replay_chance(fixed_set=True)
        planned[~replayed] = np.resize(rng.permutation(np.flatnonzero(unseen)), (~replayed).sum())
        if replayed.any():
            planned[replayed] = self.seen[buffer.foresee(rng, (replayed.sum(),))]
        return planned.T

    def _score(self, order: np.ndarray, outcome: Outcome, batch: Unroll) -> None:
        replay, steps, done = self.replay, self.replay.steps(batch), np.zeros(self.width, int)
        in_time = np.argsort(outcome.ends, kind="stable")
        times = np.empty(len(in_time), np.int64)  # at which the level after each finished episode was drawn
        times[in_time] = replay.buffer.propose(self.levels[order[outcome.env_indices, outcome.numbers + 1][in_time]])
        admitted = []
        for slot, number, end, time in zip(outcome.env_indices, outcome.numbers, outcome.ends, times, strict=True):
            index, episode = order[slot, number], np.concatenate([*self.steps[slot], steps[slot, done[slot] : end]])
            if replay.buffer.find(self.levels[index]) is None:
                admitted.append(index)
            replay.judge(self.levels[index], episode, int(self.drawn_at[slot]))
            self.steps[slot], done[slot], self.drawn_at[slot] = [], end, time
        for slot, pieces in enumerate(self.steps):
            pieces.append(steps[slot, done[slot] :].copy())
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
