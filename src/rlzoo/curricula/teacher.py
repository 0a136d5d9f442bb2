"""A player that designs levels, and is paid by how the students do on them."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from rlzoo.curricula.curriculum import Casting, Role, Turn
from rlzoo.curricula.generators import LevelGenerator
from rlzoo.curricula.outcome import Outcome
from rlzoo.curricula.regret import RegretName, regret
from rlzoo.environment import Envs, Step
from rlzoo.levels import Design, LevelFamily, Levels, Plan
from rlzoo.networks.moments import RunningMoments
from rlzoo.schema import Fixed, Positive, settings
from rlzoo.spaces import Arrays

TEACHER = "teacher"


@settings
class TeacherConfig(Role):
    """The teacher learns by PPO, unless `algo.name` says otherwise."""

    network: Fixed[dict[str, Any]] = field(default_factory=dict)  # laid on the design's own
    normalize_reward: bool = False  # divide by the running deviation, with no mean removed
    clip_reward: Positive | None = None  # after that


class Designing(Envs):
    """A design process as environments. They pay nothing, and hand over each level in its episode's `info`."""

    def __init__(self, design: Design, num_envs: int) -> None:
        self.design, self.num_envs = design, num_envs
        self.obs_spaces, self.action_space = design.obs_spaces, design.action_space

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self.rng = np.random.default_rng(seeds)
        return self._begin()

    def _begin(self) -> Arrays:
        self.drafts, self.t = self.design.start(self.num_envs), 0
        return self.design.observe(self.drafts, 0, self.rng)

    def step(self, actions: np.ndarray) -> Step:
        design, reward, never = self.design, np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        design.act(self.drafts, self.t, actions, self.rng)
        self.t += 1
        if self.t < design.steps:
            return Step(design.observe(self.drafts, self.t, self.rng), reward, never, never, never)
        info = {slot: {"level": level} for slot, level in enumerate(design.finish(self.drafts, self.rng))}
        return Step(self._begin(), reward, ~never, never, ~never, info=info)


class Teacher(LevelGenerator):
    """It is paid the regret of two students, or minus the best return of one."""

    def __init__(self, family: LevelFamily, config: TeacherConfig, regret: RegretName, casting: Casting) -> None:
        super().__init__(family)
        design, self.config, self.regret, self.moments = self.design, config, regret, RunningMoments()

        def make_envs(num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
            return Designing(design, num_envs)

        self.player, self.collector = casting.teacher(config, design.network | config.network, make_envs, design.steps)

    def propose(self, rng: Generator, count: int) -> Levels:
        self.collector.publish(self.player.policy)
        self.unroll = self.collector.collect(Plan(None))
        return np.stack([episode.info["level"] for episode in self.unroll.episodes])

    def review(self, outcomes: list[Outcome]) -> Iterator[Turn]:
        earned = torch.from_numpy(regret(self.regret, *outcomes) if len(outcomes) > 1 else -outcomes[0].best)
        pay, reward = earned, torch.zeros_like(self.unroll.reward)
        if self.config.normalize_reward:
            self.moments.update(pay)
            pay = pay / (self.moments.variance + 1e-8).sqrt()
        reward[-1] = pay.clamp(-limit, limit) if (limit := self.config.clip_reward) else pay
        unroll = replace(self.unroll, reward=reward, raw_reward=reward.clone(), episodes=[])
        yield Turn(TEACHER, self.player, unroll, metrics={"reward": float(earned.mean())})

    def state_dict(self) -> dict[str, Any]:
        return {"moments": self.moments.state_dict(), "collector": self.collector.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.moments.load_state_dict(state["moments"])
        self.collector.load_state_dict(state["collector"])

    def close(self) -> None:
        self.collector.close()
