"""The table that ends a sweep."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from rlzoo.errors import ConfigError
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
    each = max(MOST_ROWS // max(len(study.tasks), 1), 1)
    hidden = 0
    for task in study.tasks:
        shown = [
            group for rank, group in enumerate(task.groups) if rank < each or len(group.counted) < len(group.entries)
        ]
        hidden += len(task.groups) - len(shown)
        for group in shown:
            final = group.final
            cells = [f"{task.step:,}", str(len(group.counted)), number(final and float(final.value)), interval(final)]
            table.add_row(*map(Text, [task.label, group.method, *cells, ", ".join(group.remarks)]))
    lines = _lines(table)
    lines += [f"and {count(hidden, 'row')} with lower returns"] if hidden else []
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
            remarks += [] if values else ["no result"]
            row = [entry.name, entry.task, entry.method, str(entry.record.seed), *cells, ", ".join(remarks)]
            table.add_row(*map(Text, row))
    lines = _lines(table)
    lines += [f"and {count(hidden, 'worse trial')}"] if hidden else []
    return "\n".join(lines + _unreadable(study))


def _lines(table: Table) -> list[str]:
    text = io.StringIO()
    Console(file=text, width=1000, color_system=None, force_jupyter=False).print(table)
    return [line.rstrip() for line in text.getvalue().splitlines()]


def _unreadable(study: Study) -> list[str]:
    return [f"{x.name} is unreadable: {x.record.reason}" for x in study.entries if x.record.status == UNREADABLE]
