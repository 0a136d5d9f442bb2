"""Tables of the tests that a curriculum's runs took on held-out levels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlzoo.reports.labels import Variant, label
from rlzoo.reports.settings import test_settings
from rlzoo.reports.statistics import Estimate, mean_over_seeds
from rlzoo.reports.study import Entry, Task

MEASURES = {"test_solve_rate": "Solve rate", "test_return": "Return"}


class Column(NamedTuple):
    task: str
    method: str
    steps: list[int]  # at which each seed was tested
    levels: Estimate  # for each level, and then the mean over them


class Table(NamedTuple):
    title: str
    levels: tuple[str, ...]
    columns: list[Column]


def nearest_test(entry: Entry, step: int) -> tuple[int, dict[str, float]] | None:
    """Tests fall between cycles, so even runs of one length are seldom tested at exactly the same step."""
    return min(entry.record.tests.items(), key=lambda test: abs(test[0] - step), default=None)


def tables(tasks: Sequence[Task]) -> list[Table]:
    """Return a table for each measure and set of levels. Tasks share one, since their tests do."""
    found: dict[tuple[str, tuple[str, ...]], list[Column]] = defaultdict(list)
    for task in tasks:
        for group in task.groups:
            tests = [(entry, test) for entry in group.counted if (test := nearest_test(entry, task.step))]
            names = label([Variant(group.method, test_settings(entry.record.config)) for entry, _ in tests])
            for measure in MEASURES:
                alike = defaultdict(list)
                for name, (_, (step, figures)) in zip(names, tests, strict=True):
                    prefix = f"{measure}/"
                    if levels := tuple(key.removeprefix(prefix) for key in figures if key.startswith(prefix)):
                        values = [figures[prefix + level] for level in levels]
                        alike[name, levels].append((step, [*values, np.mean(values)]))
                for (name, levels), seeds in alike.items():
                    estimate = mean_over_seeds(np.array([values for _, values in seeds]))
                    found[measure, levels].append(Column(task.label, name, [step for step, _ in seeds], estimate))
    return [
        Table(MEASURES[measure], levels, sorted(columns, key=lambda column: -column.levels.value[-1]))
        for (measure, levels), columns in found.items()
    ]
