"""The `plot` command: a panel for each logged statistic."""

import io
import math
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import cycle, islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rlzoo import schema
from rlzoo.errors import ConfigError, unknown
from rlzoo.reports.charts import COLOURS, style
from rlzoo.reports.reading import cause, find_runs, read_metrics, short_names
from rlzoo.reports.saving import check_replaceable, default_folder, save
from rlzoo.reports.settings import Grouping
from rlzoo.reports.study import group_runs
from rlzoo.runs.layout import Files
from rlzoo.schema import Count, settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARK = "rlzoo plot"  # in the picture's metadata: how an earlier plot is known
MOST_COLUMNS = 3
LINES = list(product(("-", "--", ":", "-."), COLOURS))
Rows = Sequence[Mapping[str, float]]


@settings
class PlotConfig:
    output: Path | None = None  # the PNG file to write; null is plot.png in the folder given
    points: Count = 25  # the most slices that a run's log is cut into
    metrics: list[str] | None = None  # the metrics to draw, by name or by a pattern such as *loss; null takes all

    def __post_init__(self) -> None:
        if self.output and self.output.suffix.lower() != ".png":
            raise ValueError(f"output must be a .png file, got {self.output}")
        if self.metrics == []:
            raise ValueError("metrics must name at least one statistic")


class Slices(NamedTuple):
    step: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


def plot(*dirs: str | Path, **options: Any) -> Path:
    """Draw the metrics of all runs in or under `dirs` over one another, and return the picture's path.

    Args:
        options: those of `PlotConfig`. Without an `output`, it is plot.png in the folder given, or in the working
            directory if there are several.
    """
    config = schema.parse(PlotConfig, options)
    runs = find_runs(dirs)
    path = (config.output or default_folder(dirs) / Files.PLOT).expanduser()
    check_replaceable(path, MARK, "plot")
    logs = {name: _read(run) for run, name in _legend(runs).items()}
    picture = io.BytesIO()
    figure = draw(logs, _chosen(logs, config.metrics), config.points)
    figure.savefig(picture, format="png", metadata={"Software": MARK})
    save(path, picture.getvalue())
    return path


def slices(rows: Rows, metric: str, points: int) -> Slices:
    """Cut the rows that have a finite `metric` into at most `points` consecutive slices, as even as can be."""
    pairs = np.array([(row["step"], row[metric]) for row in rows if math.isfinite(row.get(metric, math.nan))])
    parts = np.array_split(pairs, min(points, len(pairs))) if len(pairs) else []
    means = np.array([part.mean(0) for part in parts]).reshape(-1, 2)
    deviations = np.array([part[:, 1].std() for part in parts])
    return Slices(step=means[:, 0], mean=means[:, 1], deviation=deviations)


def draw(logs: Mapping[str, Rows], metrics: Sequence[str], points: int) -> "Figure":
    from matplotlib.figure import Figure  # slow to import, and a run may never draw
    from matplotlib.lines import Line2D

    columns = min(len(metrics), MOST_COLUMNS)
    rows_of_panels = math.ceil(len(metrics) / MOST_COLUMNS)
    names = [name if rows else f"{name} (nothing logged)" for name, rows in logs.items()]

    # Sizes are in inches.
    width = 4.4 * columns
    legend_entry_width = 0.8 + 0.08 * max(map(len, names))
    legend_columns = max(1, min(len(names), int(width / legend_entry_width)))
    legend_height = 0.55 + 0.22 * math.ceil(len(names) / legend_columns)
    height = legend_height + 2.8 * rows_of_panels
    figure = Figure((width, height), dpi=100)
    grid = figure.add_gridspec(
        rows_of_panels,
        columns,
        wspace=0.24,
        hspace=0.45,
        left=0.8 / width,
        right=1 - 0.25 / width,
        top=1 - legend_height / height,
        bottom=0.55 / height,
    )

    styles: list[dict[str, Any]] = [
        {"linestyle": dashes, "color": colour} for dashes, colour in islice(cycle(LINES), len(logs))
    ]
    for index, metric in enumerate(metrics):
        axes = figure.add_subplot(grid[index])
        style(axes)
        axes.set_title(metric, fontsize=11, parse_math=False)
        axes.set_xlabel("steps", fontsize=9)
        for rows, line in zip(logs.values(), styles, strict=True):
            step, mean, deviation = slices(rows, metric, points)
            axes.plot(step, mean, marker="o" if len(step) == 1 else "", **line)
            axes.fill_between(step, mean - deviation, mean + deviation, color=line["color"], alpha=0.18, linewidth=0)

    handles = [Line2D([], [], **line) for line in styles]
    legend = figure.legend(handles, [""] * len(names), loc="upper center", ncols=legend_columns, frameon=False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name.encode(errors="backslashreplace").decode(), parse_math=False)
    return figure


def _legend(runs: Sequence[Path]) -> dict[Path, str]:
    """A sweep's folders are only numbered, so each name says what was run."""
    names = short_names(runs)
    for entry in group_runs(runs, Grouping()).entries:
        if entry.method:
            names[entry.record.dir] += f": {entry.method} on {entry.task}, seed {entry.record.seed}"
    return names


def _read(run: Path) -> Rows:
    try:
        return [row for row in read_metrics(run) if "step" in row]
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot read {run / 'metrics.jsonl'}: {cause(error)}.") from error


def _chosen(logs: Mapping[str, Rows], patterns: Sequence[str] | None) -> list[str]:
    """Return the logged metrics that match the patterns, in the patterns' order, and otherwise the scores first."""
    keys = dict.fromkeys(key for rows in logs.values() for row in rows for key in row)
    logged = [key for key in keys if key != "step"]
    if not logged:
        raise ConfigError("Nothing has been logged yet, so there is nothing to plot.")
    logged.sort(key=lambda name: (name != "mean_return", not name.startswith("info/")))
    chosen: list[str] = []
    for pattern in patterns or ["*"]:
        matches = [name for name in logged if name == pattern or fnmatchcase(name, pattern)]
        if not matches and f"info/{pattern}" in logged:
            matches = [f"info/{pattern}"]
        if not matches:
            raise unknown("metric", pattern, logged)
        chosen += matches
    return list(dict.fromkeys(chosen))
