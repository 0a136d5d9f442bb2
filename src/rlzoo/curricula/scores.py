"""How much an episode says that there is to learn on its level (Jiang et al., arXiv:2010.03934 and 2110.02439)."""

import math
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from rlzoo.schema import Fixed, Fraction, settings

ScoreName = Literal[
    "uniform", "policy_entropy", "least_confidence", "min_margin", "gae", "signed_value_loss", "value_l1",
    "positive_value_loss", "grounded_signed_value_loss", "grounded_positive_value_loss", "one_step_td_error",
    "alt_advantage_abs", "tscl_window", "random", "off", "sequential",
]  # fmt: skip
UNSCORED = ("random", "off", "sequential")  # these never replay


def _margin(log_probs: np.ndarray) -> np.ndarray:
    second, first = np.moveaxis(np.exp(np.sort(log_probs)[..., -2:]), -1, 0)
    return 1 - (first - second)


# Scores that are the mean over an episode of a term for each step: from [..., actions] log probabilities,
FROM_POLICY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "policy_entropy": lambda log_probs: -(np.exp(log_probs) * log_probs).sum(-1) / math.log(log_probs.shape[-1]),
    "least_confidence": lambda log_probs: 1 - np.exp(log_probs.max(-1)),
    "min_margin": _margin,
}
# and from the value's target less the value.
FROM_ERROR: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "gae": np.positive,
    "signed_value_loss": np.positive,
    "value_l1": np.abs,
    "positive_value_loss": lambda error: np.maximum(error, 0),
    "alt_advantage_abs": np.abs,
}


@settings
class ScoreConfig:
    score: Fixed[ScoreName] = "grounded_signed_value_loss"  # what an episode says that there is to learn on its level
    dense_rewards: bool = False  # grounded scores compare the best return with the first value alone
    alt_gamma: Fraction = 0.99  # the discount of alt_advantage_abs
    window: Fixed[Annotated[int, Field(ge=2, le=1000)]] = 10  # the episodes that tscl_window fits its slope to


class Scorer:
    """Scores finished episodes. What it must remember of a level it keeps in that level's `notes`."""

    def __init__(self, config: ScoreConfig, gamma: float) -> None:
        self.config, self.gamma = config, gamma
        # Either the best return so far, or the times and then the returns of the latest episodes.
        self.blank_notes = np.full(2 * config.window if config.score == "tscl_window" else 1, np.nan)

    def rescale(self, notes: np.ndarray, factor: float) -> None:
        """Multiply the returns in [levels, ...] notes, in place."""
        first_return = self.config.window if self.config.score == "tscl_window" else 0
        notes[:, first_return:] *= factor

    def steps(
        self, *, reward: np.ndarray, value: np.ndarray, log_probs: np.ndarray, error: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Return [..., 3], what `__call__` needs of each step. `error` is called only for scores that need it."""
        name, term = self.config.score, np.ones_like(value)
        if name in FROM_POLICY:
            term = FROM_POLICY[name](log_probs)
        elif name in FROM_ERROR:
            term = FROM_ERROR[name](error())
        return np.stack([term, reward, value], -1, dtype=np.float64)

    def __call__(self, steps: np.ndarray, notes: np.ndarray, time: int) -> float:
        """Return the score of an episode's [L, 3] steps, and bring its level's notes up to date."""
        name, (term, reward, value) = self.config.score, steps.T
        if name.startswith("grounded"):
            notes[0] = best = np.fmax(notes[0], reward.sum())
            term = best - (value[:1] if self.config.dense_rewards else value)
            term = np.maximum(term, 0) if name == "grounded_positive_value_loss" else term
        elif name == "one_step_td_error":
            term = abs(reward[:-1] + self.gamma * value[1:] - value[:-1] if len(steps) > 1 else reward - value)
        elif name == "tscl_window":
            history = notes.reshape(2, -1)
            history[:, :-1], history[:, -1] = history[:, 1:], (time, reward.sum())
            times, returns = history[:, ~np.isnan(history[0])]
            times -= times.mean()
            return float(abs(times @ returns) / (times @ times)) if times.any() else 0.0
        return float(term.sum()) / len(term)
