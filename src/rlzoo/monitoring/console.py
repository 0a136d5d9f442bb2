"""What a run prints: a live panel on a terminal or in a notebook, plain lines elsewhere; and its run.log."""

import errno
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, TextIO, cast

from rich.console import Console, Group
from rich.live import Live
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rlzoo.monitoring.recorder import Recorder
from rlzoo.runs.layout import Files

log = logging.getLogger(__name__)

RECENT_SCORES = 8


class _ForgivingOutput:
    """An output whose failure, such as a closed terminal or pipe, costs the run nothing."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        try:
            self.stream.write(text)
            self.stream.flush()
        except OSError as error:
            if error.errno in (errno.EIO, errno.EPIPE):
                # It is gone for good. Any later print would fail too, as would Python's own flush on exit.
                with Path(os.devnull).open("wb") as nowhere:
                    os.dup2(nowhere.fileno(), self.stream.fileno())
        return len(text)

    def flush(self) -> None:
        """`write` has done it."""


class _PrintHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if sys.stdout:  # the current one, which a live panel replaces
            _ForgivingOutput(sys.stdout).write(self.format(record) + "\n")


class _FileHandler(logging.FileHandler):
    """On a full disk it drops messages, which are worth less than the checkpoint and the error that follow."""

    def handleError(self, record: logging.LogRecord) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handleError(record)

    def close(self) -> None:
        with suppress(OSError):
            super().close()


@contextmanager
def logging_to(run_dir: Path, *, console: bool) -> Iterator[None]:
    """Send rlzoo's messages, and everybody's warnings, to run.log and perhaps the console."""
    file = _FileHandler(run_dir / Files.LOG, encoding="utf-8", errors="backslashreplace")
    file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    screen = _PrintHandler(logging.INFO if console else logging.WARNING)
    screen.addFilter(lambda record: not record.exc_info or not record.name.startswith("rlzoo"))  # it will be raised
    root, own = logging.getLogger(), logging.getLogger("rlzoo")
    with ExitStack() as stack:
        stack.callback(own.setLevel, own.level)
        own.setLevel(logging.INFO)
        for handler in (file, screen):
            root.addHandler(handler)
            stack.callback(handler.close)
            stack.callback(root.removeHandler, handler)
        yield


class Display:
    def __init__(self, recorder: Recorder, seconds_left: Callable[[float], float]) -> None:
        """`seconds_left` takes the steps per second."""
        self.recorder = recorder
        self.seconds_left = seconds_left
        self.console = Console(file=cast(TextIO, _ForgivingOutput(sys.stdout)) if sys.stdout else None)
        self.row: dict[str, float] = {}
        terminal = self.console.is_terminal and not self.console.is_dumb_terminal
        self.live = recorder.config.console and (terminal or self.console.is_jupyter)
        self._redraw_cell: Callable[[], None] = lambda: None

    @contextmanager
    def showing(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.live and self.console.is_jupyter:  # where rich's own `Live` would need ipywidgets
                from IPython.display import display

                # Padding, unlike a Group, can show itself as HTML.
                cell = display(Padding(self._panel(), 0), display_id=True)
                self._redraw_cell = lambda: cell.update(Padding(self._panel(), 0))
            elif self.live:
                stack.enter_context(Live(console=self.console, get_renderable=self._panel, refresh_per_second=2))
            yield

    def update(self) -> None:
        """Have the recorder write a row, and show it."""
        if row := self.recorder.write_row():
            self.row = row
            self._redraw_cell()
            if not self.live:
                figures = self._figures() | {name: f"{row[name]:.3g}" for name in ("loss", "lr") if name in row}
                log.info(" | ".join(f"{name} {value}" for name, value in figures.items()))

    def _figures(self) -> dict[str, str]:
        recorder, progress, rate = self.recorder, self.recorder.progress, self.recorder.steps_per_second()
        figures = {
            "step": f"{progress.steps:,}/{progress.total_steps:,}",
            "time": _clock(progress.seconds),
            "left": _clock(self.seconds_left(rate)) if rate else "?",
            "steps/s": f"{rate:,.0f}",
            "episodes": f"{recorder.episodes:,}",
        }
        if recorder.returns:
            figures["mean return"] = _score(recorder.mean_return(recorder.config.window))
        return figures

    def _panel(self) -> Group:
        progress, figures = self.recorder.progress, self._figures()
        left = self.seconds_left(self.recorder.steps_per_second())
        table = Table(*figures, box=None, pad_edge=False, header_style="dim")
        table.add_row(*figures.values(), style="bold")
        scores = "  ".join(_score(score) for score in list(self.recorder.returns)[-RECENT_SCORES:])
        shown = [name for name in ("loss", "entropy", "grad_norm", "lr", "test_return") if name in self.row]
        return Group(
            ProgressBar(total=progress.seconds + left, completed=progress.seconds, width=min(78, self.console.width)),
            Text(),
            table,
            Text.assemble(("recent scores  ", "dim"), scores or "none yet"),
            Text("  ".join(f"{name} {self.row[name]:.3g}" for name in shown), style="dim"),
        )


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(min(seconds, 1e9))))


def _score(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
