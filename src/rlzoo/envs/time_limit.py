"""Time limits as true endings."""

import numpy as np

from rlzoo.environment import Step
from rlzoo.envs.wrapper import Wrapper
from rlzoo.registry import register


@register("preprocess", "terminal_time_limit")
class TerminalTimeLimit(Wrapper):
    """Nothing is bootstrapped at a step limit, as in the published results for curricula."""

    def step(self, actions: np.ndarray) -> Step:
        step = self.inner.step(actions)
        step.terminated = step.terminated | step.truncated
        step.truncated = np.zeros_like(step.truncated)
        return step
