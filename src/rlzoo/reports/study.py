"""Runs grouped by task and method, and scored at each task's common step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rlzoo.errors import unknown
from rlzoo.reports.history import Phase, changed_keys, over_time
from rlzoo.reports.labels import Variant, label
from rlzoo.reports.metric import RETURN, Metric
from rlzoo.reports.reading import UNREADABLE, Record, read_record, short_names
from rlzoo.reports.scoring import REACH, common_step
from rlzoo.reports.series import NoSeriesError, read_series
from rlzoo.reports.settings import Grouping, Settings, flat, is_under
from rlzoo.reports.statistics import Estimate, mean_over_seeds
from rlzoo.runs.folder import task_name

POINTS = 80  # on a curve


class Curve(NamedTuple):
    x: np.ndarray
    y: np.ndarray


@dataclass(eq=False)
class Entry:
    """A run's part in a study. It counts towards its group's figures if it has a score."""

    record: Record
    name: str
    task: str = ""
    method: str = ""
    score: float | None = None
    score_step: int | None = None  # the common step, or for a logged metric that of the nearest row
    untrained: float | None = None  # the score of its first episodes
    left_out: str = ""  # why it has no score
    repeats: "Entry | None" = None  # the run with the same settings and seed that counts in its place
    curves: dict[str, Curve] = field(default_factory=dict)  # by axis: steps and seconds


@dataclass(eq=False)
class Group:
    """The runs of one method on one task."""

    method: str
    settings: Settings
    entries: list[Entry]
    changed: list[str]  # the keys of its task or method that its runs changed on resuming
    scored_elsewhere: int = 0  # how many of its scores were logged far from the common step

    @property
    def counted(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.score is not None]

    @property
    def scores(self) -> np.ndarray:
        return np.array([entry.score for entry in self.counted], float)

    @property
    def final(self) -> Estimate | None:
        return mean_over_seeds(self.scores) if self.counted else None

    @property
    def remarks(self) -> list[str]:
        """Return what a reader must know before trusting `final`."""
        states = ["repeated" if entry.repeats else entry.record.status for entry in self.entries]
        remarks = [f"{states.count(state)} {state}" for state in dict.fromkeys(states) if state != "finished"]
        if unscored := sum(entry.score is None and not entry.repeats for entry in self.entries):
            remarks.append(f"{unscored} without a score")
        if self.scored_elsewhere:
            remarks.append(f"{self.scored_elsewhere} scored far from this step")
        if self.changed:
            remarks.append(f"{' and '.join(self.changed)} changed on resuming")
        if len(self.counted) == 1:
            remarks.append("single seed")
        return remarks


@dataclass(eq=False)
class Task:
    label: str
    settings: Settings
    groups: list[Group]  # once scored, the best first
    step: int = 0  # at which its runs are compared
    metric: Metric = field(default_factory=Metric)  # by which they are

    @property
    def entries(self) -> list[Entry]:
        return [entry for group in self.groups for entry in group.entries]

    def rank(self) -> None:
        """Put the best group first, and those without a score last."""
        self.groups.sort(key=lambda group: -self.metric.sign * group.scores.mean() if group.counted else math.inf)


@dataclass
class Study:
    entries: list[Entry]  # all runs, with those that could not be read and so belong to no task
    tasks: list[Task]
    metric: Metric = field(default_factory=Metric)

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(entry.method for entry in self.entries if entry.method))


def group_runs(runs: Sequence[Path], grouping: Grouping) -> Study:
    """Read and label the runs, without their episodes."""
    return _group_records([read_record(run) for run in runs], grouping)


def _group_records(records: Sequence[Record], grouping: Grouping) -> Study:
    names = short_names([record.dir for record in records])
    entries = [Entry(record, names[record.dir]) for record in records]
    readable = [entry for entry in entries if entry.record.status != UNREADABLE]
    _check_keys(grouping, readable)
    tasks: dict[tuple[str, frozenset[tuple[str, str]]], Task] = {}
    groups: dict[tuple[Task, str, frozenset[tuple[str, str]]], Group] = {}
    for entry in readable:
        config = entry.record.config
        task_settings, method_settings, changed = _task_and_method(entry.record, grouping)
        title = task_name(config["env"])
        task = tasks.setdefault((title, frozenset(task_settings.items())), Task(title, task_settings, []))
        name = str(config.get("method") or config["algo"]["name"])
        identity = (task, name, frozenset(method_settings.items()))
        group = groups.setdefault(identity, Group(name, method_settings, [], changed))
        group.entries.append(entry)

    # Labels are best made of the keys that the user wrote.
    preferred = frozenset(grouping.by).union(*(entry.record.given_keys for entry in readable))
    task_variants = [Variant(task.label, task.settings) for task in tasks.values()]
    for task, text in zip(tasks.values(), label(task_variants, preferred), strict=True):
        task.label = text
    method_variants = [Variant(name, group.settings, task) for (task, name, _), group in groups.items()]
    for ((task, _, _), group), text in zip(groups.items(), label(method_variants, preferred), strict=True):
        group.method = text
        task.groups.append(group)
        for entry in group.entries:
            entry.task = task.label
            entry.method = text
    return Study(entries, list(tasks.values()))


def study_runs(
    runs: Sequence[Path], grouping: Grouping | None = None, *, step: int | None = None, window: int | None = None
) -> Study:
    """Group the runs, and score each at `step` over `window` episodes. The defaults are those of `report`."""
    records = [read_record(run) for run in runs]
    (study,) = studies(records, [Metric()], grouping or Grouping(), step=step, window=window)
    return study


def studies(
    records: Sequence[Record], metrics: Sequence[Metric], grouping: Grouping, *, step: int | None, window: int | None
) -> list[Study]:
    """Return a study for each metric. They all have the first one's groups, and its order of entries and tasks."""
    grouping = replace(grouping, measuring=metrics[0].depends_on)
    return [_scored(_group_records(records, grouping), metric, step, window) for metric in metrics]


