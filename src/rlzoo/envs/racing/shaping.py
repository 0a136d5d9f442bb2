"""Aids to learning that the published recipes add to the car's rewards."""

from collections import deque

import cv2
import numpy as np

END_BONUS = 100.0
GRASS_COST = 0.05
PATIENCE = 100  # frames; if they earned no more than standing still does, the race ends


class Shaping:
    """For one race."""

    def __init__(self, grass_above: float) -> None:
        self.grass_above = grass_above
        self.recent = deque[float](maxlen=PATIENCE)

    def __call__(self, rewards: list[float], frame: np.ndarray, *, ended: bool) -> list[float]:
        """Return the shaped rewards of a repeat's frames, of which `frame` is the last."""
        cost = GRASS_COST * (cv2.mean(frame)[1] > self.grass_above)
        shaped = [reward - cost for reward in rewards]
        shaped[-1] += END_BONUS * ended
        self.recent.extend(shaped)
        return shaped

    @property
    def stuck(self) -> bool:
        return sum(self.recent) / PATIENCE <= -0.1 + 1e-9
