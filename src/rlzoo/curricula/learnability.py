"""Sampling for learnability (Rutherford et al., arXiv:2408.15099)."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from rlzoo.curricula.curriculum import Stage, Turn
from rlzoo.curricula.planned import Planned, PlannedConfig
from rlzoo.errors import ConfigError
from rlzoo.player import AGENT
from rlzoo.registry import register
from rlzoo.schema import Count, Fraction, settings


@settings
class LearnabilityConfig(PlannedConfig):
    lookahead: Count = 1
    candidates: Count = 512  # how many random levels each search tries, rounded up to a multiple of num_envs
    unrolls: Count = 3  # how many unrolls each candidate is played for
    keep: Count = 64  # how many of the most learnable candidates are kept
    period: Count = 150  # how many updates are made between searches
    share: Fraction = 0.5  # the fraction of the environments that play kept levels; the rest play random ones

    def __post_init__(self) -> None:
        if self.keep > self.candidates:
            raise ValueError(f"keep={self.keep} is more than the {self.candidates} candidates")


@register("curriculum", "sfl")
class Learnability(Planned):
    """Searches now and then for the levels whose success rate p has the greatest p(1 - p), and trains on those."""

    Config = LearnabilityConfig
    config: LearnabilityConfig

    def __init__(self, config: LearnabilityConfig, stage: Stage) -> None:
        super().__init__(config, stage)
        if self.family.solved_above is None:
            raise ConfigError("Learnability is made of success rates, and these environments do not define success.")
        self.batches = math.ceil(config.candidates / self.width)  # of candidates, in one search
        self.kept = self.family.sample(self.rng, 1)[:0]  # no levels, but of their shape and type
        self.scores = np.empty(0)

    def cycle(self) -> Iterator[Turn]:
        """Try one batch of candidates, or make one update."""
        config = self.config
        phase = self.progress.cycles % (self.batches + config.period)
        if phase < self.batches or not len(self.kept):
            yield from self._search(first=phase == 0)
            return
        levels = self.family.sample(self.rng, self.width * config.lookahead)
        levels = levels.reshape(self.width, config.lookahead, *levels.shape[1:])
        on_kept = round(config.share * self.width)
        levels[:on_kept] = self.kept[self.rng.integers(len(self.kept), size=(on_kept, config.lookahead))]
        yield self.play_levels(AGENT, levels, "training")[0]

    def _search(self, *, first: bool) -> Iterator[Turn]:
        """Try a batch of candidates. The `first` of a search replaces the levels that the last search kept."""
        levels = self.family.sample(self.rng, self.width)
        successes = np.zeros(self.width)
        episodes = np.zeros(self.width)
        for _ in range(self.config.unrolls):
            turn, outcome = self.play_levels(AGENT, levels[:, None], "candidate", learn=False)
            successes += np.bincount(outcome.env_indices, outcome.returns > self.family.solved_above, self.width)
            episodes += outcome.counts
            yield turn
        success_rate = successes / episodes.clip(min=1)

        carried_over = 0 if first else len(self.kept)
        levels = np.concatenate([self.kept[:carried_over], levels])
        scores = np.append(self.scores[:carried_over], success_rate * (1 - success_rate))
        best = np.argsort(-scores, kind="stable")[: self.config.keep]
        self.kept = levels[best]
        self.scores = scores[best]

    def metrics(self) -> dict[str, float]:
        return {"buffer/learnability": float(self.scores.mean())} if len(self.scores) else {}

    def tables(self) -> dict[str, np.ndarray]:
        return super().tables() | {"buffer_levels": self.kept, "buffer_scores": self.scores}

    def state_dict(self) -> dict[str, Any]:
        return {"kept": torch.tensor(self.kept), "scores": torch.tensor(self.scores)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.kept = state["kept"].numpy()
        self.scores = state["scores"].numpy()
