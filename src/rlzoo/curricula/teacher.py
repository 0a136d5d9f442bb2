"""A player that designs levels, and is rewarded by how the students do on them."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from rlzoo.curricula.curriculum import PlayerFactory, Role, Turn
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

    # Overrides of the network settings that the level family gives its teacher.
    network: Fixed[dict[str, Any]] = field(default_factory=dict)
    normalize_reward: bool = False  # divide the teacher's reward by its running standard deviation
    clip_reward: Positive | None = None  # the bound on the teacher's reward, after any normalising; null for none


class Designing(Envs):
    """A design process as environments. They give no reward, and hand over each level in its episode's `info`."""

    def __init__(self, design: Design, num_envs: int) -> None:
        self.design = design
        self.num_envs = num_envs
        self.obs_spaces = design.obs_spaces
        self.action_space = design.action_space

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self.rng = np.random.default_rng(seeds)
        return self._begin()

    def _begin(self) -> Arrays:
        self.drafts = self.design.start(self.num_envs)
        self.t = 0
        return self.design.observe(self.drafts, 0, self.rng)

    def step(self, actions: np.ndarray) -> Step:
        self.design.act(self.drafts, self.t, actions, self.rng)
        self.t += 1
        is_last = self.t >= self.design.steps
        info = None
        if is_last:
            levels = self.design.finish(self.drafts, self.rng)
            info = {index: {"level": level} for index, level in enumerate(levels)}
            obs = self._begin()
        else:
            obs = self.design.observe(self.drafts, self.t, self.rng)
        ended = np.full(self.num_envs, is_last)
        never = np.zeros(self.num_envs, bool)
        return Step(obs, np.zeros(self.num_envs), terminated=ended, truncated=never, finished=ended, info=info)


class Teacher(LevelGenerator):
    """Its reward is the regret of two students, or minus the best return of one."""

    def __init__(self, family: LevelFamily, config: TeacherConfig, regret: RegretName, factory: PlayerFactory) -> None:
        super().__init__(family)
        self.config = config
        self.regret = regret
        self.moments = RunningMoments()  # of its rewards
        design = self.design

        def make_envs(num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
            return Designing(design, num_envs)

        self.player, self.collector = factory.teacher(config, design.network | config.network, make_envs, design.steps)

    def propose(self, rng: Generator, count: int) -> Levels:
        self.collector.publish(self.player.policy)
        self.unroll = self.collector.collect(Plan(None))
        return np.stack([episode.info["level"] for episode in self.unroll.episodes])

    def review(self, outcomes: list[Outcome]) -> Iterator[Turn]:
        has_antagonist = len(outcomes) > 1
        earned = torch.from_numpy(regret(self.regret, *outcomes) if has_antagonist else -outcomes[0].best)
        reward = torch.zeros_like(self.unroll.reward)
        reward[-1] = self._scaled(earned)
        unroll = replace(self.unroll, reward=reward, raw_reward=reward.clone(), episodes=[])
        yield Turn(TEACHER, self.player, unroll, metrics={"reward": float(earned.mean())})

    def _scaled(self, reward: torch.Tensor) -> torch.Tensor:
        if self.config.normalize_reward:
            self.moments.update(reward)
            reward = reward / (self.moments.variance + 1e-8).sqrt()
        limit = self.config.clip_reward
        return reward.clamp(-limit, limit) if limit else reward

    def state_dict(self) -> dict[str, Any]:
        return {"moments": self.moments.state_dict(), "collector": self.collector.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.moments.load_state_dict(state["moments"])
        self.collector.load_state_dict(state["collector"])

    def close(self) -> None:
        self.collector.close()
