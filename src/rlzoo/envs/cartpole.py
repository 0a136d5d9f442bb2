"""Gymnasium's CartPole-v1 as batched arrays (Barto, Sutton and Anderson, 1983)."""

import math
from dataclasses import field

import numpy as np

from rlzoo.environment import Envs, EnvSource
from rlzoo.envs.array_envs import ArrayEnvs
from rlzoo.registry import register
from rlzoo.schema import Count, settings

GRAVITY, POLE_MASS, TOTAL_MASS, HALF_LENGTH, SECONDS_PER_STEP = 9.8, 0.1, 1.1, 0.5, 0.02
POLE_MOMENT = POLE_MASS * HALF_LENGTH
FORCES = np.array([-10.0, 10.0])
MAX_POSITION, MAX_ANGLE = 2.4, 12 * 2 * math.pi / 360


@settings
class CartPoleKwargs:
    sutton_barto_reward: bool = False  # -1 for falling and 0 otherwise, in place of 1 a step


@settings
class CartPoleConfig:
    max_episode_steps: Count = 500
    kwargs: CartPoleKwargs = field(default_factory=CartPoleKwargs)


@register("env", "cartpole")
class CartPole(EnvSource):
    Config = CartPoleConfig

    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        return CartPoles(self.config, num_envs)


class CartPoles(ArrayEnvs):
    twin = "CartPole-v1"

    def __init__(self, config: CartPoleConfig, num_envs: int) -> None:
        super().__init__(num_envs, config.max_episode_steps)
        self.only_penalties, self.ones = config.kwargs.sutton_barto_reward, np.ones(num_envs)

    def draw_start(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-0.05, 0.05, 4)

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        position, velocity, angle, spin = self.state  # views, which the Euler step below updates
        cos, sin = np.cos(angle), np.sin(angle)
        push = (FORCES[actions] + POLE_MOMENT * np.square(spin) * sin) / TOTAL_MASS
        inertia = HALF_LENGTH * (4 / 3 - POLE_MASS * np.square(cos) / TOTAL_MASS)
        spin_rate = (GRAVITY * sin - cos * push) / inertia
        acceleration = push - POLE_MOMENT * spin_rate * cos / TOTAL_MASS
        self.state += SECONDS_PER_STEP * np.array([velocity, acceleration, spin, spin_rate])
        fell = (abs(position) > MAX_POSITION) | (abs(angle) > MAX_ANGLE)
        return 0.0 - fell if self.only_penalties else self.ones, fell

    def observe(self) -> np.ndarray:
        return self.state.T.astype(np.float32, order="C")
