"""Showing a run's progress: a live panel on a terminal or in a notebook, and plain lines elsewhere."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import TextIO, cast

from rich.console import Console, Group
from rich.live import Live
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rlzoo.environment import SUCCESS
from rlzoo.monitoring.logger import MetricsLogger
from rlzoo.monitoring.messages import ForgivingOutput

log = logging.getLogger(__name__)

RECENT_SCORES = 8
METRICS_IN_A_LINE = ("loss", "lr")
METRICS_IN_THE_PANEL = ("loss", "entropy", "grad_norm", "lr", "test_return")
NO_SCORE_YET = (
    "No episode has ended yet, so there is no score. Scores are for whole episodes, and a long one, "
    "such as an Atari game with all its lives, takes thousands of steps in each environment."
)


class ProgressDisplay:
    """Shows the logger's counters, and the latest row that it has written."""

    def __init__(self, logger: MetricsLogger, seconds_left: Callable[[float], float]) -> None:
        """`seconds_left` takes the steps per second."""
        self.logger = logger
        self.seconds_left = seconds_left
        self.console = Console(file=cast(TextIO, ForgivingOutput(sys.stdout)) if sys.stdout else None)
        on_terminal = self.console.is_terminal and not self.console.is_dumb_terminal
        self.is_live = logger.config.console and (on_terminal or self.console.is_jupyter)
        self._row: dict[str, float] = {}
        self._has_explained_wait = False
        self._redraw_cell: Callable[[], None] = lambda: None

    @contextmanager
    def showing(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.is_live and self.console.is_jupyter:  # where rich's own `Live` would need ipywidgets
                from IPython.display import display

                # Padding, unlike a Group, can show itself as HTML.
                cell = display(Padding(self._panel(), 0), display_id=True)
                self._redraw_cell = lambda: cell.update(Padding(self._panel(), 0))
            elif self.is_live:
                stack.enter_context(Live(console=self.console, get_renderable=self._panel, refresh_per_second=2))
            yield

    def show_row(self, row: dict[str, float]) -> None:
        self._row = row
        self._redraw_cell()
        if not self.is_live:
            figures = self._counters() | self._metrics(METRICS_IN_A_LINE)
            log.info(" | ".join(f"{name} {value}" for name, value in figures.items()))
            if not self.logger.episodes and not self._has_explained_wait:
                log.info(NO_SCORE_YET)
                self._has_explained_wait = True

    def _counters(self) -> dict[str, str]:
        logger = self.logger
        progress = logger.progress
        rate = logger.steps_per_second()
        counters = {
            "step": f"{progress.steps:,}/{progress.total_steps:,}",
            "time": _clock(progress.seconds),
            "left": _clock(self.seconds_left(rate)) if rate else "?",
            "steps/s": f"{rate:,.0f}",
            "episodes": f"{logger.episodes:,}",
        }
        if logger.returns:
            counters["mean return"] = _score(logger.mean_return(logger.config.window))
        if (success := self._row.get(f"info/{SUCCESS}")) is not None:
            counters["success"] = f"{success:.0%}"
        return counters

    def _metrics(self, names: tuple[str, ...]) -> dict[str, str]:
        return {name: f"{self._row[name]:.3g}" for name in names if name in self._row}

    def _panel(self) -> Group:
        seconds = self.logger.progress.seconds
        seconds_left = self.seconds_left(self.logger.steps_per_second())
        counters = self._counters()
        table = Table(*counters, box=None, pad_edge=False, header_style="dim")
        table.add_row(*counters.values(), style="bold")
        scores = "  ".join(_score(score) for score in list(self.logger.returns)[-RECENT_SCORES:])
        metrics = "  ".join(f"{name} {value}" for name, value in self._metrics(METRICS_IN_THE_PANEL).items())
        return Group(
            ProgressBar(total=seconds + seconds_left, completed=seconds, width=min(78, self.console.width)),
            Text(),
            table,
            Text.assemble(("recent scores  ", "dim"), scores) if scores else Text(NO_SCORE_YET, style="dim"),
            Text(metrics, style="dim"),
        )


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(min(seconds, 1e9))))


def _score(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
