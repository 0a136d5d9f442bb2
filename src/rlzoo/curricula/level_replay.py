"""A level buffer, kept up to date from a student's unrolls."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rlzoo.curricula.buffer import BufferConfig, LevelBuffer
from rlzoo.curricula.scores import ScoreConfig, Scorer
from rlzoo.errors import ConfigError
from rlzoo.levels import LevelFamily
from rlzoo.player import Player
from rlzoo.runtime.machine import free_memory
from rlzoo.unroll import Unroll


class Candidate(NamedTuple):
    """What a new level would enter the buffer with, besides its score."""

    drawn_at: int
    depth: int = 0


class LevelReplay:
    """Joins a `LevelBuffer` to the `Scorer` and the student that keep its scores."""

    def __init__(self, buffer: BufferConfig, score: ScoreConfig, family: LevelFamily, student: Player) -> None:
        self.family = family
        self.student = student
        self.scorer = Scorer(score, student.algorithm.config.gamma)
        self.reward_scale: float | None = None  # what the returns in the buffer's notes are divided by

        example = family.sample(np.random.default_rng(0), 1)[0]
        notes = self.scorer.blank_notes
        needed = buffer.capacity * (3 * example.nbytes + 2 * notes.nbytes + 200)  # with its keys and a saved copy
        if needed > (free := free_memory()):
            raise ConfigError(
                f"{buffer.capacity:,} levels need {needed / 1e6:,.0f} MB, but {free / 1e6:,.0f} MB of memory is free."
            )
        self.buffer = LevelBuffer(buffer, example, len(notes))

    def steps(self, batch: Unroll) -> np.ndarray:
        """Return [B, T, ...] rows for the scorer, from an unroll as the learner sees it."""
        self._follow_reward_scale()
        reward = batch.reward.cpu().numpy()
        # A policy without values is given only scores that never read them.
        value = batch.value[..., 0].cpu().numpy() if batch.value.shape[-1] else np.zeros_like(reward)
        log_probs = batch.behaviour[:, :, 0].cpu().numpy()
        rows = self.scorer.steps(reward=reward, value=value, log_probs=log_probs, error=lambda: self._errors(batch))
        return rows.swapaxes(0, 1)

    def _errors(self, batch: Unroll) -> np.ndarray:
        algorithm = self.student.algorithm
        if self.scorer.config.score == "alt_advantage_abs":
            algorithm = copy.copy(algorithm)
            algorithm.config = replace(algorithm.config, gamma=self.scorer.config.alt_gamma)
        return algorithm.value_errors(batch).cpu().numpy()

    def _follow_reward_scale(self) -> None:
        """Keep remembered returns in the units of the rewards and values that they are compared with.

        A normaliser magnifies a run's first rewards. As best returns, they would favour the oldest levels for good.
        """
        scale = self.student.transforms.reward_scale
        if self.reward_scale is not None:
            self.scorer.rescale(self.buffer.notes[: self.buffer.size], self.reward_scale / scale)
        self.reward_scale = scale

    def credit(self, level: np.ndarray, result: np.ndarray | float, candidate: Candidate | None) -> None:
        """Credit an episode's steps, or a ready score, to a level. One that is not held must be a candidate."""
        buffer = self.buffer
        index = buffer.find(level)
        if index is not None:
            buffer.update(index, self._score(result, buffer.notes[index], buffer.drawn_at[index]))
        elif candidate is not None:
            notes = self.scorer.blank_notes.copy()
            score = self._score(result, notes, candidate.drawn_at)
            buffer.admit(level, score, candidate.drawn_at, candidate.depth, notes)

    def _score(self, result: np.ndarray | float, notes: np.ndarray, time: int) -> float:
        return self.scorer(result, notes, time) if isinstance(result, np.ndarray) else result

    def metrics(self) -> dict[str, float]:
        """Return the buffer's size and best score, and its levels' mean metrics under the replay distribution."""
        buffer = self.buffer
        if not buffer.size:
            return {"size": 0}
        held = buffer.arrays()
        probabilities = buffer.probabilities()
        by_level = self.family.metrics(held["levels"]) | {"edit_depth": held["depths"]}
        metrics = {"size": buffer.size, "max_score": float(held["scores"].max())}
        return metrics | {name: float((probabilities * values).sum()) for name, values in by_level.items()}

    def tables(self) -> dict[str, np.ndarray]:
        buffer = self.buffer
        held = self.buffer.arrays()
        probabilities = buffer.probabilities() if buffer.size else np.empty(0)
        return {name: held[name] for name in ("levels", "scores", "depths")} | {"probabilities": probabilities}

    def state_dict(self) -> dict[str, Any]:
        return self.buffer.state_dict() | {"reward_scale": self.reward_scale}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.buffer.load_state_dict(state)
        self.reward_scale = state.get("reward_scale")  # checkpoints of format 2 may lack it
