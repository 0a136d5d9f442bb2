"""Walker terrains as a level family. A level is the eight parameters, then the seed of the ground and first push."""

from collections.abc import Sequence
from typing import Annotated, Any

import gymnasium
import numpy as np
from numpy.random import Generator
from pydantic import Field

from rlzoo.envs.box2d import require_box2d
from rlzoo.envs.gym_family import GymFamily
from rlzoo.envs.walker import terrain
from rlzoo.envs.walker.named import SETS, TERRAINS, Named
from rlzoo.errors import unknown
from rlzoo.levels import Levels, ParameterDesign, expanded
from rlzoo.registry import register
from rlzoo.schema import Count, Fixed, settings
from rlzoo.spaces import Arrays

Size = Annotated[float, Field(ge=0, le=20)]
Stairs = Annotated[int, Field(ge=1, le=20)]
_RANGES = ("roughness", "pit_gap", "pit_gap", "stump_height", "stump_height", *["stair_height"] * 2, "stair_count")
_EASY = np.array([(0, 0, 0.8, 0, 0.4, 0, 0.4, 1), (0.6, 0, 0.8, 0, 0.4, 0, 0.4, 1)])  # from, to
_EDIT_STEPS = np.array([(0, 0.4, 0.4, 0.2, 0.2, 0.2, 0.2, 1), (0.6, 0.4, 0.4, 0.2, 0.2, 0.2, 0.2, 1)])
_IS_UPPER = np.array([0, 0, 1, 0, 1, 0, 1, 1], bool)  # those that a teacher's blank draft holds at their greatest


@settings
class WalkerConfig:
    """A level takes two sizes from an obstacle's range, and each obstacle of that kind lies between them."""

    roughness: tuple[Size, Size] = (0, 10)  # the range of the factor on the grass's slopes; Gymnasium's is 1
    pit_gap: tuple[Size, Size] = (0, 10)  # in steps of the terrain, as are the heights
    stump_height: tuple[Size, Size] = (0, 5)  # the range of a level's two sizes
    stair_height: tuple[Size, Size] = (0, 5)  # likewise, for each stair
    stair_count: tuple[Stairs, Stairs] = (1, 9)  # a flight has fewer stairs than the level's count
    terrain: Fixed[str | None] = None  # a named terrain, in place of those ranges
    max_episode_steps: Count | None = None  # null: 2,000, or the named terrain's

    def __post_init__(self) -> None:
        if self.terrain is not None and self.terrain not in TERRAINS:
            raise unknown("terrain", self.terrain, TERRAINS)
        for name in _RANGES:
            if (ends := getattr(self, name))[0] > ends[1]:
                raise ValueError(f"{name}={list(ends)} must go from the least to the greatest")


@register("env", "walker")
class Walker(GymFamily):
    """A parameter whose range is a single value is neither designed nor edited."""

    Config = WalkerConfig
    kind, solved_above, return_range = "walkers", 230.0, (-200.0, 350.0)

    def __init__(self, config: WalkerConfig) -> None:
        super().__init__(config)
        require_box2d("walker")
        low, high = zip(*(getattr(config, name) for name in _RANGES), strict=True)
        chosen = TERRAINS[config.terrain] if config.terrain else Named(low, high)
        self.low, self.high, self.hardcore = np.array(chosen.low, float), np.array(chosen.high, float), chosen.hardcore
        self.free, self.max_episode_steps = (
            np.flatnonzero(self.low < self.high),
            config.max_episode_steps or chosen.limit,
        )
        self.design = _WalkerDesign(self.low, self.high, self.free) if len(self.free) else None

    def make_env(self, render: bool) -> gymnasium.Env:
        from rlzoo.envs.walker.simulator import TerrainWalker

        return TerrainWalker("rgb_array", self.hardcore)

    def sample(self, rng: Generator, count: int) -> Levels:
        return _seeded(rng.uniform(self.low, self.high, (count, len(self.low))), rng)

    def simple(self, rng: Generator, count: int) -> Levels:
        return _seeded(rng.uniform(_EASY[0], _EASY[1], (count, len(self.low))).clip(self.low, self.high), rng)

    def edit(self, levels: Levels, edits: int, rng: Generator) -> Levels:
        parameters, rows = levels[:, :-1].copy(), np.arange(len(levels))
        for columns in rng.choice(self.free, (edits, len(levels))):
            parameters[rows, columns] += rng.integers(-1, 2, len(levels)) * rng.uniform(*_EDIT_STEPS[:, columns])
            # Rounded, so that steps of 0.2 up and down come back to the size at which an obstacle appears.
            parameters = parameters.round(9).clip(self.low, self.high)
        return _seeded(parameters, rng)

    def offers(self, method: str) -> bool:
        return super().offers(method) and (method != "edit" or len(self.free) > 0)

    def metrics(self, levels: Levels) -> Arrays:
        sizes = {name: pair.mean(1) for name, pair in terrain.ranges(levels[:, :-1]).items()}
        return {"roughness": levels[:, 0], **sizes, "stair_count": levels[:, 7].round()}

    def picture(self, level: np.ndarray) -> np.ndarray:
        env: Any = self.make_env(render=False)
        env.reset(options={"level": level})
        return terrain.picture(env.shape)

    def tests(self, names: Sequence[str] | None) -> dict[str, dict[str, Any]]:
        usual = [] if self.config.terrain else ["standard"]
        chosen = expanded(usual if names is None else names, SETS)
        return {name: {"terrain": name, "max_episode_steps": None} for name in chosen}


class _WalkerDesign(ParameterDesign):
    def __init__(self, low: np.ndarray, high: np.ndarray, free: np.ndarray) -> None:
        super().__init__(*(x[free].tolist() for x in (low, high, np.where(_IS_UPPER, high, low))))
        self.fixed, self.free = low, free

    def finish(self, drafts: np.ndarray, rng: Generator) -> Levels:
        parameters = np.tile(self.fixed, (len(drafts), 1))
        parameters[:, self.free] = drafts
        return _seeded(parameters, rng)


def _seeded(parameters: np.ndarray, rng: Generator) -> Levels:
    return np.column_stack([parameters, rng.integers(2**31, size=len(parameters))])
