"""Pictures for pages. They hold no runs' names: the page's own tables are their legends, and so wrap and stay text."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rlzoo.reports.metric import RETURN
from rlzoo.reports.statistics import Estimate, mean_over_seeds
from rlzoo.reports.study import Group

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c564b", "#222222", "#99a317")


def learning_curves(
    groups: Mapping[Group, str], axis: str, common_step: int | None = None, metric: str = RETURN
) -> str:
    """Draw each group in its colour: the mean with its interval, and dotted, the runs that do not count."""
    axes = _axes(axis, metric)
    for group, colour in groups.items():
        if curves := [entry.curves[axis] for entry in group.counted]:
            _band(axes, curves[0].x, _within_seeds(np.array([curve.y for curve in curves])), colour)
        for entry in group.entries:
            if entry.score is None and (curve := entry.curves.get(axis)):
                axes.plot(*curve, color=colour, linewidth=1.2, linestyle=":")
    if common_step:
        axes.axvline(common_step, color="#888888", linewidth=0.8, linestyle="--")
    axes.set_xlim(left=0)
    return _data_url(axes)


def profiles(thresholds: np.ndarray, fractions: Mapping[str, Estimate], measure: str) -> str:
    """Draw performance profiles, given by colour."""
    axes = _axes(f"{measure} τ", "fraction of runs above τ")
    if thresholds[-1] > 10:  # a few games are played at many times a human's score
        axes.set_xscale("symlog", linthresh=1)
        shorten_ticks(axes)
    for colour, fraction in fractions.items():
        _band(axes, thresholds, fraction, colour)
    axes.set(ylim=(-0.03, 1.03), xlim=(thresholds[0], thresholds[-1]))
    return _data_url(axes)


def histogram(returns: Sequence[float]) -> str:
    axes = _axes("return", "episodes")
    axes.hist(np.compress(np.isfinite(returns), returns), bins=20, color=COLOURS[0], edgecolor="white")
    return _data_url(axes)


def style(axes: "Axes") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#999999")
    axes.tick_params(color="#999999", labelsize=9)
    axes.locator_params(nbins=5)
    axes.grid(color="#e8e8e8", linewidth=0.7)
    axes.set_axisbelow(True)
    shorten_ticks(axes)


def shorten_ticks(axes: "Axes") -> None:
    axes.xaxis.set_major_formatter(_tick_text)
    axes.yaxis.set_major_formatter(_tick_text)


def _tick_text(value: float, _position: float) -> str:
    if abs(value) >= 1e9:
        return f"{value / 1e9:g}G"
    if abs(value) >= 1e6:
        return f"{value / 1e6:g}M"
    if abs(value) >= 1e4:
        return f"{value / 1e3:g}k"
    return f"{value:g}"


def _axes(x_label: str, y_label: str) -> "Axes":
    from matplotlib.figure import Figure  # slow to import, and a run or sweep may never draw

    axes = Figure((4.8, 3.0)).add_axes((0.14, 0.16, 0.82, 0.81))
    axes.set_xlabel(x_label)
    axes.set_ylabel(y_label, parse_math=False)
    style(axes)
    return axes


def _within_seeds(returns: np.ndarray) -> Estimate:
    """Return the mean of [seeds, points] returns, with its interval cut at the lowest and the highest seed.

    The whole interval of two or three seeds is many times as tall as the curves, and holds impossible returns.
    """
    mean, low, high = mean_over_seeds(returns)
    return Estimate(mean, np.maximum(low, returns.min(0)), np.minimum(high, returns.max(0)))


def _band(axes: "Axes", x: np.ndarray, estimate: Estimate, colour: str) -> None:
    axes.fill_between(x, estimate.low, estimate.high, color=colour, alpha=0.14, linewidth=0)
    is_one_point = np.isfinite(estimate.value).sum() == 1  # as from runs that were tested only at their end
    axes.plot(x, estimate.value, color=colour, linewidth=1.7, marker="o" if is_one_point else "")


def _data_url(axes: "Axes") -> str:
    from matplotlib import rc_context
    from matplotlib.backends.backend_svg import FigureCanvasSVG

    buffer = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "rlzoo"}):
        FigureCanvasSVG(axes.get_figure(root=True)).print_svg(buffer, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
