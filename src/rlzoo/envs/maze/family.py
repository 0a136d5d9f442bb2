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
    kind, solved_above, return_range = "mazes", 0.0, (0.0, 1.0)
    max_episode_steps: int

    def __init__(self, config: MazeConfig) -> None:
        super().__init__(config)
        self.layouts = layouts = [named.layout(name) for name in expanded(config.mazes, named.SETS)]
        shapes = [layout.shape for layout in layouts] or [(config.size - 2, config.size - 2)]
        self.shape = tuple(np.max(shapes, 0).tolist())  # smaller mazes are filled out with wall
        self.max_episode_steps = config.max_episode_steps or max((x.limit for x in layouts), default=TRAINING_LIMIT)
        self.occlusion = any(x.occlusion for x in layouts) if config.occlusion is None else config.occlusion
        self.design = None if layouts else MazeDesign(config)

    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        queue = LevelQueue(self.sample, num_envs)
        return Mazes(queue, self.shape, self.max_episode_steps, self.occlusion, self.config.full_grid)

    def sample(self, rng: Generator, count: int) -> Levels:
        if not self.layouts:
            budget, varies = self.config.walls, self.config.variable_walls
            return self._scattered(
                rng, rng.integers(budget or 1, size=count) if varies else np.full(count, budget // 2)
            )
        levels = np.full((count, *self.shape), WALL, np.uint8)
        for level, choice in zip(levels, rng.integers(len(self.layouts), size=count), strict=True):
            height, width = self.layouts[choice].shape
            level[:height, :width] = self.layouts[choice].draw(rng)
        return levels

    def simple(self, rng: Generator, count: int) -> Levels:
        return self.sample(rng, count) if self.layouts else self._scattered(rng, np.zeros(count, int))

    def _scattered(self, rng: Generator, walls: np.ndarray) -> Levels:
        cells = (np.arange(self.shape[0] * self.shape[1]) < walls[:, None] + 2).astype(np.uint8) * np.uint8(WALL)
        cells[:, 0], cells[:, 1] = GOAL, AGENT + rng.integers(4, size=len(walls))
        return rng.permuted(cells, axis=1).reshape(-1, *self.shape)

    def edit(self, levels: Levels, edits: int, rng: Generator) -> Levels:
        cells, rows = levels.reshape(len(levels), -1).copy(), np.arange(len(levels))
        agents, edited = cells.max(1), np.zeros(cells.shape, bool)  # an agent keeps its heading wherever it goes
        for places in rng.integers(cells.shape[1], size=(edits, len(levels))):
            kinds = rng.choice([_EDITS[name] for name in self.config.edits], len(levels))
            values, fresh = np.where(kinds == AGENT, agents, kinds), ~edited[rows, places]
            cells[(fresh & (kinds >= GOAL))[:, None] & (cells == values[:, None])] = FLOOR  # it moves from there
            cells[rows[fresh], places[fresh]], edited[rows, places] = values[fresh], True
        for values in (np.full(len(levels), GOAL), agents):
            lost = rows[~(cells == values[:, None]).any(1)]
            free = cells[lost] == FLOOR
            free |= ~free.any(1, keepdims=True) & (cells[lost] == WALL)
            cells[lost, grid.random_cells(free, rng)] = values[lost]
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
