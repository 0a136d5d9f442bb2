"""Centre lines in text files, as spreadsheets and scripts save them."""

import csv
import re
from pathlib import Path

import numpy as np

from rlzoo.envs.files import read_text
from rlzoo.errors import ConfigError

LARGEST_FILE = 10_000_000
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_LEGEND = "A circuit is a row for each point of its centre line, with x and y between commas, semicolons or tabs."

Rows = dict[int, list[str]]  # by line number


def read_circuit(path: Path) -> np.ndarray:
    """Return a file's points as complex numbers, without repeats. The last leads back to the first."""
    text = read_text(path, "circuit", LARGEST_FILE)
    try:
        points = _points(_rows(text.replace("\N{MINUS SIGN}", "-").splitlines()))
        size = abs(points - points[0]).max()
        points = points[abs(points - np.roll(points, -1)) > 1e-9 * size]
        if len(points) < 3 or _on_one_line(points):
            raise ValueError("a loop needs three points that are not on one line")
    except (ValueError, csv.Error) as error:
        raise ConfigError(f"The circuit {path} is malformed: {error}. {_LEGEND}") from None
    return points


def _on_one_line(points: np.ndarray) -> bool:
    relative = (points - points[0]) / (points[1] - points[0])
    return abs(relative.imag).max() < 1e-6


def _rows(lines: list[str]) -> Rows:
    """Split at whichever separator gives most lines two numbers. Commas lose ties, as they may be decimal."""

    def split(separator: str, chosen: list[str]) -> list[list[str]]:
        rows = (next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)) for line in chosen)
        return [[cell.strip() for cell in row] for row in rows]

    sample = [line for line in lines if any(map(str.isdigit, line))][-200:]
    separator = max("\t;|, ", key=lambda separator: sum(_numbers(row) >= 2 for row in split(separator, sample)))
    return {number: row for number, row in enumerate(split(separator, lines), 1) if any(row)}


def _numbers(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _points(rows: Rows) -> np.ndarray:
    first = next((number for number, row in rows.items() if _numbers(row) >= 2), None)
    if first is None:
        raise ValueError("no line of it has two numbers")
    above = {number: row for number, row in rows.items() if number < first}
    header, columns = _named_columns(above) or _unnamed_columns(above, first, rows[first])
    cells = {}
    for number, row in rows.items():
        is_comment = row[0].startswith("#") and not _numbers(row)  # a spreadsheet's #N/A beside a number is not one
        is_note = is_comment or (number < first and not (header and _numbers(row)))
        if number <= header or row == rows.get(header) or is_note:
            continue
        cells[number] = _coordinates(number, row, columns)
        if sum(map(bool, row)) > len(rows[header] if header else columns):
            raise ValueError(f"line {number} has more cells than there are columns")
    _check_commas(cells)
    points = np.array([complex(_decimal(x), _decimal(y)) for x, y in cells.values()])
    huge = np.flatnonzero(~(abs(points) < 1e15))
    if len(huge):
        raise ValueError(f"line {list(cells)[huge[0]]} has a number too large for a coordinate")
    return points


def _coordinates(number: int, row: list[str], columns: list[int]) -> list[str]:
    cells = [row[column] if column < len(row) else "" for column in columns]
    for cell in cells:
        if not _NUMBER.fullmatch(cell):
            raise ValueError(f"line {number} has {repr(cell) if cell else 'nothing'} where a number should be")
    return cells


def _decimal(cell: str) -> float:
    return float(cell.replace(",", "."))


def _named_columns(above: Rows) -> tuple[int, list[int]] | None:
    """Return the line number of a header that names x and y, and their columns."""
    for number, row in reversed(above.items()):
        words = [re.findall("[a-z]+", cell.lower()) for cell in row]
        x, y = ([column for column, cell in enumerate(words) if axis in cell] for axis in "xy")
        if len(x) == len(y) == 1 and x != y:
            return number, x + y
        if any({"lat", "latitude"} & set(cell) for cell in words):
            raise ValueError(f"line {number} names a latitude, but the points must be projected onto a plane")
    return None


def _unnamed_columns(above: Rows, first: int, row: list[str]) -> tuple[int, list[int]]:
    """Return 0, for no header, and the two columns that the first row of numbers fills."""
    columns = [column for column, cell in enumerate(row) if cell]
    if len(columns) > 2:
        raise ValueError(f"line {first} has {len(columns)} cells, and no header above it names one x and one y")
    if _numbers(before := above.get(first - 1, [])) and before[0] != "#":
        raise ValueError(f"line {first - 1} has only one number")
    return 0, columns


def _check_commas(cells: Rows) -> None:
    """A comma within a number is taken as decimal, unless it could separate thousands."""
    with_commas = [(number, cell) for number, pair in cells.items() for cell in pair if "," in cell]
    dotted = any("." in cell for pair in cells.values() for cell in pair)
    if with_commas and (dotted or all(_GROUPED.fullmatch(cell) for _, cell in with_commas)):
        number, cell = with_commas[0]
        raise ValueError(f"line {number} has {cell!r}, whose comma may separate thousands or decimals")
