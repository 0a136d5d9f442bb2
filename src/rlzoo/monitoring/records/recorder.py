"""Putting episodes together from unrolls, and choosing those to record."""

import math
from collections import defaultdict
from pathlib import Path

import numpy as np

from rlzoo.backends.actor import Job
from rlzoo.monitoring.records.backlog import Backlog, Chunk, last_steps
from rlzoo.monitoring.records.config import RecordsConfig
from rlzoo.monitoring.records.store import RecordStore
from rlzoo.monitoring.records.views import shown_part
from rlzoo.runs.layout import Folders
from rlzoo.unroll import Episode, UnrollStats


class EpisodeRecorder:
    """An episode is the last `length` steps of its environment, so a restart needs no notice, whatever caused it."""

    def __init__(self, run_dir: Path, config: RecordsConfig, job: Job, step: int) -> None:
        self.config = config
        self.seed = job.seed
        self.spaces = job.policy.obs_spaces
        self.store = RecordStore(run_dir / Folders.RECORDS, config, job.policy, step)
        self.best_score = max(self.store.scores(), default=-math.inf)
        self.env_indices = range(1 if config.render else job.num_envs)
        bytes_each = config.max_megabytes * 1e6 / len(self.env_indices)
        self.backlogs: dict[int, Backlog] = defaultdict(lambda: Backlog(config.max_steps, bytes_each))

    def add(self, stats: UnrollStats, start: int) -> None:
        """Take an unroll that began at the run's step `start`."""
        finished = []
        for trajectory, trace in enumerate(stats.traces):
            if trace.env_index not in self.env_indices:
                continue
            backlog = self.backlogs[trace.env_index]
            backlog.add(self._chunk_of(stats, trajectory), trace.clock)
            if trace.episodes:
                chunks = list(backlog.chunks)
                finished += [(start + stats.steps_until(episode), episode, chunks) for episode in trace.episodes]
                backlog.keep_newest(1)

        for step, episode, chunks in sorted(finished, key=lambda item: item[0]):
            if self._is_wanted(episode, step):
                length = min(episode.length, self.config.max_steps)
                self.store.add(episode, step, last_steps(chunks, episode.t, length))
                self.best_score = max(self.best_score, episode.score)

    def _chunk_of(self, stats: UnrollStats, trajectory: int) -> Chunk:
        steps = {name: rows[:, trajectory] for name, rows in stats.steps.items()}
        for name, space in self.spaces.items():
            rows = steps.pop(f"obs/{name}")
            if self.config.gif or self.config.images:
                steps[f"obs/{name}"] = shown_part(rows, space)
        trace = stats.traces[trajectory]
        return Chunk.compress(steps | {"info": trace.infos, "picture": trace.pictures})

    def _is_wanted(self, episode: Episode, step: int) -> bool:
        if self.config.episodes == "random":  # by a generator of its own, which needs no saving
            return np.random.default_rng([self.seed, step, episode.env_index]).random() < self.config.probability
        return self.config.episodes == "all" or episode.score > self.best_score
