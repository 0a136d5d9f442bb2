"""Building a maze one cell at a time."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.random import Generator

from rlzoo.envs.maze.config import MazeConfig
from rlzoo.envs.maze.grid import AGENT, CHANNELS, FLOOR, GOAL, WALL, bordered, random_cells
from rlzoo.levels import Design, Levels
from rlzoo.spaces import Arrays

NOISE = 50


class Drafts(NamedTuple):
    cells: np.ndarray  # [N, side * side]
    wall_steps: np.ndarray  # [N] how many of each design's steps place a wall


class MazeDesign(Design):
    """An action names a cell, row by row: for each wall, then for the goal, then for the agent."""

    network: ClassVar[dict[str, Any]] = {
        "convs": [[16, 3, 1]],
        "image_layers": [],
        "pixel_scale": 0.1,
        "conv_init": "glorot",
        "embedding": 10,
        "towers": [32],
        "tower_activation": "tanh",
    }

    def __init__(self, config: MazeConfig) -> None:
        self.config = config
        self.side = config.size - 2
        self.steps = config.walls + 2
        self.action_space = Discrete(self.side**2)
        self.obs_spaces = {
            "grid": Box(0, 10, (config.size, config.size, 3), np.uint8),
            "step": Discrete(self.steps + 1),
            "noise": Box(0, 1, (NOISE,)),
        }

    def start(self, count: int) -> Drafts:
        return Drafts(np.zeros((count, self.side**2), np.uint8), np.full(count, self.config.walls))

    def observe(self, drafts: Drafts, t: int, rng: Generator) -> Arrays:
        count = len(drafts.cells)
        grid = CHANNELS[bordered(self.finish(drafts, rng))]
        return {"grid": grid, "step": np.full(count, t), "noise": rng.random((count, NOISE), np.float32)}

    def act(self, drafts: Drafts, t: int, actions: np.ndarray, rng: Generator) -> None:
        config = self.config
        if t == 0 and config.variable_walls:  # the first action also says how many walls there will be
            drafts.wall_steps[:] = config.walls * actions // self.side**2
        first_wall_step = 2 if config.goal_first else 0
        goal_step = np.zeros_like(drafts.wall_steps) if config.goal_first else drafts.wall_steps
        cells = drafts.cells

        rows = np.flatnonzero((first_wall_step <= t) & (t < first_wall_step + drafts.wall_steps))
        rows = rows[cells[rows, actions[rows]] == FLOOR]
        cells[rows, actions[rows]] = WALL

        rows = np.flatnonzero(t == goal_step)
        if len(rows):
            strays = rng.random(len(rows)) < config.goal_noise
            anywhere = rng.integers(self.side**2, size=len(rows))
            cells[rows, np.where(strays, anywhere, actions[rows])] = GOAL

        rows = np.flatnonzero(t == goal_step + 1)
        if len(rows):
            starts = actions[rows]
            on_goal = cells[rows, starts] == GOAL
            starts[on_goal] = random_cells(cells[rows[on_goal]] == FLOOR, rng)
            cells[rows, starts] = AGENT + rng.integers(4, size=len(rows))

    def finish(self, drafts: Drafts, rng: Generator) -> Levels:
        return drafts.cells.reshape(-1, self.side, self.side)
