"""Gymnasium's own tracks, from its own generator."""

from typing import Any

import numpy as np
from gymnasium.envs.box2d import car_racing as stock

from rlzoo.envs.racing.track import Track
from rlzoo.errors import ConfigError

ATTEMPTS = 200


class _WithRadii:
    """A random stream for that generator, in which the checkpoints' radii are the only draws that start above 0."""

    def __init__(self, seed: int, radii: tuple[float, float]) -> None:
        self.rng = np.random.default_rng(seed)
        self.radii = [fraction * stock.TRACK_RAD for fraction in radii]

    def uniform(self, low: float, high: float) -> float:
        return self.rng.uniform(*(self.radii if low else (low, high)))


def polar_track(seed: int, radii: tuple[float, float]) -> Track:
    env: Any = stock.CarRacing()
    env.np_random = _WithRadii(seed, radii)
    env.road_poly = []
    if not any(env._create_track() for _ in range(ATTEMPTS)):
        raise ConfigError(f"No polar track closes with env.polar_radii={list(radii)}. Bring them nearer to 1.")
    for body in env.road:  # each refers to itself from C++, and would never be freed
        env.world.DestroyBody(body)
    _, across, x, y = np.array(env.track).T
    return Track(x + 1j * y, across, 0.2 * stock.TRACK_TURN_RATE)
