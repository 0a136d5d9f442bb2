"""Writing evaluations as CSV or JSON, an episode a row."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlzoo.inference.scores import Evaluation
from rlzoo.inference.sweep_scores import Evaluations
from rlzoo.runs.cells import inert
from rlzoo.runs.log_files import csv_lines, unwritable
from rlzoo.runs.writing import new_file, replacing

Row = dict[str, Any]


def output_path(output: str | Path) -> Path:
    """Return `output`, if it is a new file that can be written, and keep the name until `write_scores`."""
    return new_file(Path(), output, "scores", ".csv", ".json")


def write_scores(path: Path, result: Evaluation | Evaluations) -> None:
    """Write to a path from `output_path`. Every row has every column."""
    rows = list(_sweep_rows(result) if isinstance(result, Evaluations) else _run_rows(result))
    columns = sorted(dict.fromkeys(column for row in rows for column in row), key=_place)
    table = [[row.get(column) for column in columns] for row in rows]
    if path.suffix.lower() == ".csv":
        text = csv_lines([columns, *([inert(cell) for cell in cells] for cells in table)])
    else:
        objects = (json.dumps(dict(zip(columns, cells, strict=True))) for cells in table)
        text = "[\n" + ",\n".join(objects) + "\n]\n"
    try:
        with replacing(path) as file:
            file.write(text.encode(errors="backslashreplace"))
    except OSError as error:
        raise unwritable(path, error) from error


def _place(column: str) -> int:
    """The columns that say which episode a row is come first, and the error last."""
    if column in ("run_dir", "task", "method", "seed", "test"):
        return 0
    return 2 if column == "error" else 1


def _sweep_rows(results: Evaluations) -> Iterator[Row]:
    from rlzoo.reports.settings import Grouping  # only a sweep pays for these imports
    from rlzoo.reports.study import group_runs

    for entry in group_runs([*results, *results.failures], Grouping()).entries:
        run = entry.record.dir
        own = {"run_dir": str(run), "task": entry.task, "method": entry.method, "seed": entry.record.seed}
        error = results.failures.get(run)
        for row in _run_rows(results[run]) if error is None else [{}]:
            yield own | row | {"error": error}


def _run_rows(result: Evaluation) -> Iterator[Row]:
    for test, part in [(None, result), *result.tests.items()]:
        for index, (score, length) in enumerate(zip(part.returns, part.lengths, strict=True)):
            row: Row = {"test": test} if result.tests else {}
            row |= {"episode": index + 1, "return": score, "length": length, "cut_short": index in part.cut_short}
            for key, values in part.info.items():
                row[f"info.{key}"] = values[index] if math.isfinite(values[index]) else None
            yield row
