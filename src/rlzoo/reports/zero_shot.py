"""Tables of the tests that a curriculum's runs took on held-out levels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rlzoo.reports.labels import Variant, label
from rlzoo.reports.settings import test_settings
from rlzoo.reports.statistics import Estimate, mean_over_seeds
from rlzoo.reports.study import Entry, Group, Task

MEASURES = {"test_solve_rate": "Solve rate", "test_return": "Return"}

Levels = tuple[str, ...]  # by name


class Column(NamedTuple):
    task: str
    method: str
    steps: list[int]  # at which each seed was tested
    levels: Estimate  # for each level, and then the mean over them


class Table(NamedTuple):
    title: str
    levels: Levels
    columns: list[Column]


class Tested(NamedTuple):
    step: int
    figures: dict[str, float]  # by logged name, such as test_return/Labyrinth


def nearest_test(entry: Entry, step: int) -> Tested | None:
    """Tests fall between cycles, so even runs of one length are seldom tested at exactly the same step."""
    tests = [Tested(*item) for item in entry.record.tests.items()]
    return min(tests, key=lambda test: abs(test.step - step), default=None)


def tables(tasks: Sequence[Task]) -> list[Table]:
    """Return a table for each measure and set of levels. Tasks share one, since their tests do."""
    found: dict[tuple[str, Levels], list[Column]] = defaultdict(list)
    for task in tasks:
        for group in task.groups:
            tests = _labelled_tests(group, task.step)
            for measure in MEASURES:
                for levels, column in _columns(task, tests, measure):
                    found[measure, levels].append(column)
    return [
        Table(MEASURES[measure], levels, sorted(columns, key=lambda column: -column.levels.value[-1]))
        for (measure, levels), columns in found.items()
    ]


def _labelled_tests(group: Group, step: int) -> list[tuple[str, Tested]]:
    """Return each run's test, after its method's label. Runs that were tested in different ways get different ones."""
    tests = {entry: test for entry in group.counted if (test := nearest_test(entry, step))}
    labels = label([Variant(group.method, test_settings(entry.record.config)) for entry in tests])
    return list(zip(labels, tests.values(), strict=True))


def _columns(task: Task, tests: list[tuple[str, Tested]], measure: str) -> Iterator[tuple[Levels, Column]]:
    """Yield a column for each label and set of levels among the tests."""
    prefix = f"{measure}/"
    alike: dict[tuple[str, Levels], list[Tested]] = defaultdict(list)
    for name, test in tests:
        if levels := tuple(key.removeprefix(prefix) for key in test.figures if key.startswith(prefix)):
            alike[name, levels].append(test)
    for (name, levels), seeds in alike.items():
        values = np.array([[test.figures[prefix + level] for level in levels] for test in seeds])
        with_means = np.column_stack([values, values.mean(1)])
        yield levels, Column(task.label, name, [test.step for test in seeds], mean_over_seeds(with_means))
