"""The table of a sweep's evaluations: runs grouped as in a report, with means over their seeds."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rlzoo.reports.scoring import NEARLY, common_step
from rlzoo.reports.settings import Grouping
from rlzoo.reports.statistics import mean_over_seeds
from rlzoo.reports.study import Entry, Group, group_runs, mark_repeats
from rlzoo.reports.text import NOTHING, count, interval, number

Figures = Mapping[str, float]  # a run's means by name, the first being "return"


class EvaluationTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]  # task, method, the figures, and remarks
    notes: list[str]  # on each run that is in no mean


def evaluation_table(figures: Mapping[Path, Figures], failures: Mapping[Path, str]) -> EvaluationTable:
    """Return a row for each task and method, with each task's highest return first."""
    study = group_runs([*figures, *failures], Grouping())
    names = list(dict.fromkeys(name for own in figures.values() for name in own))
    rows = []
    for task in study.tasks:
        for group in task.groups:
            mark_repeats(group)
            for entry in group.entries:
                if entry.record.dir in figures and not entry.repeats:
                    entry.score = figures[entry.record.dir]["return"]
        task.rank()
        usual_steps = common_step([entry.record for entry in task.entries if not entry.repeats])
        for group in task.groups:
            cells = [cell for name in names for cell in _mean_and_interval(group, name, figures)]
            remarks = group.remarks
            if short := sum(entry.record.steps < NEARLY * usual_steps for entry in group.counted):
                remarks.append(f"{short} trained for fewer steps")
            rows.append([task.label, group.method, str(len(group.counted)), *cells, ", ".join(remarks)])
    header = ["task", "method", "seeds", *(title for name in names for title in (name, "95% interval")), ""]
    notes = [_note(entry, figures, failures) for entry in study.entries if entry.score is None]
    return EvaluationTable(header, rows, notes)


def _mean_and_interval(group: Group, name: str, figures: Mapping[Path, Figures]) -> tuple[str, str]:
    values = [own[name] for entry in group.counted if name in (own := figures[entry.record.dir])]
    if not values:
        return NOTHING, NOTHING
    estimate = mean_over_seeds(np.array(values))
    fewer_seeds = f" ({count(len(values), 'seed')})" if len(values) < len(group.counted) else ""
    return number(float(estimate.value)) + fewer_seeds, interval(estimate)


def _note(entry: Entry, figures: Mapping[Path, Figures], failures: Mapping[Path, str]) -> str:
    record = entry.record
    run = f"{entry.name}/ ({entry.method} on {entry.task}, seed {record.seed})" if entry.method else f"{entry.name}/"
    if record.dir in failures:
        training = f" Its training failed: {record.reason}" if record.status == "failed" else ""
        return f"{run} could not be evaluated: {failures[record.dir]}{training}"
    mean = number(figures[record.dir]["return"])
    return f"{run} has a return of {mean}, but is in no mean: {entry.left_out or record.reason}"
