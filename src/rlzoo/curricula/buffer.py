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
    replay_prob: Fraction = 0.5  # the chance of replay, in place of new levels
    schedule: Literal["fixed", "proportionate"] = "proportionate"  # the latter replays no more than the filled share
    min_fill: Fraction = 0.5  # the share that must be filled before any replay
    transform: TransformName = "rank"  # of scores
    temperature: Positive = 0.3  # the lower, the more the best scores are favoured
    eps: Fraction = 0.05  # of eps_greedy
    staleness: Fraction = 0.3  # the share of the distribution that goes by age, not score
    staleness_transform: TransformName = "power"  # of ages
    staleness_temperature: Positive = 1.0  # of that transform
    alpha: Fraction = 1.0  # the weight of a level's newest score


@settings
class BufferConfig(SamplingConfig):
    capacity: Fixed[Count] = 4000  # in levels
    victim: Literal["replay_support", "score"] = "replay_support"  # the least of which makes way for a candidate


class LevelBuffer:
    """Levels are known by their content. Time counts draws: a level's age is the number made since its last.

    Each level has a row of `notes` for the caller, which goes when the level does.
    """

    def __init__(self, config: BufferConfig, example: np.ndarray, notes: int = 0) -> None:
        self.config, self.size, self.clock = config, 0, 0
        self.levels = np.zeros((config.capacity, *example.shape), example.dtype)
        self.scores, self.notes = np.zeros(config.capacity), np.zeros((config.capacity, notes))
        self.drawn_at, self.depths = np.zeros((2, config.capacity), np.int64)  # a depth counts rounds of edits
        self._places: dict[bytes, int] = {}
        self._by_score = Priorities(config.transform, config.temperature, config.eps, 0 if config.staleness else 1e-3)
        self._by_age = Priorities(config.staleness_transform, config.staleness_temperature, config.eps)
        self._score_shares: np.ndarray | None = None

    def replay_chance(self, *, fixed_set: bool = False) -> float:
        """Return the probability of replaying. A fixed set has no new levels left once it is full."""
        config, fill = self.config, self.size / self.config.capacity
        if not self.size or fill < config.min_fill:
            return 0.0
        if fixed_set:
            return fill if config.schedule == "proportionate" or fill == 1 else config.replay_prob
        return min(fill, config.replay_prob) if config.schedule == "proportionate" else config.replay_prob

    @property
    def ages(self) -> np.ndarray:
        return self.clock - self.drawn_at[: self.size]

    def probabilities(self) -> np.ndarray:
        """Return the replay distribution over the filled places."""
        staleness = self.config.staleness
        return (1 - staleness) * self._shares_by_score() + staleness * self._by_age(self.ages)

    def _shares_by_score(self) -> np.ndarray:
        if self._score_shares is None:
            self._score_shares = self._by_score(self.scores[: self.size])
        return self._score_shares

    def draw(self, rng: Generator, count: int) -> np.ndarray:
        """Return the places of successive draws, each of which changes the ages that the next goes by."""
        places = _choose(self._shares_by_score(), rng.random(count))
        for number, by_age in enumerate(rng.random(count) < self.config.staleness):
            if by_age:
                places[number] = _choose(self._by_age(self.ages), rng.random())
            self.count_draws([places[number]])
        return places

    def foresee(self, rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
        """Return places from the distribution as it stands. Pass those that get played to `count_draws`."""
        return _choose(self.probabilities(), rng.random(shape))

    def count_draws(self, places: Any) -> None:
        for place in places:
            self.clock += 1
            self.drawn_at[place] = self.clock

    def propose(self, levels: Levels) -> np.ndarray:
        """Count a draw for each level, held or not, and return their times."""
        times = self.clock + 1 + np.arange(len(levels))
        for level, time in zip(levels, times, strict=True):
            if (place := self.find(level)) is not None:
                self.drawn_at[place] = time
        self.clock += len(levels)
        return times

    def find(self, level: np.ndarray) -> int | None:
        return self._places.get(level.tobytes())

    def update(self, place: int, score: float) -> None:
        self.scores[place] = (1 - self.config.alpha) * self.scores[place] + self.config.alpha * score
        self._score_shares = None

    def admit(self, level: np.ndarray, score: float, drawn_at: int, depth: int = 0, notes: Any = 0) -> int | None:
        """Judge a level that is not held, and return its place if it gets one."""
        if self.size < self.config.capacity:
            place, self.size = self.size, self.size + 1
        else:
            place = int((self.scores if self.config.victim == "score" else self.probabilities()).argmin())
            if score < self.scores[place]:
                return None
            del self._places[self.levels[place].tobytes()]
        self.levels[place], self.scores[place], self.notes[place] = level, score, notes
        self.drawn_at[place], self.depths[place] = drawn_at, depth
        self._places[level.tobytes()], self._score_shares = place, None
        return place

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the filled rows of all that is kept for each level."""
        return {name: getattr(self, name)[: self.size] for name in ("levels", "scores", "notes", "drawn_at", "depths")}

    def state_dict(self) -> dict[str, Any]:
        return {"clock": self.clock} | {name: torch.tensor(rows) for name, rows in self.arrays().items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.clock, self.size, self._score_shares = state["clock"], len(state["scores"]), None
        for name, rows in self.arrays().items():
            rows[:] = state[name].numpy()
        self._places = {level.tobytes(): place for place, level in enumerate(self.levels[: self.size])}


def _choose(probabilities: np.ndarray, uniform: Any) -> Any:
    ends = probabilities.cumsum()
    return ends.searchsorted(uniform * ends[-1], side="right")
