"""report.csv: a row for each run."""

import csv
import io
import math
from collections.abc import Sequence
from typing import Any

from rlzoo.reports.settings import differing
from rlzoo.reports.study import Entry, Group, Study
from rlzoo.reports.suites import human_scale
from rlzoo.reports.zero_shot import nearest_test
from rlzoo.runs.cells import inert

COLUMNS = (
    *("task", "method", "seed", "status", "steps", "seconds", "common_step", "score", "human_normalised"),
    *("group_seeds", "group_mean", "group_low", "group_high", "left_out", "reason", "run_dir"),
)
OPENING = ",".join(COLUMNS)  # how an earlier report is known


def sheet(study: Study, others: Sequence[Study]) -> str:
    """`others` are the same runs scored by other metrics, each of which gets a column."""
    rows = {entry: _own_cells(entry, study.metric.name) for entry in study.entries}
    for other in others:
        for row, entry in zip(rows.values(), other.entries, strict=True):
            row[other.metric.name] = entry.score
    settings = {group: task.settings | group.settings for task in study.tasks for group in task.groups}
    keys = [key for key in differing(settings.values()) if key not in COLUMNS]
    for task in study.tasks:
        scale = human_scale(task)
        for group in task.groups:
            shared = {"common_step": task.step, **_group_cells(group)}
            shared |= {key: settings[group].get(key) for key in keys}
            for entry in group.entries:
                row = rows[entry]
                row |= shared
                if scale and entry.score is not None:
                    row["human_normalised"] = float(scale.normalised(entry.score))
                if test := nearest_test(entry, task.step):
                    row |= {"test_step": test.step, **test.figures}
    further_columns = [key for row in rows.values() for key in row if key not in keys]
    columns = dict.fromkeys([*COLUMNS, *further_columns, *keys])
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    for row in rows.values():
        writer.writerow(_cell(row.get(column)) for column in columns)
    return text.getvalue()


def _own_cells(entry: Entry, metric: str) -> dict[str, Any]:
    record = entry.record
    return {
        "task": entry.task,
        "method": entry.method,
        "score": entry.score,
        "left_out": entry.left_out,
        "seed": record.seed,
        "status": record.status,
        "steps": record.steps,
        "seconds": record.seconds,
        "reason": record.reason,
        "run_dir": str(record.dir),
        "metric": metric,
        "score_step": entry.score_step,
    }


def _group_cells(group: Group) -> dict[str, Any]:
    cells: dict[str, Any] = {"group_seeds": len(group.counted)}
    if final := group.final:
        cells |= {"group_mean": float(final.value), "group_low": float(final.low), "group_high": float(final.high)}
    return cells


def _cell(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else inert(value)
