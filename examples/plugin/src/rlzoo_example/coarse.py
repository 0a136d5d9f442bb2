"""A new preprocessor."""

import numpy as np

import rlzoo
from rlzoo.envs.wrapper import Wrapper
from rlzoo.schema import Positive, settings
from rlzoo.spaces import Arrays


@settings
class CoarseConfig:
    step: Positive = 0.01


@rlzoo.register("preprocess", "coarse")
class Coarse(Wrapper):
    """Round observations, as a cheap sensor would."""

    Config = CoarseConfig

    def observe(self, obs: Arrays) -> Arrays:
        return {name: np.round(entry / self.config.step) * self.config.step for name, entry in obs.items()}
