"""Putting the scores of different tasks on one scale."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from rlzoo.reports.study import Task


class Scale(NamedTuple):
    zero: float
    one: float

    def normalised(self, score: np.ndarray | float) -> np.ndarray:
        return (np.asarray(score) - self.zero) / (self.one - self.zero or 1.0) + 0.0  # which makes -0 into 0


@dataclass
class Suite:
    """Methods that all have scores on the same tasks."""

    human: bool  # whether 1 is a human's score, or the best run's
    scales: dict[str, Scale]  # by task
    scores: dict[str, list[np.ndarray]]  # by method, then task and seed
    tasks_left_out: list[str]
    methods_left_out: list[str]


def human_scale(task: Task) -> Scale | None:
    """From random play to a human's score, for the returns of the Atari games that have both."""
    if task.settings.get("env.name") != "atari" or not task.metric.is_return or task.metric.lower_is_better:
        return None
    if any("test.env.game" in group.settings for group in task.groups):  # the returns are another game's
        return None
    return _atari_scales().get(task.settings.get("env.game", ""))


def relative_scale(task: Task) -> Scale:
    """From the untrained agent, or the worst run if that is worse, to the best run."""
    counted = [entry for group in task.groups for entry in group.counted]
    scores = np.concatenate([group.scores for group in task.groups])
    candidates = scores.tolist()
    if untrained := [entry.untrained for entry in counted if entry.untrained is not None]:
        candidates.append(float(np.mean(untrained)))
    if task.metric.lower_is_better:
        return Scale(max(candidates), scores.min())
    return Scale(min(candidates), scores.max())


def suites(tasks: Sequence[Task]) -> list[Suite]:
    """Return the comparisons across tasks. The two scales mean different things, so none mixes them."""
    scored = [task for task in tasks if any(group.counted for group in task.groups)]
    games = {task.label: task for task in scored if human_scale(task)}
    found = []
    if human := _suite(list(games.values()), human_scale):
        found.append(human)
    relative = _suite(scored, relative_scale)
    # A lone method would be measured against itself.
    if relative and len(relative.scores) > 1 and relative.scales.keys() - games.keys():
        found.append(relative)
    return found


def _suite(tasks: Sequence[Task], scale_of: Callable[[Task], Scale | None]) -> Suite | None:
    scales = {task.label: scale for task in tasks if (scale := scale_of(task))}
    table: dict[str, dict[str, np.ndarray]] = {}
    for task in tasks:
        for group in task.groups:
            row = table.setdefault(group.method, {})
            if group.counted:
                row[task.label] = scales[task.label].normalised(group.scores)
    chosen = _largest_full_block({method: frozenset(row) for method, row in table.items()})
    if not chosen:
        return None
    kept = {name: scale for name, scale in scales.items() if name in chosen}
    scores = {method: [row[name] for name in kept] for method, row in table.items() if chosen <= row.keys()}
    return Suite(
        human=scale_of is human_scale,
        scales=kept,
        scores=scores,
        tasks_left_out=[name for name in scales if name not in kept],
        methods_left_out=[method for method in table if method not in scores],
    )


def _largest_full_block(tasks_of: dict[str, frozenset[str]]) -> frozenset[str]:
    """Return two or more tasks that, with the methods that have them all, cover most of the study."""
    sets = list(dict.fromkeys(tasks for tasks in tasks_of.values() if len(tasks) > 1))
    if not sets:
        return frozenset()

    def worth(tasks: frozenset[str]) -> tuple[bool, int]:
        methods = sum(tasks <= own for own in tasks_of.values())
        return methods > 1, methods * len(tasks)

    candidates = [frozenset.intersection(*sets), *dict.fromkeys(a & b for a in sets for b in sets)]
    return max((tasks for tasks in candidates if len(tasks) > 1), key=worth)


@cache
def _atari_scales() -> dict[str, Scale]:
    rows = csv.DictReader((files("rlzoo.reports") / "atari" / "human_random.csv").read_text("utf-8").splitlines())
    return {row["game"]: Scale(float(row["random"]), float(row["human"])) for row in rows}
