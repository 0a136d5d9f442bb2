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
# The setting that bounds each of a level's eight parameters.
_RANGES = ("roughness", *["pit_gap"] * 2, *["stump_height"] * 2, *["stair_height"] * 2, "stair_count")
# The least and the greatest value of each in an easy level, and of the step by which an edit moves it.
_EASY = np.array([(0, 0, 0.8, 0, 0.4, 0, 0.4, 1), (0.6, 0, 0.8, 0, 0.4, 0, 0.4, 1)])
_EDIT_STEPS = np.array([(0, 0.4, 0.4, 0.2, 0.2, 0.2, 0.2, 1), (0.6, 0.4, 0.4, 0.2, 0.2, 0.2, 0.2, 1)])
_IS_UPPER = np.array([0, 0, 1, 0, 1, 0, 1, 1], bool)  # those that a teacher's blank draft holds at their greatest


@settings
class WalkerConfig:
    """A level takes two sizes from an obstacle's range, and each obstacle of that kind lies between them."""

    roughness: tuple[Size, Size] = (0, 10)  # the range of the factor on the grass's bumps; Gymnasium's is 1
    pit_gap: tuple[Size, Size] = (0, 10)  # the range of the widths of pits, in steps of the terrain
    stump_height: tuple[Size, Size] = (0, 5)  # the range of the heights of stumps, in steps of the terrain
    stair_height: tuple[Size, Size] = (0, 5)  # the range of the heights of stairs, in steps of the terrain
    # The range of a level's count of stairs; each flight has fewer than that count.
    stair_count: tuple[Stairs, Stairs] = (1, 9)
    terrain: Fixed[str | None] = None  # a named terrain, to walk on in place of random ones
    max_episode_steps: Count | None = None  # the time limit; null is 2,000, or the named terrain's

    def __post_init__(self) -> None:
        if self.terrain is not None and self.terrain not in TERRAINS:
            raise unknown("terrain", self.terrain, TERRAINS)
        for name in _RANGES:
            low, high = getattr(self, name)
            if low > high:
                raise ValueError(f"{name}={[low, high]} must go from the least to the greatest")


@register("env", "walker")
class Walker(GymFamily):
    """A parameter whose range is a single value is neither designed nor edited."""

    Config = WalkerConfig
    config: WalkerConfig
    kind = "walkers"
    solved_above = 230.0
    return_range = (-200.0, 350.0)

    def __init__(self, config: WalkerConfig) -> None:
        super().__init__(config)
        require_box2d("walker")
        low, high = zip(*(getattr(config, name) for name in _RANGES), strict=True)
        chosen = TERRAINS[config.terrain] if config.terrain else Named(low, high)
        self.low = np.array(chosen.low, float)
        self.high = np.array(chosen.high, float)
        self.hardcore = chosen.hardcore
        self.free = np.flatnonzero(self.low < self.high)
        self.max_episode_steps = config.max_episode_steps or chosen.limit
        self.design = _WalkerDesign(self.low, self.high, self.free) if len(self.free) else None

    def make_env(self, render: bool) -> gymnasium.Env:
        from rlzoo.envs.walker.simulator import TerrainWalker

        return TerrainWalker("rgb_array", self.hardcore)

    def sample(self, rng: Generator, count: int) -> Levels:
        return _seeded(rng.uniform(self.low, self.high, (count, len(self.low))), rng)

    def simple(self, rng: Generator, count: int) -> Levels:
        return _seeded(rng.uniform(_EASY[0], _EASY[1], (count, len(self.low))).clip(self.low, self.high), rng)

    def edit(self, levels: Levels, edits: int, rng: Generator) -> Levels:
        parameters = levels[:, :-1].copy()
        rows = np.arange(len(levels))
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
        blank = np.where(_IS_UPPER, high, low)
        super().__init__(low[free].tolist(), high[free].tolist(), blank[free].tolist())
        self.fixed = low
        self.free = free

    def finish(self, drafts: np.ndarray, rng: Generator) -> Levels:
        parameters = np.tile(self.fixed, (len(drafts), 1))
        parameters[:, self.free] = drafts
        return _seeded(parameters, rng)


def _seeded(parameters: np.ndarray, rng: Generator) -> Levels:
    return np.column_stack([parameters, rng.integers(2**31, size=len(parameters))])
