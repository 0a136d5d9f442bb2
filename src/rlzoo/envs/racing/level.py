"""A track as data: a row of numbers, with the columns below and then each control point's x and y."""

import numpy as np

from rlzoo.levels import Levels

# Which of `env.tracks` it is; a polar track's seed; the point to start at; the goal's bin; the control points in use.
CHOICE, SEED, START, GOAL, COUNT = range(5)
POINTS = 5


def blank(count: int, control_points: int) -> Levels:
    return np.zeros((count, POINTS + 2 * control_points))


def points_of(levels: Levels) -> np.ndarray:
    """Return a view of the [..., control points] as complex numbers. Those not in use are 0."""
    return levels[..., POINTS:].view(complex)
