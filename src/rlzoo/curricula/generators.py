"""Where new levels come from."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from rlzoo.curricula.curriculum import Turn
from rlzoo.curricula.outcome import Outcome
from rlzoo.errors import ConfigError
from rlzoo.levels import Design, LevelFamily, Levels


class LevelGenerator:
    """Random levels, from the family's own sampler."""

    def __init__(self, family: LevelFamily) -> None:
        self.family = family

    def propose(self, rng: Generator, count: int) -> Levels:
        return self.family.sample(rng, count)

    def review(self, outcomes: list[Outcome]) -> Iterator[Turn]:
        """Take in how the students did on the last levels proposed, the agent first, and yield any turns to learn."""
        yield from ()

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass

    def close(self) -> None:
        pass

    @property
    def design(self) -> Design:
        if self.family.design is None:
            raise ConfigError(
                "This curriculum builds levels step by step, and these environments have no design process. "
                "Choose one with curriculum.generator=random, such as dr, plr or robust_plr."
            )
        return self.family.design


class SimpleLevels(LevelGenerator):
    """Easy random levels, for an editor to start from."""

    def propose(self, rng: Generator, count: int) -> Levels:
        return self.family.simple(rng, count)


class RandomDesigns(LevelGenerator):
    """The design process, driven by uniform actions."""

    def __init__(self, family: LevelFamily) -> None:
        super().__init__(family)
        self.task_size = self.design.task_size

    def propose(self, rng: Generator, count: int) -> Levels:
        return self.design.build(self.tasks(rng, count), rng)

    def tasks(self, rng: Generator, count: int) -> np.ndarray:
        return rng.random((count, self.task_size))
