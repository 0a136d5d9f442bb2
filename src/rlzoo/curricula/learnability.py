"""Sampling for learnability (Rutherford et al., arXiv:2408.15099)."""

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
    candidates: Count = 512  # random levels tried in each search, rounded up to a multiple of num_envs
    unrolls: Count = 3  # that each is played for
    keep: Count = 64  # the most learnable of them
    period: Count = 150  # updates between searches
    share: Fraction = 0.5  # of the slots that play kept levels; the rest play random ones

    def __post_init__(self) -> None:
        if self.keep > self.candidates:
            raise ValueError(f"keep={self.keep} is more than the {self.candidates} candidates")


@register("curriculum", "sfl")
class Learnability(Planned):
    """Searches now and then for the levels whose success rate p has the greatest p(1 - p), and trains on those."""

    Config = LearnabilityConfig

    def __init__(self, config: LearnabilityConfig, stage: Stage) -> None:
        super().__init__(config, stage)
        if self.family.solved_above is None:
            raise ConfigError("Learnability is made of success rates, and these environments do not define success.")
        self.batches = -(-config.candidates // self.width)
        self.kept, self.scores = self.family.sample(self.rng, 1)[:0], np.empty(0)

    def cycle(self) -> Iterator[Turn]:
        """Try one batch of candidates, or make one update."""
        config, rng, family = self.config, self.rng, self.family
        phase = self.progress.cycles % (self.batches + config.period)
        if phase < self.batches or not len(self.kept):
            yield from self._search(first=phase == 0)
            return
        levels = family.sample(rng, self.width * config.lookahead)
        levels = levels.reshape(self.width, config.lookahead, *levels.shape[1:])
        chosen = round(config.share * self.width)
        levels[:chosen] = self.kept[rng.integers(len(self.kept), size=(chosen, config.lookahead))]
        yield self.play_levels(AGENT, levels, "training")[0]

    def _search(self, *, first: bool) -> Iterator[Turn]:
        levels, (successes, episodes) = self.family.sample(self.rng, self.width), np.zeros((2, self.width))
        for _ in range(self.config.unrolls):
            turn, outcome = self.play_levels(AGENT, levels[:, None], "candidate", learn=False)
            successes += np.bincount(outcome.env_indices, outcome.returns > self.family.solved_above, self.width)
            episodes += outcome.counts
            yield turn
        rate, earlier = successes / episodes.clip(min=1), slice(0 if first else None)
        levels = np.concatenate([self.kept[earlier], levels])
        scores = np.append(self.scores[earlier], rate * (1 - rate))
        best = np.argsort(-scores, kind="stable")[: self.config.keep]
        self.kept, self.scores = levels[best], scores[best]

    def metrics(self) -> dict[str, float]:
        return {"buffer/learnability": float(self.scores.mean())} if len(self.scores) else {}

    def tables(self) -> dict[str, np.ndarray]:
        return super().tables() | {"buffer_levels": self.kept, "buffer_scores": self.scores}

    def state_dict(self) -> dict[str, Any]:
        return {"kept": torch.tensor(self.kept), "scores": torch.tensor(self.scores)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.kept, self.scores = state["kept"].numpy(), state["scores"].numpy()
