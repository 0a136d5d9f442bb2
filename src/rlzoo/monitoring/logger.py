"""The run's logger: a row of episodes.csv for each episode, and a row of metrics.jsonl for each period.

To send metrics elsewhere too, add a function to `MetricsLogger.on_row`.
"""

import json
import statistics
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from rlzoo.monitoring.bonus_returns import BonusReturns
from rlzoo.monitoring.config import LogConfig
from rlzoo.monitoring.episode_info import RecentInfo, numbers_in
from rlzoo.monitoring.episode_table import EpisodeTable
from rlzoo.monitoring.tensorboard import TensorBoard
from rlzoo.player import AGENT
from rlzoo.progress import Progress
from rlzoo.runs import log_files
from rlzoo.runs.layout import Files, Folders
from rlzoo.unroll import Episode, UnrollStats

SUMMARY_WINDOW = 100  # episodes in summary.json's means
MANY_EPISODES = 1000  # so many are written without waiting for a row of metrics

Row = dict[str, float]


class MetricsLogger:
    """Averages what it is given until `write_row`. It only reads `progress`, and touches no file before `open`.

    Args:
        info_keys: the entries of an episode's last info that have a column in episodes.csv from the start.
            Any other number there gets one when it first comes.
        state: from `state_dict`, for a run that resumes.
        gauges: returns metrics that are read once for each row, and not averaged.
    """

    def __init__(
        self,
        run_dir: Path,
        config: LogConfig,
        progress: Progress,
        info_keys: Sequence[str] = (),
        state: dict[str, Any] | None = None,
        gauges: Callable[[], Row] = dict,
    ) -> None:
        self.run_dir = run_dir
        self.config = config
        self.progress = progress
        self.info_keys = info_keys
        self.gauges = gauges
        # Each is called with every unroll of the agent, and the step at which that began.
        self.on_unroll: list[Callable[[UnrollStats, int], None]] = []
        # Each is called with every row of metrics once that is written, and again with the last if a test extends it.
        self.on_row: list[Callable[[Row], None]] = []

        state = state or {"returns": [], "episodes": 0}
        capacity = max(config.window, SUMMARY_WINDOW)
        self.returns = deque[float](state["returns"], capacity)
        self.recent_info = RecentInfo(capacity, state.get("info", {}))
        self.episodes: int = state["episodes"]
        self.latest: dict[str, float] = {}  # the last value of every metric that `add` was given in this launch
        unwritten = state.get("unwritten", {})  # the rows that a full disk had refused
        self._episode_table = EpisodeTable(run_dir / Files.EPISODES, unwritten.get("episodes", ()))
        self._metric_file = log_files.LogFile(run_dir / Files.METRICS, unwritten.get("metrics", ()))
        self._tensorboard: TensorBoard | None = None

        self._pending: dict[str, list[float]] = defaultdict(list)  # each metric's values since the last row
        self._bonus_returns = BonusReturns()
        self._at_launch = replace(progress)
        self._at_last_row = replace(progress)
        self._at_first_update: Progress | None = None

    def open(self) -> None:
        """Cut the logs back to the present step, so that a resumed run is one curve."""
        step = self.progress.steps
        metrics = log_files.metrics_until(self._metric_file.path, step)
        self._episode_table.open(step, [*self.info_keys, *self.recent_info.columns])

        # An earlier launch from the same checkpoint may already have written the rows that it holds.
        self._metric_file.waiting = [line for line in self._metric_file.waiting if line not in metrics]
        self._metric_file.rewrite(metrics)
        self.flush()
        self._tensorboard = TensorBoard(self.run_dir / Folders.TENSORBOARD, step)

    @property
    def tensorboard(self) -> TensorBoard:
        assert self._tensorboard, "the logger is not open"
        return self._tensorboard

    def add(self, metrics: dict[str, float], player: str = AGENT) -> None:
        """Note values whose means go in the next row."""
        if player != AGENT:
            metrics = {f"{player}/{name}": value for name, value in metrics.items()}
        self.latest.update(metrics)
        for name, value in metrics.items():
            self._pending[name].append(value)

    def add_turn(self, player: str, unrolls: Sequence[UnrollStats], metrics: dict[str, float]) -> None:
        """Note what a player did in a turn. The run's counters already include it."""
        progress = self.progress
        start = progress.steps - sum(unroll.counted for unroll in unrolls)
        self.add(metrics, player)
        for stats in unrolls:
            self.add({f"value/{stream}": mean for stream, mean in stats.values.items()}, player)
            if player == AGENT:
                self._add_episodes(stats, start)
                start += stats.counted
        if not self._at_first_update and progress.updates > self._at_launch.updates:
            self._at_first_update = replace(progress)

    def _add_episodes(self, stats: UnrollStats, start: int) -> None:
        pending = self._pending
        for episode in stats.episodes:
            self._add_episode(episode, start + stats.steps_until(episode))
            pending["episode_length"].append(episode.length)
            pending["return_per_step"].append(episode.score / episode.length)
        for episode, bonus in self._bonus_returns.add(stats):
            pending["intrinsic_return"].append(bonus)
            pending["intrinsic_return_per_step"].append(bonus / episode.length)
        self.episodes += len(stats.episodes)
        for listener in self.on_unroll:
            listener(stats, start)

    def _add_episode(self, episode: Episode, step: int) -> None:
        numbers = numbers_in(episode.info)
        asked_for = {key: episode.info.get(key) for key in self.info_keys}  # which a batched `Envs` may give as text
        self._episode_table.add(step, episode.score, episode.length, numbers | asked_for)
        self.returns.append(episode.score)
        self.recent_info.add(numbers)

    def write_row(self) -> None:
        """Write what has happened since the last row, if any step has."""
        if self.progress.steps == self._at_last_row.steps:
            return
        info_means = self.recent_info.metrics(self.config.window)
        row = self._counters() | self._without_omitted(info_means | self._take_means() | self.gauges())
        self._at_last_row = replace(self.progress)
        self._metric_file.write(json.dumps(row) + "\n")
        self.flush()
        self.tensorboard.add_scalars(row, self.progress.steps)
        for listener in self.on_row:
            listener(row)

    def extend_row(self) -> None:
        """Put what has been noted since the present step's row was written into that row."""
        added = self._without_omitted(self._take_means())
        if not added:
            return
        earlier_lines, row = self._read_rows()
        row = (row or self._counters()) | added
        self._metric_file.rewrite([*earlier_lines, json.dumps(row) + "\n"])
        self.tensorboard.add_scalars(added, self.progress.steps)
        for listener in self.on_row:
            listener(row)

    def lacks(self, metric: str) -> bool:
        """Return whether the present step's row should have this metric, and does not."""
        _, row = self._read_rows()
        return not self._is_omitted(metric) and metric not in row

    def _read_rows(self) -> tuple[list[str], Row]:
        """Return the lines from before the present step, and that step's row, which is empty if it has none."""
        lines = log_files.metrics_until(self._metric_file.path, self.progress.steps)
        last_row = log_files.metrics_in(lines[-1]) if lines else {}
        if last_row.get("step") == self.progress.steps:
            return lines[:-1], last_row
        return lines, {}

    def flush(self) -> None:
        self._episode_table.flush()
        self._metric_file.flush()

    def flush_if_many(self) -> None:
        if len(self._episode_table.waiting) >= MANY_EPISODES:
            self.flush()

    def present(self) -> Row:
        """Return the latest value of every metric, without waiting for a row."""
        return self.latest | self.recent_info.metrics(self.config.window) | self._counters()

    def _counters(self) -> Row:
        row = {
            "step": self.progress.steps,
            "seconds": self.progress.seconds,
            "updates": self.progress.updates,
            "steps_per_second": self._rate_since(self._at_last_row),
            "episodes": self.episodes,
        }
        if self.returns:
            row["mean_return"] = self.mean_return(self.config.window)
        return row

    def _take_means(self) -> Row:
        means = {name: statistics.fmean(values) for name, values in self._pending.items()}
        self._pending.clear()
        return means

    def _without_omitted(self, metrics: Row) -> Row:
        return {name: value for name, value in metrics.items() if not self._is_omitted(name)}

    def _is_omitted(self, metric: str) -> bool:
        return any(fnmatchcase(metric, pattern) for pattern in self.config.omit)

    def mean_return(self, window: int) -> float:
        return statistics.fmean(list(self.returns)[-window:])

    def steps_per_second(self) -> float:
        """Return this launch's rate from the end of its first update, or over all of it if nothing followed that."""
        if self._at_first_update and self._at_first_update.steps < self.progress.steps:
            return self._rate_since(self._at_first_update)
        return self._rate_since(self._at_launch)

    def _rate_since(self, earlier: Progress) -> float:
        return (self.progress.steps - earlier.steps) / max(self.progress.seconds - earlier.seconds, 1e-9)

    def summary(self, status: str, reason: str) -> dict[str, Any]:
        """Return the contents of summary.json."""
        return {
            "status": status,
            "steps": self.progress.steps,
            "updates": self.progress.updates,
            "episodes": self.episodes,
            "seconds": self.progress.seconds,
            "steps_per_second": self.steps_per_second(),
            "mean_return": self.mean_return(SUMMARY_WINDOW) if self.returns else None,
            **self.recent_info.metrics(SUMMARY_WINDOW),
            "reason": reason,
        }

    def state_dict(self) -> dict[str, Any]:
        unwritten = {"episodes": list(self._episode_table.waiting), "metrics": list(self._metric_file.waiting)}
        return {
            "returns": list(self.returns),
            "info": self.recent_info.state_dict(),
            "episodes": self.episodes,
            "unwritten": unwritten,
        }

    def close(self) -> None:
        if self._tensorboard:
            self._tensorboard.close()
