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
    height, width = grid.shape
    return Layout(partial(_with_one_goal, grid), grid.shape, limit=2 * (height + 2) * (width + 2))


def _with_one_goal(grid: np.ndarray, rng: Generator) -> np.ndarray:
    level = np.where(grid == GOAL, FLOOR, grid)
    level.flat[rng.choice(np.flatnonzero(grid == GOAL))] = GOAL
    return level


def perfect_maze(side: int, rng: Generator) -> np.ndarray:
    """Return a spanning tree over every other cell. The least one for random weights is Kruskal's on shuffled edges."""
    from scipy.sparse import coo_array, csgraph

    rooms = np.arange(side * side).reshape(side, side)[::2, ::2]
    side_by_side = [rooms[:, :-1].ravel(), rooms[:, 1:].ravel()]
    one_above_another = [rooms[:-1].ravel(), rooms[1:].ravel()]
    neighbours = np.concatenate([side_by_side, one_above_another], 1).astype(np.int32)
    weights = 1.0 + rng.permutation(neighbours.shape[1])
    edges = coo_array((weights, neighbours), (side * side, side * side))
    tree = csgraph.minimum_spanning_tree(edges).tocoo()
    grid = np.full(side * side, WALL, np.uint8)
    grid[rooms] = FLOOR
    grid[(tree.row + tree.col) // 2] = FLOOR  # the passages between them
    corners = [0, side - 1, side * (side - 1), side * side - 1]
    grid[rng.choice(corners, 2, replace=False)] = AGENT, GOAL
    return grid.reshape(side, side)


def four_rooms(rng: Generator) -> np.ndarray:
    grid = np.zeros((17, 17), np.uint8)
    doors = rng.integers(8, size=(2, 2)) + np.array([0, 9])
    grid[8] = WALL
    grid[:, 8] = WALL
    grid[8, doors[0]] = FLOOR
    grid[doors[1], 8] = FLOOR
    heading = rng.integers(4)
    grid.flat[rng.choice(np.flatnonzero(grid == FLOOR), 2, replace=False)] = AGENT + heading, GOAL
    return grid


def crossing(rng: Generator) -> np.ndarray:
    """Return five walls from side to side, with a gap in each along a route that runs right and down."""
    chosen = np.sort(rng.choice(8, 5, replace=False))
    axes = chosen // 4  # a wall on axis 0 is a row
    lines = chosen % 4 * 2 + 1
    grid = np.zeros((9, 9), np.uint8)
    grid[lines[axes == 0]] = WALL
    grid[:, lines[axes == 1]] = WALL

    walls = [[-1, *lines[axes == axis], 9] for axis in (0, 1)]  # on each axis, with the border
    room = [0, 0]  # how many walls the route has crossed on each axis
    for axis in rng.permutation(axes):
        room[axis] += 1
        other = 1 - axis
        gap = rng.integers(walls[other][room[other]] + 1, walls[other][room[other] + 1])
        facing = grid.T if axis else grid
        facing[walls[axis][room[axis]], gap] = FLOOR
    grid[0, 0] = AGENT
    grid[-1, -1] = GOAL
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
