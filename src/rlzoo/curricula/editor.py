"""Which replayed levels are edited into new ones (Parker-Holder et al., arXiv:2203.01302)."""

from typing import Literal

import numpy as np

from rlzoo.curricula.outcome import Outcome
from rlzoo.schema import Count, Fraction, Positive, settings

PARENTS = 4  # how many of the easiest or hardest levels are edited


@settings
class EditorConfig:
    edits: Count = 5  # how many random changes turn a parent level into a child
    prob: Fraction = 1.0  # the probability that a cycle of replay goes on to edit its levels
    # Which replayed levels are edited: all (batch), or the four easiest or hardest.
    parents: Literal["batch", "easy", "hard"] = "batch"
    error_cap: Positive | None = 1.0  # the most that a value error counts against a level's ease; null for no cap


def ease(config: EditorConfig, outcome: Outcome, errors: np.ndarray) -> np.ndarray:
    """Return for each environment's first level its mean return less its mean absolute value error.

    Only the episodes on that level count. `errors` is [T, B].
    """
    width = len(outcome.counts)
    on_first_level = outcome.entries == 0
    env_indices = outcome.env_indices[on_first_level]
    totals = np.bincount(env_indices, outcome.returns[on_first_level], width)
    mean_returns = totals / np.bincount(env_indices, minlength=width).clip(min=1)

    ended = np.zeros(errors.shape, int)
    ended[outcome.ends - 1, outcome.env_indices] = 1
    episode_numbers = ended.cumsum(0) - ended
    mean_errors = abs(errors).mean(0, where=episode_numbers % outcome.levels.shape[1] == 0)
    return mean_returns - mean_errors.clip(max=config.error_cap or np.inf)


def choose_parents(config: EditorConfig, eases: np.ndarray) -> np.ndarray:
    """Return for each environment the index of the one whose first level is its child's parent."""
    if config.parents == "batch":
        return np.arange(len(eases))
    order = np.argsort(eases if config.parents == "hard" else -eases, kind="stable")
    count = PARENTS if len(eases) >= PARENTS else 1
    return np.resize(order[:count], len(eases))
