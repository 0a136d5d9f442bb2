"""Mazes in text files."""

import re
from pathlib import Path

import numpy as np

from rlzoo.envs.files import read_text
from rlzoo.envs.maze.grid import AGENT, FLOOR, GOAL, WALL
from rlzoo.errors import ConfigError

LONGEST_SIDE = 255
LARGEST_FILE = 1_000_000
SYMBOLS = {".": FLOOR, "#": WALL, "G": GOAL, "S": AGENT} | {arrow: AGENT + h for h, arrow in enumerate(">V<^")}
_LEGEND = "A maze is rows of '.' for floor, '#' for a wall, 'G' for a goal, and 'S' or one of > v < ^ for the start."
_SEPARATORS = re.compile(r"[\s,;|\"']")


def read_maze(path: Path) -> np.ndarray:
    """Return the grid in a file, without its border if it has one. It may hold several goals."""
    text = read_text(path, "maze", LARGEST_FILE)
    try:
        grid = _parse(text)
    except ValueError as error:
        raise ConfigError(f"The maze {path} is malformed: {error}. {_LEGEND}") from None
    edges = np.concatenate([grid[0], grid[-1], grid[:, 0], grid[:, -1]])
    return grid[1:-1, 1:-1] if (edges == WALL).all() else grid


def _parse(text: str) -> np.ndarray:
    lines = dict(enumerate(text.splitlines(), 1))
    rows = _rows_of_cells(lines)
    first, last = min(rows), max(rows)
    width = len(rows[first])
    has_floor = any("." in cells for cells in rows.values())
    start_line = None
    for number, cells in rows.items():
        if strange := next((cell for cell in cells if cell not in SYMBOLS), None):
            raise ValueError(f"line {number} has the character {strange!r}")
        if not has_floor and _SEPARATORS.search(lines[number]):
            raise ValueError(f"line {number} has blanks, which separate cells and are not floor")
        if len(cells) != width:
            raise ValueError(f"line {number} has {len(cells)} cells, but line {first} has {width}")
        for cell in cells:
            if SYMBOLS[cell] >= AGENT:
                if start_line:
                    raise ValueError(f"line {number} has a second start, after the one on line {start_line}")
                start_line = number
    if max(width, len(rows)) > LONGEST_SIDE:
        raise ValueError(f"it is {width} by {len(rows)} cells, and the longest side allowed is {LONGEST_SIDE}")
    grid = np.array([[SYMBOLS[cell] for cell in cells] for cells in rows.values()], np.uint8)
    if not start_line:
        raise ValueError(f"lines {first} to {last} have no start")
    if GOAL not in grid:
        raise ValueError(f"lines {first} to {last} have no goal")
    return grid


def _rows_of_cells(lines: dict[int, str]) -> dict[int, str]:
    """Return the maze's lines by their numbers, without separators, and without any titles and notes around them."""
    rows = {number: cells for number, line in lines.items() if (cells := _SEPARATORS.sub("", line).upper())}
    # A line that is mostly cells belongs to the maze: one stray character is more likely a slip than a title.
    drawn = [number for number, cells in rows.items() if 2 * sum(cell in SYMBOLS for cell in cells) > len(cells)]
    if not drawn:
        raise ValueError("no line of it is a row of cells")
    return {number: cells for number, cells in rows.items() if drawn[0] <= number <= drawn[-1]}
