"""A track as data: a row of numbers, with the columns below and then each control point's x and y."""

import numpy as np

from rlzoo.levels import Levels

CHOICE = 0  # which of `env.tracks` it is
SEED = 1  # of a polar track
START = 2  # the point of the centre line that the car starts at
GOAL = 3  # the goal's bin
COUNT = 4  # how many control points are in use
POINTS = 5  # where their coordinates begin


def blank(count: int, control_points: int) -> Levels:
    return np.zeros((count, POINTS + 2 * control_points))


def points_of(levels: Levels) -> np.ndarray:
    """Return a view of the [..., control points] as complex numbers. Those not in use are 0."""
    return levels[..., POINTS:].view(complex)
