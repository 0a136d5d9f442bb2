"""Which replayed levels are edited into new ones (Parker-Holder et al., arXiv:2203.01302)."""

from typing import Literal

import numpy as np

from rlzoo.curricula.outcome import Outcome
from rlzoo.schema import Count, Fraction, Positive, settings

PARENTS = 4


@settings
class EditorConfig:
    edits: Count = 5  # for each child
    prob: Fraction = 1.0  # that a replay cycle goes on to edit
    parents: Literal["batch", "easy", "hard"] = "batch"  # every opening level, or the four easiest or hardest
    error_cap: Positive | None = 1.0  # on the value error that counts against a level's ease


def ease(config: EditorConfig, outcome: Outcome, errors: np.ndarray) -> np.ndarray:
    """Return each opening level's mean return less its mean absolute value error, from its own episodes alone."""
    opening, width = outcome.entries == 0, len(outcome.counts)
    slots, ended = outcome.env_indices[opening], np.zeros(errors.shape, int)
    ended[outcome.ends - 1, outcome.env_indices] = 1
    own_steps = (ended.cumsum(0) - ended) % outcome.levels.shape[1] == 0
    returns = np.bincount(slots, outcome.returns[opening], width) / np.bincount(slots, minlength=width).clip(min=1)
    return returns - abs(errors).mean(0, where=own_steps).clip(max=config.error_cap or np.inf)


def choose_parents(config: EditorConfig, ease: np.ndarray) -> np.ndarray:
    """Return for each slot the slot whose opening level its child is made from."""
    if config.parents == "batch":
        return np.arange(len(ease))
    order = np.argsort(ease if config.parents == "hard" else -ease, kind="stable")
    return np.resize(order[: PARENTS if len(ease) >= PARENTS else 1], len(ease))
