"""Gymnasium's CartPole-v1 as functions of tensors (Barto, Sutton and Anderson, 1983)."""

import math
from dataclasses import field

from rlzoo.environment import Envs, EnvSource
from rlzoo.environment.tensors import Array, library_of
from rlzoo.envs.twinned import Twinned, as_float32, side_by_side
from rlzoo.registry import register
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


class CartPoles(Twinned):
    twin = "CartPole-v1"
    start_size = 4

    def __init__(self, config: CartPoleConfig, num_envs: int) -> None:
        super().__init__(num_envs, config.max_episode_steps)
        self.only_penalties = config.kwargs.sutton_barto_reward

    def start(self, uniform: Array) -> Array:
        return -0.05 + 0.1 * uniform

    def advance(self, state: Array, action: Array, uniform: Array) -> tuple[Array, Array, Array]:
        xp = library_of(state)
        velocity, angle, spin = state[:, 1], state[:, 2], state[:, 3]
        cos, sin = xp.cos(angle), xp.sin(angle)
        push = (2 * FORCE * action - FORCE + POLE_MOMENT * spin * spin * sin) / TOTAL_MASS
        spin_rate = (GRAVITY * sin - cos * push) / (HALF_LENGTH * 4 / 3 - POLE_MOMENT / TOTAL_MASS * cos * cos)
        acceleration = push - POLE_MOMENT / TOTAL_MASS * spin_rate * cos
        state = state + SECONDS_PER_STEP * side_by_side(velocity, acceleration, spin, spin_rate)
        fell = (abs(state[:, 0]) > MAX_POSITION) | (abs(state[:, 2]) > MAX_ANGLE)
        return state, 0.0 - 1.0 * fell if self.only_penalties else xp.ones_like(angle), fell

    def observe(self, state: Array) -> Array:
        return as_float32(state)
