"""Estimates of how much better a level could be played, from two students' raw returns on it."""

from typing import Literal

import numpy as np

from rlzoo.curricula.outcome import Outcome

RegretName = Literal["paired", "flexible"]


def regret(name: RegretName, agent: Outcome, antagonist: Outcome) -> np.ndarray:
    """Return for each environment one student's best return less the other's mean (Dennis et al., arXiv:2012.02096).

    The best is the antagonist's or, in the flexible form, that of whichever did better.
    """
    gap = antagonist.best - agent.mean
    if name == "flexible":
        gap = np.where(antagonist.best > agent.best, gap, agent.best - antagonist.mean)
    return np.maximum(gap, 0)
