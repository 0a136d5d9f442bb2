"""report.csv: a row for each run."""

import csv
import io
import math
from typing import Any

from rlzoo.reports.settings import differing
from rlzoo.reports.study import Entry, Study
from rlzoo.reports.suites import human_scale
from rlzoo.reports.zero_shot import nearest_test
from rlzoo.runs.cells import inert

COLUMNS = (
    *("task", "method", "seed", "status", "steps", "seconds", "common_step", "score", "human_normalised"),
    *("group_seeds", "group_mean", "group_low", "group_high", "left_out", "reason", "run_dir"),
)
OPENING = ",".join(COLUMNS)  # how an earlier report is known


def sheet(study: Study) -> str:
    rows = {entry: _own_cells(entry) for entry in study.entries}
    settings = {group: task.settings | group.settings for task in study.tasks for group in task.groups}
    keys = [key for key in differing(settings.values()) if key not in COLUMNS]
    for task in study.tasks:
        scale = human_scale(task)
        for group in task.groups:
            shared = {"common_step": task.step, "group_seeds": len(group.counted)}
            figures = dict(zip(("group_mean", "group_low", "group_high"), map(float, group.final or ()), strict=False))
            for entry in group.entries:
                row = rows[entry]
                row |= shared | figures | {key: settings[group].get(key) for key in keys}
                if scale and entry.score is not None:
                    row["human_normalised"] = float(scale.normalised(entry.score))
                if test := nearest_test(entry, task.step):
                    row |= {"test_step": test[0], **test[1]}
    columns = dict.fromkeys([*COLUMNS, *(key for row in rows.values() for key in row if key not in keys), *keys])
    text = io.StringIO()
    table = [columns, *([row.get(column) for column in columns] for row in rows.values())]
    csv.writer(text).writerows(map(_cell, line) for line in table)
    return text.getvalue()


def _own_cells(entry: Entry) -> dict[str, Any]:
    record = entry.record
    cells = {name: getattr(record, name) for name in ("seed", "status", "steps", "seconds", "reason")}
    return (
        cells
        | {name: getattr(entry, name) for name in ("task", "method", "score", "left_out")}
        | {"run_dir": str(record.dir)}
    )


def _cell(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else inert(value)
