"""A store of levels with their scores and ages. It knows nothing of learners or environments."""

from typing import Any, Literal

import numpy as np
import torch
from numpy.random import Generator

from rlzoo.curricula.priorities import Priorities, TransformName
from rlzoo.levels import Levels
from rlzoo.schema import Count, Fixed, Fraction, Positive, settings


@settings
class SamplingConfig:
    replay_prob: Fraction = 0.5  # the probability of replaying levels, in place of playing new ones
    # Proportionate never replays more often than the fraction of the buffer that is filled; fixed ignores that.
    schedule: Literal["fixed", "proportionate"] = "proportionate"
    min_fill: Fraction = 0.5  # the fraction of the buffer that must be filled before any replay
    transform: TransformName = "rank"  # how scores become replay probabilities
    temperature: Positive = 0.3  # the lower it is, the more the best scores are favoured
    eps: Fraction = 0.05  # the probability of a uniform draw under the transform eps_greedy
    staleness: Fraction = 0.3  # the weight of levels' ages, against their scores, in the replay distribution
    staleness_transform: TransformName = "power"  # how ages become replay probabilities
    staleness_temperature: Positive = 1.0  # the lower it is, the more the stalest levels are favoured
    alpha: Fraction = 1.0  # the weight of a level's newest score in its running average


@settings
class BufferConfig(SamplingConfig):
    capacity: Fixed[Count] = 4000  # the most levels that the buffer holds
    # Which level a full buffer evicts: the least likely to be replayed, or the one with the lowest score.
    victim: Literal["replay_support", "score"] = "replay_support"


class LevelBuffer:
    """Levels are known by their content. Time counts draws: a level's age is the number made since its last.

    Each level has a row of `notes`, in which a scorer keeps what it must remember. It is evicted with the level.
    """

    def __init__(self, config: BufferConfig, example: np.ndarray, notes: int = 0) -> None:
        self.config = config
        self.size = 0
        self.clock = 0  # the number of draws so far
        self.levels = np.zeros((config.capacity, *example.shape), example.dtype)
        self.scores = np.zeros(config.capacity)
        self.notes = np.zeros((config.capacity, notes))
        self.drawn_at = np.zeros(config.capacity, np.int64)
        self.depths = np.zeros(config.capacity, np.int64)  # the rounds of edits that led to each level
        self._indices: dict[bytes, int] = {}  # by the level's content

        floor = 0 if config.staleness else 1e-3  # without staleness, a score of 0 would never be replayed
        self._by_score = Priorities(config.transform, config.temperature, config.eps, floor)
        self._by_age = Priorities(config.staleness_transform, config.staleness_temperature, config.eps)
        self._score_probabilities: np.ndarray | None = None  # cached until a score changes

    def replay_chance(self, *, fixed_set: bool = False) -> float:
        """Return the probability of replaying. A fixed set has no new levels left once it is full."""
        config = self.config
        fill = self.size / self.config.capacity
        if not self.size or fill < config.min_fill:
            return 0.0
        if fixed_set:
            return fill if config.schedule == "proportionate" or fill == 1 else config.replay_prob
        return min(fill, config.replay_prob) if config.schedule == "proportionate" else config.replay_prob

    @property
    def ages(self) -> np.ndarray:
        return self.clock - self.drawn_at[: self.size]

    def probabilities(self) -> np.ndarray:
        """Return the replay distribution over the levels held."""
        staleness = self.config.staleness
        return (1 - staleness) * self._probabilities_by_score() + staleness * self._by_age(self.ages)

    def _probabilities_by_score(self) -> np.ndarray:
        if self._score_probabilities is None:
            self._score_probabilities = self._by_score(self.scores[: self.size])
        return self._score_probabilities

    def draw(self, rng: Generator, count: int) -> np.ndarray:
        """Return the indices of successive draws, each of which changes the ages that the next goes by."""
        indices = _choose(self._probabilities_by_score(), rng.random(count))
        for number, by_age in enumerate(rng.random(count) < self.config.staleness):
            if by_age:
                indices[number] = _choose(self._by_age(self.ages), rng.random())
            self.count_draws([indices[number]])
        return indices

    def draw_ahead(self, rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Return indices from the distribution as it stands. Pass those that get played to `count_draws`."""
        return _choose(self.probabilities(), rng.random(shape))

    def count_draws(self, indices: Any) -> None:
        for index in indices:
            self.clock += 1
            self.drawn_at[index] = self.clock

    def propose(self, levels: Levels) -> np.ndarray:
        """Count a draw for each level, whether or not it is held, and return the times of those draws."""
        times = self.clock + 1 + np.arange(len(levels))
        for level, time in zip(levels, times, strict=True):
            if (index := self.find(level)) is not None:
                self.drawn_at[index] = time
        self.clock += len(levels)
        return times

    def find(self, level: np.ndarray) -> int | None:
        return self._indices.get(level.tobytes())

    def update(self, index: int, score: float) -> None:
        self.scores[index] = (1 - self.config.alpha) * self.scores[index] + self.config.alpha * score
        self._score_probabilities = None

    def admit(self, level: np.ndarray, score: float, drawn_at: int, depth: int = 0, notes: Any = 0) -> int | None:
        """Add a new level and return its index, or None if the buffer is full and its score is too low."""
        if self.size < self.config.capacity:
            index = self.size
            self.size += 1
        else:
            worth = self.scores if self.config.victim == "score" else self.probabilities()
            index = int(worth.argmin())
            if score < self.scores[index]:
                return None
            del self._indices[self.levels[index].tobytes()]
        self.levels[index] = level
        self.scores[index] = score
        self.notes[index] = notes
        self.drawn_at[index] = drawn_at
        self.depths[index] = depth
        self._indices[level.tobytes()] = index
        self._score_probabilities = None
        return index

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the filled rows of all that is kept for each level."""
        return {name: getattr(self, name)[: self.size] for name in ("levels", "scores", "notes", "drawn_at", "depths")}

    def state_dict(self) -> dict[str, Any]:
        return {"clock": self.clock} | {name: torch.tensor(rows) for name, rows in self.arrays().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.clock = state["clock"]
        self.size = len(state["scores"])
        self._score_probabilities = None
        for name, rows in self.arrays().items():
            rows[:] = state[name].numpy()
        self._indices = {level.tobytes(): index for index, level in enumerate(self.levels[: self.size])}


def _choose(probabilities: np.ndarray, uniform: Any) -> Any:
    """Turn uniform numbers into indices that have these probabilities."""
    cumulative = probabilities.cumsum()
    return cumulative.searchsorted(uniform * cumulative[-1], side="right")
