"""The mazes that have names: the ten standard ones, and those generated afresh for each episode."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rlzoo.envs.files import names_a_file
from rlzoo.envs.maze.files import read_maze
from rlzoo.envs.maze.grid import AGENT, FLOOR, GOAL, WALL
from rlzoo.errors import unknown

_FOLDER = Path(__file__).with_name("standard")
STANDARD = sorted(path.stem for path in _FOLDER.glob("*.txt"))


class Layout(NamedTuple):
    draw: Callable[[Generator], np.ndarray]
    shape: tuple[int, ...]  # within the border
    limit: int
    occlusion: bool = False


def layout(name: str) -> Layout:
    if name in GENERATED:
        return GENERATED[name]
    if name not in STANDARD and not names_a_file(name):
        raise unknown("maze", name, [*STANDARD, *GENERATED])
    grid = read_maze(_FOLDER / f"{name}.txt" if name in STANDARD else Path(name).expanduser())
    return Layout(partial(_with_one_goal, grid), grid.shape, 2 * (grid.shape[0] + 2) * (grid.shape[1] + 2))


def _with_one_goal(grid: np.ndarray, rng: Generator) -> np.ndarray:
    level = np.where(grid == GOAL, FLOOR, grid)
    level.flat[rng.choice(np.flatnonzero(grid == GOAL))] = GOAL
    return level


def perfect_maze(side: int, rng: Generator) -> np.ndarray:
    """Return a spanning tree over every other cell. The least one for random weights is Kruskal's on shuffled edges."""
    from scipy.sparse import coo_array, csgraph

    rooms = np.arange(side * side).reshape(side, side)[::2, ::2]
    ends = np.concatenate([[rooms[:, :-1].ravel(), rooms[:, 1:].ravel()], [rooms[:-1].ravel(), rooms[1:].ravel()]], 1)
    edges = coo_array((1.0 + rng.permutation(ends.shape[1]), ends.astype(np.int32)), (side * side, side * side))
    tree = csgraph.minimum_spanning_tree(edges).tocoo()
    grid = np.full(side * side, WALL, np.uint8)
    grid[rooms], grid[(tree.row + tree.col) // 2] = FLOOR, FLOOR
    grid[rng.choice([0, side - 1, side * (side - 1), side * side - 1], 2, replace=False)] = AGENT, GOAL
    return grid.reshape(side, side)


def four_rooms(rng: Generator) -> np.ndarray:
    grid, doors = np.zeros((17, 17), np.uint8), rng.integers(8, size=(2, 2)) + np.array([0, 9])
    grid[8], grid[:, 8] = WALL, WALL
    grid[8, doors[0]], grid[doors[1], 8] = FLOOR, FLOOR
    grid.flat[rng.choice(np.flatnonzero(grid == FLOOR), 2, replace=False)] = AGENT + rng.integers(4), GOAL
    return grid


def crossing(rng: Generator) -> np.ndarray:
    """Return five walls from side to side, with a gap in each along a route that runs right and down."""
    grid, chosen = np.zeros((9, 9), np.uint8), np.sort(rng.choice(8, 5, replace=False))
    axes, lines = chosen // 4, chosen % 4 * 2 + 1  # a wall on axis 0 is a row
    grid[lines[axes == 0]], grid[:, lines[axes == 1]] = WALL, WALL
    edges, room = [[-1, *lines[axes == axis], 9] for axis in (0, 1)], [0, 0]
    for axis in rng.permutation(axes):
        room[axis] += 1
        along = rng.integers(edges[1 - axis][room[1 - axis]] + 1, edges[1 - axis][room[1 - axis] + 1])
        (grid.T if axis else grid)[edges[axis][room[axis]], along] = FLOOR
    grid[0, 0], grid[-1, -1] = AGENT, GOAL
    return grid


GENERATED = {
    f"PerfectMaze{name}": Layout(partial(perfect_maze, size - 2), (size - 2, size - 2), 2 * size**2)
    for name, size in {"Small": 11, "15": 15, "Medium": 21, "Large": 51, "XL": 101}.items()
} | {
    "FourRooms": Layout(four_rooms, (17, 17), 100, occlusion=True),
    "SimpleCrossing": Layout(crossing, (9, 9), 484, occlusion=True),
}
SETS = {
    "standard": STANDARD,
    "validation": ["PerfectMazeSmall", "PerfectMaze15", "PerfectMazeMedium", "FourRooms", "SimpleCrossing"],
}
