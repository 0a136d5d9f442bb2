"""report.html: what goes on the page. Its wording and layout are in templates/."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from rlzoo.reports import charts, statistics, zero_shot
from rlzoo.reports.scoring import FIRST_EPISODES, MOST_EPISODES
from rlzoo.reports.settings import UNSET, Settings, differing
from rlzoo.reports.study import Study, Task
from rlzoo.reports.suites import Suite, human_scale, suites
from rlzoo.reports.text import render
from rlzoo.version import __version__

OPENING = '<!doctype html>\n<html lang="en" data-generator="rlzoo report">'  # how an earlier report is known
MOST_FOR_ALL_PAIRS = 5  # with more methods, only the best is set against each other one


class SettingsTable(NamedTuple):
    columns: list[str]
    rows: dict[str, list[str]]


def page(study: Study, others: Sequence[Study], window: int | None) -> str:
    """Return the whole page, with its pictures inside it. `others` are the same runs scored by other metrics."""
    methods = study.methods
    across_tasks = {
        method: _settings_table(
            {task.label: group.settings for task in study.tasks for group in task.groups if group.method == method}
        )
        for method in methods
    }
    return OPENING + render(
        "report.html",
        study=study,
        window=window,
        most_episodes=MOST_EPISODES,
        version=__version__,
        resamples=statistics.RESAMPLES,
        first_episodes=FIRST_EPISODES,
        statuses=Counter(entry.record.status for entry in study.entries),
        left_out=[entry for entry in study.entries if entry.score is None],
        suites=[_suite_section(suite, methods) for suite in suites(study.tasks)],
        tasks=[
            _task_section(task, [other.tasks[index] for other in others], methods)
            for index, task in enumerate(study.tasks)
        ],
        zero_shot=zero_shot.tables(study.tasks),
        across_tasks={method: table for method, table in across_tasks.items() if table.rows},
    )


def _task_section(task: Task, others: Sequence[Task], methods: Sequence[str]) -> dict[str, Any]:
    colours = _colours([group.method for group in task.groups], methods)
    others = [other for other in others if _has_curves(other, "steps")]
    wanted = [(task, "steps"), (task, "seconds"), *((other, "steps") for other in others)]
    pictures = {
        (scored.metric.name, axis): _curves(scored, colours, axis)
        for scored, axis in wanted
        if _has_curves(scored, axis)
    }
    return {
        "task": task,
        "colours": colours,
        "charts": pictures,
        "other_scores": {other.metric.name: {group.method: group for group in other.groups} for other in others},
        "human": human_scale(task),
        "longest": max(entry.record.steps for entry in task.entries),
        "settings": _settings_table({group.method: group.settings for group in task.groups}),
    }


def _has_curves(task: Task, axis: str) -> bool:
    """Return whether there is a point to draw. A group's mean has one only where all its seeds have."""
    means = [sum(entry.curves[axis].y for entry in group.counted) for group in task.groups if group.counted]
    dotted = [entry.curves[axis].y for entry in task.entries if entry.curves and entry.score is None]
    return any(np.isfinite(heights).any() for heights in means + dotted)


def _curves(task: Task, colours: Mapping[str, str], axis: str) -> str:
    drawn = {group: colours[group.method] for group in task.groups if group.method in colours}
    return charts.learning_curves(drawn, axis, task.step if axis == "steps" else None, task.metric.name)


def _suite_section(suite: Suite, methods: Sequence[str]) -> dict[str, Any]:
    means = {method: statistics.interquartile_mean(scores) for method, scores in suite.scores.items()}
    ranked = sorted(means, key=lambda method: -means[method].value)
    colours = _colours(ranked, methods)
    pooled = np.concatenate([seeds for scores in suite.scores.values() for seeds in scores])
    # Evenly spaced after arcsinh, so that one game's huge score leaves points for the range in which the rest lie.
    ends = np.arcsinh([min(pooled.min(), 0), max(pooled.max(), 1)])
    thresholds = np.sinh(np.linspace(ends[0] - 0.02, ends[1] + 0.02, 200))
    fractions = {colours[name]: statistics.performance_profile(suite.scores[name], thresholds) for name in colours}
    if len(ranked) <= MOST_FOR_ALL_PAIRS:
        pairs = list(combinations(ranked, 2))
    else:
        pairs = [(ranked[0], other) for other in ranked[1:]]
    bounds = np.array([0, *(figure for estimate in means.values() for figure in estimate)])
    return {
        "suite": suite,
        "colours": colours,
        "means": {method: means[method] for method in ranked},
        "range": (np.nanmin(bounds), max(np.nanmax(bounds), 1)),
        "chart": charts.profiles(thresholds, fractions, "human-normalised score" if suite.human else "relative score"),
        "pairs": {(x, y): statistics.probability_of_improvement(suite.scores[x], suite.scores[y]) for x, y in pairs},
        "fewest_seeds": min(len(seeds) for scores in suite.scores.values() for seeds in scores),
    }


def _colours(ranked: Sequence[str], methods: Sequence[str]) -> dict[str, str]:
    """A method keeps its colour throughout. If there are too many for that, each chart shows its own best."""
    if len(methods) > len(charts.COLOURS):
        return dict(zip(ranked, charts.COLOURS, strict=False))
    return {method: charts.COLOURS[methods.index(method)] for method in ranked}


def _settings_table(columns: Mapping[str, Settings]) -> SettingsTable:
    rows = {key: [settings.get(key, UNSET) for settings in columns.values()] for key in differing(columns.values())}
    return SettingsTable(list(columns), dict(sorted(rows.items())))
