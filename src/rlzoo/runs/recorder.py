"""Counting a run's steps, and writing its episodes and metrics."""

import csv
import json
import statistics
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from rlzoo.player import AGENT
from rlzoo.progress import Progress
from rlzoo.runs.bonus_returns import BonusReturns
from rlzoo.runs.cells import inert
from rlzoo.runs.config import LogConfig
from rlzoo.runs.layout import Files, Folders
from rlzoo.unroll import Tally

SUMMARY_WINDOW = 100  # episodes in summary.json's mean_return


class Recorder:
    """Keeps `progress` up to date. Given a checkpoint's `state`, it cuts its files back to that moment."""

    def __init__(
        self,
        run_dir: Path,
        config: LogConfig,
        progress: Progress,
        info_keys: Sequence[str] = (),
        state: dict[str, Any] | None = None,
        gauges: Callable[[], dict[str, float]] = dict,  # read for each row
    ) -> None:
        state = state or {"returns": [], "episodes": 0, "sizes": [0, 0]}
        self.config, self.progress, self.info_keys = config, progress, info_keys
        self.gauges, self._updates_at_launch = gauges, progress.updates
        self.returns = deque[float](state["returns"], max(config.window, SUMMARY_WINDOW))
        self.episodes: int = state["episodes"]
        self._episode_file = _open_at(run_dir / Files.EPISODES, state["sizes"][0])
        self._metric_file = _open_at(run_dir / Files.METRICS, state["sizes"][1])
        self._table = csv.writer(self._episode_file, lineterminator="\n")
        if not self._episode_file.tell():
            self._table.writerow(["step", "return", "length", *(f"info.{key}" for key in info_keys)])
        self._board = SummaryWriter(str(run_dir / Folders.TENSORBOARD), purge_step=progress.steps + 1, flush_secs=10)
        self._pending: dict[str, list[float]] = defaultdict(list)
        self.readers: list[Callable[[Tally, int], None]] = []  # of the agent's unrolls, and the step that each began at
        self._bonus_returns = BonusReturns()
        self._zero: float | None = None  # the clock's reading when `progress.seconds` was 0
        self._last_row = self._launch = (progress.steps, progress.seconds)
        self._first_update: tuple[int, float] | None = None

    def add_turn(self, player: str, tallies: Sequence[Tally], metrics: dict[str, float]) -> None:
        progress = self.progress
        progress.seconds = time.perf_counter() - (self._zero or 0)
        self.add(metrics, player)
        for tally in tallies:
            self.add({f"value/{stream}": mean for stream, mean in tally.values.items()}, player)
            if player == AGENT:
                self._count(tally)
        if progress.updates > self._updates_at_launch and not self._first_update:
            self._first_update = (progress.steps, progress.seconds)

    def _count(self, tally: Tally) -> None:
        start, pending = self.progress.steps, self._pending
        for episode in tally.episodes:
            info = (inert(episode.info.get(key)) for key in self.info_keys)
            self._table.writerow([start + tally.steps_until(episode), episode.score, episode.length, *info])
            self.returns.append(episode.score)
            pending["episode_length"].append(episode.length)
            pending["return_per_step"].append(episode.score / episode.length)
        for episode, bonus in self._bonus_returns.of(tally):
            pending["intrinsic_return"].append(bonus)
            pending["intrinsic_return_per_step"].append(bonus / episode.length)
        self.episodes += len(tally.episodes)
        self.progress.steps += tally.length * tally.width
        for read in self.readers:
            read(tally, start)

    def start_clock(self) -> None:
        self._zero = time.perf_counter() - self.progress.seconds

    def add(self, metrics: dict[str, float], player: str = AGENT) -> None:
        """Note values whose means go in the next row."""
        for name, value in metrics.items():
            self._pending[name if player == AGENT else f"{player}/{name}"].append(value)

    def add_histograms(self, arrays: dict[str, np.ndarray]) -> None:
        for name, array in arrays.items():
            self._board.add_histogram(name, array, self.progress.steps, bins=64)

    def add_picture(self, name: str, picture: np.ndarray) -> None:
        self._board.add_image(name, picture.copy(), self.progress.steps, dataformats="HWC")

    def write_row(self) -> dict[str, float] | None:
        """Write and return what has happened since the last row, if any step has."""
        progress = self.progress
        if progress.steps == self._last_row[0]:
            return None
        row = {"step": progress.steps, "seconds": progress.seconds, "updates": progress.updates}
        row |= {"steps_per_second": self._rate_since(self._last_row), "episodes": self.episodes}
        if self.returns:
            row["mean_return"] = self.mean_return(self.config.window)
        metrics = {name: statistics.fmean(values) for name, values in self._pending.items()} | self.gauges()
        row |= {name: x for name, x in metrics.items() if not any(fnmatchcase(name, p) for p in self.config.omit)}
        self._pending.clear()
        self._last_row = (progress.steps, progress.seconds)
        print(json.dumps(row), file=self._metric_file, flush=True)
        self._episode_file.flush()
        for name, value in row.items():
            if name != "step":
                self._board.add_scalar(name, value, progress.steps)
        return row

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
        sizes = [file.tell() for file in (self._episode_file, self._metric_file)]  # which also flushes them
        return {"returns": list(self.returns), "episodes": self.episodes, "sizes": sizes}

    def close(self) -> None:
        self._episode_file.close()
        self._metric_file.close()
        self._board.close()


def _open_at(path: Path, size: int) -> IO[str]:
    file = path.open("a", encoding="utf-8")
    file.seek(file.truncate(min(size, file.tell())))
    return file
