"""The tables that end a sweep, a search and a sweep's evaluation."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from rlzoo.errors import ConfigError
from rlzoo.reports.evaluations import EvaluationTable
from rlzoo.reports.reading import UNREADABLE, find_runs
from rlzoo.reports.settings import Grouping
from rlzoo.reports.study import Study, group_runs, study_runs
from rlzoo.reports.text import NOTHING, count, interval, number

MOST_ROWS = 40


def sweep_table(root: Path) -> str:
    """Return a line for each task and method under `root`, each task's best first; or nothing if it has no runs."""
    try:
        study = study_runs(find_runs([root]))
    except ConfigError:
        return ""
    figures = (Column(name, justify="right") for name in ("step", "seeds", "return", "95% interval"))
    table = Table("task", "method", *figures, "", box=None, pad_edge=False)
    rows_per_task = max(MOST_ROWS // max(len(study.tasks), 1), 1)
    hidden = 0
    for task in study.tasks:
        for rank, group in enumerate(task.groups):
            # A group with a failed run is shown however low it ranks.
            if rank >= rows_per_task and len(group.counted) == len(group.entries):
                hidden += 1
                continue
            final = group.final
            mean = number(float(final.value) if final else None)
            cells = [f"{task.step:,}", str(len(group.counted)), mean, interval(final)]
            table.add_row(*map(Text, [task.label, group.method, *cells, ", ".join(group.remarks)]))
    lines = _lines(table)
    if hidden:
        lines.append(f"and {count(hidden, 'row')} with lower returns")
    return "\n".join(lines + _unreadable(study))


def trial_table(objectives: Sequence[str], trials: Mapping[Path, Sequence[float] | None]) -> str:
    """Return a line for each of a search's trials, in the order given, with its objectives if it has them."""
    study = group_runs(list(trials), Grouping())
    figures = (Column(Text(name), justify="right") for name in ("seed", *objectives))
    table = Table("trial", "task", "method", *figures, "", box=None, pad_edge=False)
    hidden = 0
    for rank, (entry, values) in enumerate(zip(study.entries, trials.values(), strict=True)):
        if values and rank >= MOST_ROWS:
            hidden += 1
        elif entry.method:
            cells = [number(value) for value in values] if values else [NOTHING] * len(objectives)
            remarks = [] if entry.record.status == "finished" else [entry.record.status]
            if not values:
                remarks.append("no result")
            row = [entry.name, entry.task, entry.method, str(entry.record.seed), *cells, ", ".join(remarks)]
            table.add_row(*map(Text, row))
    lines = _lines(table)
    if hidden:
        lines.append(f"and {count(hidden, 'worse trial')}")
    return "\n".join(lines + _unreadable(study))


def evaluations_text(evaluations: EvaluationTable) -> str:
    task, method, *figures, remarks = evaluations.header
    columns = (Column(Text(name), justify="right") for name in figures)
    table = Table(task, method, *columns, remarks, box=None, pad_edge=False)
    for row in evaluations.rows:
        table.add_row(*map(Text, row))
    return "\n".join(_lines(table) + evaluations.notes)


def _lines(table: Table) -> list[str]:
    text = io.StringIO()
    Console(file=text, width=1000, color_system=None, force_jupyter=False).print(table)
    return [line.rstrip() for line in text.getvalue().splitlines()]


def _unreadable(study: Study) -> list[str]:
    unreadable = [entry for entry in study.entries if entry.record.status == UNREADABLE]
    return [f"{entry.name} is unreadable: {entry.record.reason}" for entry in unreadable]
