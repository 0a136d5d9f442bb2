"""Putting episodes together from unrolls, and choosing those to record."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np

from rlzoo.backends.actor import Job
from rlzoo.monitoring.records.backlog import Backlog, Piece, last_steps
from rlzoo.monitoring.records.config import RecordsConfig
from rlzoo.monitoring.records.shelf import Shelf
from rlzoo.monitoring.records.views import shown_part
from rlzoo.runs.layout import Folders
from rlzoo.unroll import Episode, UnrollStats


class Records:
    """An episode is the last `length` steps of its slot, so a restart needs no notice, whatever caused it."""

    def __init__(self, run_dir: Path, config: RecordsConfig, job: Job, step: int) -> None:
        self.config, self.seed, self.spaces = config, job.seed, job.policy.obs_spaces
        self.shelf = Shelf(run_dir / Folders.RECORDS, config, job.policy, step)
        self.best = max(self.shelf.scores(), default=-math.inf)
        self.env_indices = range(1 if config.render else job.num_envs)
        room = config.max_megabytes * 1e6 / len(self.env_indices)
        self.backlogs: dict[int, Backlog] = defaultdict(lambda: Backlog(config.max_steps, room))

    def add(self, tally: UnrollStats, start: int) -> None:
        """Take an unroll that began at the run's step `start`."""
        finished = []
        for column, trace in enumerate(tally.traces):
            if trace.env_index in self.env_indices:
                backlog = self.backlogs[trace.env_index]
                backlog.add(self._piece(tally, column), trace.clock)
                if trace.episodes:
                    pieces = list(backlog.pieces)
                    finished += [(start + tally.steps_until(episode), episode, pieces) for episode in trace.episodes]
                    backlog.keep_newest(1)
        for step, episode, pieces in sorted(finished, key=lambda item: item[0]):
            if self._chooses(episode, step):
                self.shelf.add(episode, step, last_steps(pieces, episode.t, min(episode.length, self.config.max_steps)))
                self.best = max(self.best, episode.score)

    def _piece(self, tally: UnrollStats, column: int) -> Piece:
        trace, steps = tally.traces[column], {name: rows[:, column] for name, rows in tally.steps.items()}
        for name, space in self.spaces.items():
            rows = steps.pop(f"obs/{name}")
            if self.config.gif or self.config.images:
                steps[f"obs/{name}"] = shown_part(rows, space)
        return Piece.of(steps | {"info": trace.infos, "picture": trace.pictures})

    def _chooses(self, episode: Episode, step: int) -> bool:
        if self.config.episodes == "random":  # by a generator of its own, which needs no saving
            return np.random.default_rng([self.seed, step, episode.env_index]).random() < self.config.probability
        return self.config.episodes == "all" or episode.score > self.best
