"""Sketching a Bézier track one control point at a time."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary
from numpy.random import Generator

from rlzoo.envs.racing.config import RacingConfig
from rlzoo.envs.racing.level import COUNT, GOAL, START, blank, points_of
from rlzoo.envs.racing.track import SIDE, bezier_line
from rlzoo.levels import Design, Levels
from rlzoo.spaces import Arrays

CELLS = 10  # the side of the sketch
NOISE = 4  # how many random numbers the teacher sees at each step
PLACED_BEFORE_SKIPPING = 4
_CORNERS = SIDE * np.array([0.2 + 0.2j, 0.9 + 0.2j, 0.9 + 0.9j, 0.2 + 0.9j])
_NETWORK = {"convs": [[8, 2, 1], [16, 2, 1]], "image_layers": [], "pixel_scale": 1.0, "embedding": 8}


class Sketching(Design):
    """A step for each point, then perhaps one for the start and one for the goal. The drafts are levels already."""

    def __init__(self, config: RacingConfig) -> None:
        self.config = config
        self.steps = config.control_points + config.choose_start + bool(config.goal_bins)
        self.obs_spaces = {
            "sketch": Box(0, 1, (CELLS, CELLS), np.uint8),
            "step": Discrete(self.steps + 1),
            "noise": Box(0, 1, (NOISE,)),
        }

    @abstractmethod
    def read(self, actions: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return what actions mean as a point, as a wish to skip it, and as a number from 0 to 1."""

    def start(self, count: int) -> Levels:
        return blank(count, self.config.control_points)

    def observe(self, drafts: Levels, t: int, rng: Generator) -> Arrays:
        draft_indices, point_indices = _in_use(drafts).nonzero()
        cells = points_of(drafts)[draft_indices, point_indices] * CELLS / SIDE - (1 + 1j)
        rows = cells.imag.round().clip(0, CELLS - 1).astype(int)
        columns = cells.real.round().clip(0, CELLS - 1).astype(int)
        sketch = np.zeros((len(drafts), CELLS, CELLS), np.uint8)
        sketch[draft_indices, rows, columns] = 1
        return {
            "sketch": sketch,
            "step": np.full(len(drafts), t),
            "noise": rng.random((len(drafts), NOISE), np.float32),
        }

    def act(self, drafts: Levels, t: int, actions: np.ndarray, rng: Generator) -> None:
        config = self.config
        places, skips, fractions = self.read(actions, rng)
        if t < config.control_points:
            _add(drafts, places, ~(skips & self._may_skip(drafts)))
        if t == config.control_points - 1:
            # A loop needs three points, and a teacher may have named one cell throughout.
            for corner in _CORNERS:
                _add(drafts, np.full(len(drafts), corner), drafts[:, COUNT] < 3)
        if t == config.control_points and config.choose_start:
            for draft, place in zip(drafts, places, strict=True):
                draft[START] = _start_towards(draft, place)
        if t == self.steps - 1 and config.goal_bins:
            drafts[:, GOAL] = 1 + np.minimum(fractions * (config.goal_bins - 1), config.goal_bins - 2) // 1

    def finish(self, drafts: Levels, rng: Generator) -> Levels:
        return drafts

    def _may_skip(self, drafts: Levels) -> np.ndarray:
        return self.config.skip & (drafts[:, COUNT] >= PLACED_BEFORE_SKIPPING)


def _in_use(drafts: Levels) -> np.ndarray:
    """Return [N, control points] bool: which have been placed."""
    return np.arange(points_of(drafts).shape[1]) < drafts[:, COUNT, None]


def _start_towards(draft: np.ndarray, place: complex) -> int:
    """Return the point of a draft's centre line that lies in the direction of `place`, seen from its middle."""
    points = points_of(draft)[: int(draft[COUNT])]
    middle = points.mean()
    angles = np.angle((bezier_line(points) - middle) * (place - middle).conjugate())
    return int(abs(angles).argmin())


def _add(drafts: Levels, places: np.ndarray, wanted: np.ndarray) -> None:
    """Append a point to each draft that wants one, unless it has one there."""
    points = points_of(drafts)
    taken = (abs(points - places[:, None]) < 1) & _in_use(drafts)
    rows = np.flatnonzero(wanted & ~taken.any(1))
    points[rows, drafts[rows, COUNT].astype(int)] = places[rows]
    drafts[rows, COUNT] += 1


def _point_of_cell(column: np.ndarray, row: np.ndarray) -> np.ndarray:
    return (column + 1 + (row + 1) * 1j) * SIDE / CELLS


class CellSketching(Sketching):
    """Action 0 skips, and the others name a cell, row by row. Cells in use are masked."""

    network: ClassVar[dict[str, Any]] = _NETWORK | {"towers": [256], "action_mask": "allowed"}
    action_space = Discrete(1 + CELLS**2)

    def __init__(self, config: RacingConfig) -> None:
        super().__init__(config)
        self.obs_spaces["allowed"] = MultiBinary(1 + CELLS**2)

    def observe(self, drafts: Levels, t: int, rng: Generator) -> Arrays:
        obs = super().observe(drafts, t, rng)
        placing = t < self.config.control_points
        free = 1 - placing * obs["sketch"].reshape(len(drafts), -1)
        return obs | {"allowed": np.column_stack([placing & self._may_skip(drafts), free]).astype(np.int8)}

    def read(self, actions: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        row, column = divmod((actions - 1).clip(min=0), CELLS)
        return _point_of_cell(column, row), actions == 0, (actions - 0.5).clip(min=0) / CELLS**2

    def even_actions(self, unit: np.ndarray) -> np.ndarray:
        """Any cell, and never a skip."""
        return 1 + np.minimum(unit * CELLS**2, CELLS**2 - 1).astype(np.int64)


class FreeSketching(Sketching):
    """An action is x, y, and the chance of skipping."""

    network: ClassVar[dict[str, Any]] = _NETWORK | {"continuous": "beta"}
    action_space = Box(0, 1, (3,))

    def read(self, actions: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        x, y, chance = actions.astype(float).T
        snapped = _point_of_cell(*np.minimum(np.round([CELLS * x, CELLS * y]), CELLS - 1))
        places = snapped if self.config.snap else (x + 1j * y) * SIDE
        skips = rng.random(len(x)) < chance
        return places, skips, x

    def even_actions(self, unit: np.ndarray) -> np.ndarray:
        return unit * [1, 1, 0]
