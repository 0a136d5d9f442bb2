"""Environments with levels: what a curriculum needs to know of them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import Space, spaces
from numpy.random import Generator

from rlzoo.environment import EnvSource
from rlzoo.errors import ConfigError
from rlzoo.spaces import Arrays, Spaces, shape_of

Levels = np.ndarray  # [N, ...] of one shape and type. A row is all that fixes one level, and equal rows are one level.


class Plan(NamedTuple):
    """The levels that B environments play in one unroll."""

    levels: Levels | None  # [B, K, ...] for each environment's coming episodes; after the last comes the first again
    restart: bool = True  # abandon the episodes in progress


class Design(ABC):
    """A process that builds a level in a fixed number of steps, for a teacher to play. It works on batches."""

    steps: int
    obs_spaces: Spaces
    action_space: Space
    network: ClassVar[dict[str, Any]] = {"towers": [64, 64], "activation": "tanh"}  # the teacher's default settings

    @abstractmethod
    def start(self, count: int) -> Any:
        """Return `count` blank drafts, in any form."""

    @abstractmethod
    def observe(self, drafts: Any, t: int, rng: Generator) -> Arrays:
        """Return what the teacher sees of the drafts before step `t`."""

    @abstractmethod
    def act(self, drafts: Any, t: int, actions: np.ndarray, rng: Generator) -> None:
        """Change the drafts by the actions of step `t`."""

    @abstractmethod
    def finish(self, drafts: Any, rng: Generator) -> Levels:
        """Return the levels that the completed drafts describe."""

    def even_actions(self, unit: np.ndarray) -> np.ndarray:
        """Map [N, *action shape] numbers from 0 to 1 evenly onto the actions."""
        space = self.action_space
        if isinstance(space, spaces.Discrete):
            return space.start + np.minimum(unit * space.n, space.n - 1).astype(np.int64)
        assert isinstance(space, spaces.Box), f"a design with {space} actions needs its own even_actions"
        return space.low + unit * (space.high - space.low)

    @property
    def task_size(self) -> int:
        """How many numbers it takes to give all the actions of one design."""
        return self.steps * math.prod(shape_of(self.action_space))

    def build(self, tasks: np.ndarray, rng: Generator) -> Levels:
        """Return a level for each of [N, task_size] tasks, which give its actions as numbers from 0 to 1."""
        drafts = self.start(len(tasks))
        units = tasks.reshape(len(tasks), self.steps, *shape_of(self.action_space))
        for t in range(self.steps):
            self.act(drafts, t, self.even_actions(units[:, t]), rng)
        return self.finish(drafts, rng)


class ParameterDesign(Design):
    """The design of levels that are vectors of parameters: a step for each, squashed into its range."""

    NOISE = 10  # how many random numbers the teacher sees, so that its levels can vary

    def __init__(self, low: Sequence[float], high: Sequence[float], first: Sequence[float] | None = None) -> None:
        self.low = np.array(low, float)
        self.high = np.array(high, float)
        self.steps = len(low)
        self.first = self.low if first is None else np.array(first, float)
        self.obs_spaces = {"draft": spaces.Box(-np.inf, np.inf, (self.steps + self.NOISE + 1,))}
        self.action_space = spaces.Box(-np.inf, np.inf, ())  # squashed here, so the density is of the Gaussian sample

    def start(self, count: int) -> np.ndarray:
        return np.tile(self.first, (count, 1))

    def observe(self, drafts: np.ndarray, t: int, rng: Generator) -> Arrays:
        parts = [drafts, rng.random((len(drafts), self.NOISE)), np.full((len(drafts), 1), t)]
        return {"draft": np.concatenate(parts, 1, dtype=np.float32)}

    def act(self, drafts: np.ndarray, t: int, actions: np.ndarray, rng: Generator) -> None:
        drafts[:, t] = self.low[t] + (np.tanh(actions) + 1) / 2 * (self.high[t] - self.low[t])

    def finish(self, drafts: np.ndarray, rng: Generator) -> Levels:
        return drafts

    def even_actions(self, unit: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.arctanh(2 * unit - 1)


def expanded(names: Sequence[str], sets: Mapping[str, Sequence[str]]) -> list[str]:
    """Return names of levels, with that of each set replaced by its members'."""
    return [member for name in names for member in sets.get(name, [name])]


class LevelFamily(EnvSource):
    """A source of environments that can `follow` a plan. Only `sample` is needed; the rest allow more curricula."""

    kind: str | None = None  # names files in conf/kind and conf/tuned, ahead of the kind that the spaces give
    max_episode_steps: int | None = None
    solved_above: float | None = None  # an episode with a higher return has solved its level
    return_range: tuple[float, float] | None = None  # ALP-GMM clips returns to it
    design: Design | None = None

    @abstractmethod
    def sample(self, rng: Generator, count: int) -> Levels:
        """Return random levels."""

    def simple(self, rng: Generator, count: int) -> Levels:
        """Return random levels that are easy, for edits to start from."""
        return self.sample(rng, count)

    def numbered(self, numbers: range) -> Levels:
        """Return the levels with these numbers, which are the same in every run."""
        return np.concatenate([self.sample(np.random.default_rng(number), 1) for number in numbers])

    def edit(self, levels: Levels, edits: int, rng: Generator) -> Levels:
        """Return copies of the levels, each with so many random changes."""
        raise NotImplementedError(f"{type(self).__name__} cannot edit its levels")

    def solvable(self, levels: Levels) -> np.ndarray:
        """Return [N] bool: which of the levels can be solved at all."""
        return np.ones(len(levels), bool)

    def metrics(self, levels: Levels) -> Arrays:
        """Return metrics to log, each [N]."""
        return {}

    def picture(self, level: np.ndarray) -> np.ndarray | None:
        """Return a level as RGB, [H, W, 3]."""
        return None

    def tests(self, names: Sequence[str] | None) -> dict[str, dict[str, Any]]:
        """Return the `env` settings of the named zero-shot tests, or of the usual ones for None."""
        if names:
            raise ConfigError(f"This environment has no test levels, so it cannot play {', '.join(names)}.")
        return {}

    def offers(self, method: str) -> bool:
        """Return whether this family implements an optional method, such as `edit`."""
        return getattr(type(self), method) is not getattr(LevelFamily, method)