def _scored(study: Study, metric: Metric, step: int | None, window: int | None) -> Study:
    study.metric = metric
    for task in study.tasks:
        task.metric = metric
        for group in task.groups:
            mark_repeats(group)
        task.step = step or common_step([entry.record for entry in task.entries if not entry.repeats])
        for group in task.groups:
            _score(group, metric, task.step, window)
        task.rank()
    return study


def _task_and_method(record: Record, grouping: Grouping) -> tuple[Settings, Settings, list[str]]:
    """Return the settings of a run's task and of its method, over all its launches, and the keys that changed."""
    tasks: list[Phase] = []
    methods: list[Phase] = []
    for step, settings in record.history:
        task, method = grouping.split(settings)
        tasks.append(Phase(step, task))
        methods.append(Phase(step, method))
    return over_time(tasks), over_time(methods), changed_keys(tasks) + changed_keys(methods)


def _check_keys(grouping: Grouping, entries: Sequence[Entry]) -> None:
    for pattern in (*grouping.by, *grouping.ignore):
        if not any(is_under(key, (pattern,)) for entry in entries for key in flat(entry.record.config)):
            raise unknown("setting", pattern, {key for entry in entries for key in flat(entry.record.config)})


def mark_repeats(group: Group) -> None:
    """Runs with one seed are not independent, so only the longest counts."""
    longest: dict[int | None, Entry] = {}
    for entry in sorted(group.entries, key=lambda entry: (-entry.record.steps, not entry.record.ended_as_planned)):
        kept = longest.setdefault(entry.record.seed, entry)
        if kept is not entry:
            entry.repeats = kept
            entry.left_out = f"same settings and seed as {kept.name}"


def _score(group: Group, metric: Metric, step: int, window: int | None) -> None:
    """Give each of the group's runs its curves, and a score or the reason why it has none."""
    independent = [entry for entry in group.entries if not entry.repeats]
    long_enough = [entry.record for entry in independent if entry.record.steps >= step]
    for entry in independent:
        record = entry.record
        try:
            series = read_series(record, metric, window, min(step, record.steps))
        except NoSeriesError as error:
            entry.left_out = str(error)
            continue
        # Seeds share their points, and end with the shortest, so that a mean is over the same seeds throughout.
        peers = long_enough if record.steps >= step else [record]
        steps = np.linspace(0, min(peer.steps for peer in peers), POINTS + 1)
        seconds = np.linspace(0, min(peer.seconds for peer in peers), POINTS + 1)
        steps_by_then = np.interp(seconds, *record.clock)
        entry.curves = {
            "steps": Curve(steps, series.curve(steps)),
            "seconds": Curve(seconds, series.curve(steps_by_then)),
        }
        score = series.score(step)
        if record.steps < step:
            entry.left_out = f"did not reach step {step:,}"
        elif score is None and metric.name == RETURN:
            entry.left_out = f"no episode had ended by step {step:,}"
        elif score is None:
            entry.left_out = f"it has no finite {metric.name} at step {step:,}"
        else:
            entry.score = score
            entry.score_step = series.scoring_step(step)
            entry.untrained = series.untrained(step)
            group.scored_elsewhere += abs(entry.score_step - step) > REACH * step
