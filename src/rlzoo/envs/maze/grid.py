"""A maze as data: a uint8 grid of the cells within its border, [H, W], which holds the goal and the agent too."""

import numpy as np
from numpy.random import Generator

from rlzoo.levels import Levels
from rlzoo.runtime.jit import jit

FLOOR, WALL, GOAL, AGENT = range(4)  # a cell of AGENT + h holds the agent with heading h
HIDDEN = AGENT + 4
FORWARD = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])  # (x, y) for east, south, west and north; y runs down
# How each kind of cell is observed: MiniGrid's (object, colour, state).
CHANNELS = np.array([(1, 0, 0), (2, 5, 0), (8, 1, 0), *((10, 0, h) for h in range(4)), (0, 0, 0)], np.uint8)

TILE = 12  # pixels for each cell of a picture
_COLOURS = np.array([(245, 243, 238), (70, 78, 92), (46, 160, 87), (214, 69, 56)], np.uint8)


def bordered(grids: np.ndarray, thickness: int = 1) -> np.ndarray:
    framed = np.full((len(grids), *(side + 2 * thickness for side in grids.shape[1:])), WALL, np.uint8)
    framed[:, thickness:-thickness, thickness:-thickness] = grids
    return framed


def random_cells(allowed: np.ndarray, rng: Generator) -> np.ndarray:
    """Return for each row of [N, cells] a uniform choice among the allowed cells."""
    return (allowed * (1 + rng.random(allowed.shape))).argmax(1)


@jit()
def shortest_paths(levels: Levels) -> np.ndarray:
    """Return the fewest moves between neighbouring cells from agent to goal, or -1 where there is no way."""
    count, height, width = levels.shape
    lengths = np.full(count, -1)
    queue = np.empty(height * width, np.int64)
    for number, level in enumerate(levels):
        cells = level.ravel()
        distance = np.full(height * width, -1)
        queue[0] = cells.argmax()  # a breadth-first search from the agent
        head, tail = 0, 1
        distance[queue[0]] = 0
        while head < tail and lengths[number] < 0:
            y, x = divmod(queue[head], width)
            for turn in range(4):
                next_x, next_y = x + FORWARD[turn, 0], y + FORWARD[turn, 1]
                cell = next_y * width + next_x
                if 0 <= next_x < width and 0 <= next_y < height and cells[cell] != WALL and distance[cell] < 0:
                    distance[cell] = distance[queue[head]] + 1
                    queue[tail] = cell
                    tail += 1
                    if cells[cell] == GOAL:
                        lengths[number] = distance[cell]
            head += 1
    return lengths


def picture(level: np.ndarray) -> np.ndarray:
    down, across = np.mgrid[:TILE, :TILE] + 0.5 - TILE / 2
    arrow = (2 * abs(down) < TILE * 0.45 - across) & (across > -TILE * 0.4)  # pointing east
    shapes = [np.full((TILE, TILE), kind) for kind in (FLOOR, WALL, GOAL)]
    shapes += [np.rot90(arrow, -heading) * AGENT for heading in range(4)]
    tiles = _COLOURS[np.array(shapes)][bordered(level[None])[0]]
    return tiles.swapaxes(1, 2).reshape(len(tiles) * TILE, -1, 3)
