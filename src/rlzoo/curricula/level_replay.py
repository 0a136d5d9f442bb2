"""A level buffer, kept up to date from a student's unrolls."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from rlzoo.curricula.buffer import BufferConfig, LevelBuffer
from rlzoo.curricula.scores import FROM_POLICY, ScoreConfig, Scorer
from rlzoo.errors import ConfigError
from rlzoo.levels import LevelFamily
from rlzoo.player import Player
from rlzoo.runtime.machine import free_memory
from rlzoo.unroll import Unroll


class LevelReplay:
    def __init__(self, buffer: BufferConfig, score: ScoreConfig, family: LevelFamily, student: Player) -> None:
        self.family = family
        self.student = student
        self.scorer = Scorer(score, student.algorithm.config.gamma)
        self.reward_scale: float | None = None  # what the returns in the buffer's notes are divided by
        actions = student.policy.action_space
        if score.score in FROM_POLICY and not (isinstance(actions, Discrete) and actions.n > 1):
            raise ConfigError(f"The score {score.score} needs a choice among Discrete actions, not {actions}.")
        example, notes = family.sample(np.random.default_rng(0), 1)[0], self.scorer.blank_notes
        if (need := buffer.capacity * (3 * example.nbytes + 2 * notes.nbytes + 200)) > (free := free_memory()):
            raise ConfigError(
                f"{buffer.capacity:,} levels need {need / 1e6:,.0f} MB, but {free / 1e6:,.0f} MB of memory is free."
            )
        self.buffer = LevelBuffer(buffer, example, len(notes))

    def steps(self, batch: Unroll) -> np.ndarray:
        """Return [B, T, ...] rows for the scorer, from an unroll as the learner sees it."""
        self._follow_reward_scale()
        algorithm, config = self.student.algorithm, self.scorer.config
        if config.score == "alt_advantage_abs":
            algorithm = copy.copy(algorithm)
            algorithm.config = replace(algorithm.config, gamma=config.alt_gamma)
        reward, value, behaviour = (x.cpu().numpy() for x in (batch.reward, batch.value[..., 0], batch.behaviour))

        def error() -> np.ndarray:
            return algorithm.value_errors(batch).cpu().numpy()

        return self.scorer.steps(reward=reward, value=value, log_probs=behaviour[:, :, 0], error=error).swapaxes(0, 1)

    def _follow_reward_scale(self) -> None:
        """Keep remembered returns in the units of the rewards and values that they are compared with.

        A normaliser magnifies a run's first rewards. As best returns, they would favour the oldest levels for good.
        """
        scale = self.student.transforms.reward_scale
        if self.reward_scale is not None:
            self.scorer.rescale(self.buffer.notes[: self.buffer.size], self.reward_scale / scale)
        self.reward_scale = scale

    def judge(self, level: np.ndarray, verdict: np.ndarray | float, drawn_at: int | None, depth: int = 0) -> None:
        """Credit an episode's steps, or a score, to a level. One that is not held is a candidate if it has a time."""
        buffer, place = self.buffer, self.buffer.find(level)
        if place is None and drawn_at is None:
            return
        notes = self.scorer.blank_notes.copy() if place is None else buffer.notes[place]
        time = drawn_at if place is None else buffer.drawn_at[place]
        assert time is not None
        score = self.scorer(verdict, notes, time) if isinstance(verdict, np.ndarray) else verdict
        if place is None:
            buffer.admit(level, score, time, depth, notes)
        else:
            buffer.update(place, score)

    def metrics(self) -> dict[str, float]:
        buffer = self.buffer
        if not buffer.size:
            return {"size": 0}
        held, shares = buffer.arrays(), buffer.probabilities()
        expected = self.family.metrics(held["levels"]) | {"edit_depth": held["depths"]}
        figures = {"size": buffer.size, "max_score": float(held["scores"].max())}
        return figures | {name: float((shares * values).sum()) for name, values in expected.items()}

    def tables(self) -> dict[str, np.ndarray]:
        buffer, held = self.buffer, self.buffer.arrays()
        shares = buffer.probabilities() if buffer.size else np.empty(0)
        return {name: held[name] for name in ("levels", "scores", "depths")} | {"probabilities": shares}

    def state_dict(self) -> dict[str, Any]:
        return self.buffer.state_dict() | {"reward_scale": self.reward_scale}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.buffer.load_state_dict(state)
        self.reward_scale = state.get("reward_scale")  # checkpoints of format 2 may lack it
