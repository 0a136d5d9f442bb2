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
    rows = {number: cells for number, line in lines.items() if (cells := _SEPARATORS.sub("", line).upper())}
    # Lines of words above or below the maze are titles and notes. One stray character is more likely a slip.
    drawn = [number for number, cells in rows.items() if 2 * sum(cell in SYMBOLS for cell in cells) > len(cells)]
    if not drawn:
        raise ValueError("no line of it is a row of cells")
    rows = {number: cells for number, cells in rows.items() if drawn[0] <= number <= drawn[-1]}
    width, has_floor, start = len(rows[drawn[0]]), any("." in cells for cells in rows.values()), None
    for number, cells in rows.items():
        if strange := next((cell for cell in cells if cell not in SYMBOLS), None):
            raise ValueError(f"line {number} has the character {strange!r}")
        if not has_floor and _SEPARATORS.search(lines[number]):
            raise ValueError(f"line {number} has blanks, which separate cells and are not floor")
        if len(cells) != width:
            raise ValueError(f"line {number} has {len(cells)} cells, but line {drawn[0]} has {width}")
        for _ in (cell for cell in cells if SYMBOLS[cell] >= AGENT):
            if start:
                raise ValueError(f"line {number} has a second start, after the one on line {start}")
            start = number
    if max(width, len(rows)) > LONGEST_SIDE:
        raise ValueError(f"it is {width} by {len(rows)} cells, and the longest side allowed is {LONGEST_SIDE}")
    grid = np.array([[SYMBOLS[cell] for cell in cells] for cells in rows.values()], np.uint8)
    if not start or GOAL not in grid:
        raise ValueError(f"lines {drawn[0]} to {drawn[-1]} have no {'goal' if start else 'start'}")
    return grid
