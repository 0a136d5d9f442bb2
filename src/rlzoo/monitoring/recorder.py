"""Writing a run's episodes and metrics."""

import json
import statistics
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from rlzoo.monitoring.bonus_returns import BonusReturns
from rlzoo.monitoring.config import LogConfig
from rlzoo.player import AGENT
from rlzoo.progress import Progress
from rlzoo.runs import logs
from rlzoo.runs.cells import inert
from rlzoo.runs.layout import Files, Folders
from rlzoo.unroll import UnrollStats

SUMMARY_WINDOW = 100  # episodes in summary.json's mean_return
MANY_ROWS = 1000  # of episodes, which are then written without waiting for a row of metrics


class Recorder:
    """It only reads `progress`, and touches no file before `open`."""

    def __init__(
        self,
        run_dir: Path,
        config: LogConfig,
        progress: Progress,
        info_keys: Sequence[str] = (),
        state: dict[str, Any] | None = None,
        gauges: Callable[[], dict[str, float]] = dict,  # read for each row
    ) -> None:
        state = state or {"returns": [], "episodes": 0}
        self.config, self.progress, self.info_keys = config, progress, info_keys
        self.gauges, self._updates_at_launch = gauges, progress.updates
        self.returns = deque[float](state["returns"], max(config.window, SUMMARY_WINDOW))
        self.episodes: int = state["episodes"]
        unwritten = state.get("unwritten", {})  # the rows that a full disk had refused
        self._episode_file = logs.LogFile(run_dir / Files.EPISODES, unwritten.get("episodes", ()))
        self._metric_file = logs.LogFile(run_dir / Files.METRICS, unwritten.get("metrics", ()))
        self._info_columns: list[str | None] = []  # the key of each, or None for one that the user has added
        self._board_folder = run_dir / Folders.TENSORBOARD
        self._board: SummaryWriter | None = None
        self._pending: dict[str, list[float]] = defaultdict(list)
        self.readers: list[
            Callable[[UnrollStats, int], None]
        ] = []  # of the agent's unrolls, and the step that each began at
        self._bonus_returns = BonusReturns()
        self._last_row = self._launch = (progress.steps, progress.seconds)
        self._first_update: tuple[int, float] | None = None

    def open(self) -> None:
        """Cut the logs back to the present step, so that a resumed run is one curve."""
        step = self.progress.steps
        keys = {f"info.{key}": key for key in self.info_keys}
        episodes = logs.episodes_until(self._episode_file.path, step, list(keys))
        metrics = logs.metrics_until(self._metric_file.path, step)
        self._info_columns = [keys.get(name) for name in episodes[0][len(logs.EPISODE_COLUMNS) :]]
        # An earlier launch from the same checkpoint may already have written the rows that it holds.
        ends = {row[0] for row in episodes}
        self._episode_file.waiting = [line for line in self._episode_file.waiting if line.split(",")[0] not in ends]
        self._metric_file.waiting = [line for line in self._metric_file.waiting if line not in metrics]
        self._episode_file.rewrite([logs.csv_lines(episodes)])
        self._metric_file.rewrite(metrics)
        self.flush()
        try:
            self._board = SummaryWriter(str(self._board_folder), purge_step=step + 1, flush_secs=10)
        except OSError as error:
            raise logs.unwritable(self._board_folder, error) from error

    def add_turn(self, player: str, unrolls: Sequence[UnrollStats], metrics: dict[str, float]) -> None:
        progress = self.progress
        start = progress.steps - sum(unroll.length * unroll.width for unroll in unrolls)
        self.add(metrics, player)
        for stats in unrolls:
            self.add({f"value/{stream}": mean for stream, mean in stats.values.items()}, player)
            if player == AGENT:
                self._add_episodes(stats, start)
                start += stats.length * stats.width
        if progress.updates > self._updates_at_launch and not self._first_update:
            self._first_update = (progress.steps, progress.seconds)

    def _add_episodes(self, stats: UnrollStats, start: int) -> None:
        pending = self._pending
        for episode in stats.episodes:
            info = (inert(episode.info.get(key)) if key else None for key in self._info_columns)
            row = [start + stats.steps_until(episode), episode.score, episode.length, *info]
            self._episode_file.write(logs.csv_lines([row]))
            self.returns.append(episode.score)
            pending["episode_length"].append(episode.length)
            pending["return_per_step"].append(episode.score / episode.length)
        for episode, bonus in self._bonus_returns.of(stats):
            pending["intrinsic_return"].append(bonus)
            pending["intrinsic_return_per_step"].append(bonus / episode.length)
        self.episodes += len(stats.episodes)
        for read in self.readers:
            read(stats, start)

    def add(self, metrics: dict[str, float], player: str = AGENT) -> None:
        """Note values whose means go in the next row."""
        for name, value in metrics.items():
            self._pending[name if player == AGENT else f"{player}/{name}"].append(value)

    def add_histograms(self, arrays: dict[str, np.ndarray]) -> None:
        with self._writing_to_board() as board:
            for name, array in arrays.items():
                board.add_histogram(name, array, self.progress.steps, bins=64)

    def add_picture(self, name: str, picture: np.ndarray) -> None:
        with self._writing_to_board() as board:
            board.add_image(name, picture.copy(), self.progress.steps, dataformats="HWC")

    def write_row(self) -> dict[str, float] | None:
        """Write and return what has happened since the last row, if any step has."""
        progress = self.progress
        if progress.steps == self._last_row[0]:
            return None
        row = self._counters() | self._logged(self._take_means() | self.gauges())
        self._last_row = (progress.steps, progress.seconds)
        self._metric_file.write(json.dumps(row) + "\n")
        self.flush()
        self._add_scalars(row)
        return row

    def extend_row(self) -> None:
        """Put what has been noted since the present step's row was written into that row."""
        if not (added := self._logged(self._take_means())):
            return
        lines = logs.metrics_until(self._metric_file.path, self.progress.steps)
        row = self._present_row(lines)
        earlier = lines[:-1] if row else lines
        self._metric_file.rewrite([*earlier, json.dumps((row or self._counters()) | added) + "\n"])
        self._add_scalars(added)

    def lacks(self, metric: str) -> bool:
        """Return whether the present step's row should have this metric, and does not."""
        row = self._present_row(logs.metrics_until(self._metric_file.path, self.progress.steps))
        return bool(self._logged({metric: 0})) and metric not in row

    def flush(self) -> None:
        self._episode_file.flush()
        self._metric_file.flush()

    def flush_if_many(self) -> None:
        if len(self._episode_file.waiting) >= MANY_ROWS:
            self.flush()

    def _present_row(self, lines: list[str]) -> dict[str, float]:
        row = logs.metrics_in(lines[-1]) if lines else {}
        return row if row.get("step") == self.progress.steps else {}

    def _counters(self) -> dict[str, float]:
        progress = self.progress
        row = {"step": progress.steps, "seconds": progress.seconds, "updates": progress.updates}
        row |= {"steps_per_second": self._rate_since(self._last_row), "episodes": self.episodes}
        if self.returns:
            row["mean_return"] = self.mean_return(self.config.window)
        return row

    def _take_means(self) -> dict[str, float]:
        means = {name: statistics.fmean(values) for name, values in self._pending.items()}
        self._pending.clear()
        return means

    def _logged(self, metrics: dict[str, float]) -> dict[str, float]:
        omitted = self.config.omit
        return {name: x for name, x in metrics.items() if not any(fnmatchcase(name, pattern) for pattern in omitted)}

    def _add_scalars(self, row: dict[str, float]) -> None:
        with self._writing_to_board() as board:
            for name, value in row.items():
                if name != "step":
                    board.add_scalar(name, value, self.progress.steps)

    @contextmanager
    def _writing_to_board(self) -> Iterator[SummaryWriter]:
        assert self._board, "the recorder is not open"
        try:
            yield self._board
        except OSError as error:  # which its own thread met earlier
            raise logs.unwritable(self._board_folder, error) from error

    def mean_return(self, window: int) -> float:
        return statistics.fmean(list(self.returns)[-window:])

    def steps_per_second(self) -> float:
        """Return this launch's rate from the end of its first update, or over all of it if nothing followed that."""
        settled = self._first_update and self._first_update[0] < self.progress.steps and self._first_update
        return self._rate_since(settled or self._launch)

    def summary(self, status: str) -> dict[str, Any]:
        return {
            "status": status,
            "steps": self.progress.steps,
            "updates": self.progress.updates,
            "episodes": self.episodes,
            "seconds": self.progress.seconds,
            "steps_per_second": self.steps_per_second(),
            "mean_return": self.mean_return(SUMMARY_WINDOW) if self.returns else None,
        }

    def _rate_since(self, mark: tuple[int, float]) -> float:
        return (self.progress.steps - mark[0]) / max(self.progress.seconds - mark[1], 1e-9)

    def state_dict(self) -> dict[str, Any]:
        unwritten = {"episodes": list(self._episode_file.waiting), "metrics": list(self._metric_file.waiting)}
        return {"returns": list(self.returns), "episodes": self.episodes, "unwritten": unwritten}

    def close(self) -> None:
        if self._board:
            with suppress(OSError):  # metrics.jsonl has the same figures
                self._board.close()
