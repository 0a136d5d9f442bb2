"""Gymnasium's CartPole-v1 as batched arrays (Barto, Sutton and Anderson, 1983)."""

import math
from dataclasses import field

import numpy as np

from rlzoo.environment import Envs, EnvSource
from rlzoo.envs.array_envs import ArrayEnvs
from rlzoo.registry import register
from rlzoo.runtime.jit import jit
from rlzoo.schema import Count, settings

GRAVITY = 9.8
POLE_MASS = 0.1
TOTAL_MASS = 1.1
HALF_LENGTH = 0.5
SECONDS_PER_STEP = 0.02
POLE_MOMENT = POLE_MASS * HALF_LENGTH
FORCE = 10.0
MAX_POSITION = 2.4
MAX_ANGLE = 12 * 2 * math.pi / 360


@settings
class CartPoleKwargs:
    sutton_barto_reward: bool = False  # give -1 for falling and 0 otherwise, in place of 1 for each step


@settings
class CartPoleConfig:
    max_episode_steps: Count = 500  # the time limit, in steps
    kwargs: CartPoleKwargs = field(default_factory=CartPoleKwargs)  # the arguments that Gymnasium's CartPole takes


@register("env", "cartpole")
class CartPole(EnvSource):
    Config = CartPoleConfig
    config: CartPoleConfig

    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        return CartPoles(self.config, num_envs)


class CartPoles(ArrayEnvs):
    twin = "CartPole-v1"

    def __init__(self, config: CartPoleConfig, num_envs: int) -> None:
        super().__init__(num_envs, config.max_episode_steps)
        self.only_penalties = config.kwargs.sutton_barto_reward
        self.ones = np.ones(num_envs)

    def draw_start(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform(-0.05, 0.05, 4)

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fell = _euler_step(self.state, actions)
        reward = 0.0 - fell if self.only_penalties else self.ones
        return reward, fell

    def observe(self) -> np.ndarray:
        return self.state.T.astype(np.float32, order="C")


@jit()
def _euler_step(state: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Move [4, B] states on in place, and return which have fallen."""
    fell = np.empty(len(actions), np.bool_)
    for index, action in enumerate(actions):
        _, velocity, angle, spin = state[:, index]
        cos, sin = math.cos(angle), math.sin(angle)
        push = ((FORCE if action else -FORCE) + POLE_MOMENT * spin**2 * sin) / TOTAL_MASS
        spin_rate = (GRAVITY * sin - cos * push) / (HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / TOTAL_MASS))
        acceleration = push - POLE_MOMENT * spin_rate * cos / TOTAL_MASS
        for variable, rate in enumerate((velocity, acceleration, spin, spin_rate)):
            state[variable, index] += SECONDS_PER_STEP * rate
        fell[index] = abs(state[0, index]) > MAX_POSITION or abs(state[2, index]) > MAX_ANGLE
    return fell
