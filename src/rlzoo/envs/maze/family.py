"""Mazes as a level family."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from rlzoo.environment import Envs
from rlzoo.envs.files import labelled
from rlzoo.envs.level_queue import LevelQueue
from rlzoo.envs.maze import grid, named
from rlzoo.envs.maze.config import MazeConfig
from rlzoo.envs.maze.design import MazeDesign
from rlzoo.envs.maze.grid import AGENT, FLOOR, GOAL, WALL
from rlzoo.envs.maze.simulator import Mazes
from rlzoo.levels import LevelFamily, Levels, expanded
from rlzoo.registry import register
from rlzoo.spaces import Arrays

TRAINING_LIMIT = 250
_EDITS = {"floor": FLOOR, "wall": WALL, "goal": GOAL, "agent": AGENT}


@register("env", "maze")
class Maze(LevelFamily):
    Config = MazeConfig
    config: MazeConfig
    kind = "mazes"
    solved_above = 0.0
    return_range = (0.0, 1.0)
    max_episode_steps: int

    def __init__(self, config: MazeConfig) -> None:
        super().__init__(config)
        self.layouts = [named.layout(name) for name in expanded(config.mazes, named.SETS)]
        shapes = [layout.shape for layout in self.layouts] or [(config.size - 2, config.size - 2)]
        self.shape = tuple(np.max(shapes, 0).tolist())  # smaller mazes are filled out with wall
        usual_limit = max((layout.limit for layout in self.layouts), default=TRAINING_LIMIT)
        self.max_episode_steps = config.max_episode_steps or usual_limit
        usual_occlusion = any(layout.occlusion for layout in self.layouts)
        self.occlusion = usual_occlusion if config.occlusion is None else config.occlusion
        self.design = None if self.layouts else MazeDesign(config)

    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        queue = LevelQueue(self.sample, num_envs)
        return Mazes(queue, self.shape, self.max_episode_steps, self.occlusion, self.config.full_grid)

    def sample(self, rng: Generator, count: int) -> Levels:
        if not self.layouts:
            budget = self.config.walls
            walls = rng.integers(budget or 1, size=count) if self.config.variable_walls else np.full(count, budget // 2)
            return self._scattered(rng, walls)
        levels = np.full((count, *self.shape), WALL, np.uint8)
        for level, choice in zip(levels, rng.integers(len(self.layouts), size=count), strict=True):
            height, width = self.layouts[choice].shape
            level[:height, :width] = self.layouts[choice].draw(rng)
        return levels

    def simple(self, rng: Generator, count: int) -> Levels:
        return self.sample(rng, count) if self.layouts else self._scattered(rng, np.zeros(count, int))

    def _scattered(self, rng: Generator, walls: np.ndarray) -> Levels:
        """Return mazes with these numbers of walls: a goal, an agent and the walls in a row, and then shuffled."""
        is_taken = np.arange(self.shape[0] * self.shape[1]) < walls[:, None] + 2
        cells = is_taken.astype(np.uint8) * np.uint8(WALL)
        cells[:, 0] = GOAL
        cells[:, 1] = AGENT + rng.integers(4, size=len(walls))
        return rng.permuted(cells, axis=1).reshape(-1, *self.shape)

    def edit(self, levels: Levels, edits: int, rng: Generator) -> Levels:
        """Each edit puts a wall, floor, the goal or the agent on a random cell, unless that was edited already."""
        cells = levels.reshape(len(levels), -1).copy()
        rows = np.arange(len(levels))
        agents = cells.max(1)  # an agent keeps its heading wherever it goes
        edited = np.zeros(cells.shape, bool)
        for targets in rng.integers(cells.shape[1], size=(edits, len(levels))):
            kinds = rng.choice([_EDITS[name] for name in self.config.edits], len(levels))
            values = np.where(kinds == AGENT, agents, kinds)
            applies = ~edited[rows, targets]
            moves = applies & (kinds >= GOAL)  # the goal and the agent leave floor behind them
            cells[moves[:, None] & (cells == values[:, None])] = FLOOR
            cells[rows[applies], targets[applies]] = values[applies]
            edited[rows, targets] = True
        _restore(cells, np.full(len(levels), GOAL), rng)
        _restore(cells, agents, rng)
        return cells.reshape(levels.shape)

    def solvable(self, levels: Levels) -> np.ndarray:
        return grid.shortest_paths(levels) >= 0

    def metrics(self, levels: Levels) -> Arrays:
        paths = grid.shortest_paths(levels)
        return {
            "walls": (levels == WALL).sum((1, 2)),
            "solvable": paths >= 0,
            "shortest_path": np.where(paths >= 0, paths, levels[0].size + 1),
        }

    def picture(self, level: np.ndarray) -> np.ndarray:
        return grid.picture(level)

    def tests(self, names: Sequence[str] | None) -> dict[str, dict[str, Any]]:
        usual = [] if self.layouts else ["standard"]
        chosen = expanded(usual if names is None else names, named.SETS)
        as_made = {"max_episode_steps": None, "occlusion": None}
        return {label: {"mazes": [name]} | as_made for label, name in labelled(chosen).items()}


def _restore(cells: np.ndarray, values: np.ndarray, rng: Generator) -> None:
    """Put each maze's goal or agent back if an edit covered it: on a random floor cell, or failing that on a wall."""
    lost = np.flatnonzero(~(cells == values[:, None]).any(1))
    free = cells[lost] == FLOOR
    free |= ~free.any(1, keepdims=True) & (cells[lost] == WALL)
    cells[lost, grid.random_cells(free, rng)] = values[lost]
