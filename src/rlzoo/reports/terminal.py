"""The table that ends a sweep."""

import io
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from rlzoo.errors import ConfigError
from rlzoo.reports.reading import UNREADABLE, find_runs
from rlzoo.reports.study import study_runs
from rlzoo.reports.text import count, interval, number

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
    text = io.StringIO()
    Console(file=text, width=1000, color_system=None, force_jupyter=False).print(table)
    lines = [line.rstrip() for line in text.getvalue().splitlines()]
    lines += [f"and {count(hidden, 'row')} with lower returns"] if hidden else []
    lines += [f"{x.name} is unreadable: {x.record.reason}" for x in study.entries if x.record.status == UNREADABLE]
    return "\n".join(lines)
