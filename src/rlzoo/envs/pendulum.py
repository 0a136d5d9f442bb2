"""Gymnasium's Pendulum-v1 as functions of tensors."""

from dataclasses import field
from math import pi

from rlzoo.environment import Envs, EnvSource
from rlzoo.environment.tensors import Array, library_of
from rlzoo.envs.twinned import Twinned, as_float32, side_by_side
from rlzoo.registry import register
from rlzoo.schema import Count, settings

# The rod's mass and length are 1.
MAX_TORQUE = 2.0
MAX_SPIN = 8.0
SECONDS_PER_STEP = 0.05


@settings
class PendulumKwargs:
    g: float = 10.0  # the acceleration of gravity


@settings
class PendulumConfig:
    max_episode_steps: Count = 200  # the time limit, in steps
    kwargs: PendulumKwargs = field(default_factory=PendulumKwargs)  # the arguments that Gymnasium's Pendulum takes


@register("env", "pendulum")
class Pendulum(EnvSource):
    Config = PendulumConfig
    kind = "pendulums"  # names files in conf/kind and conf/tuned
    config: PendulumConfig

    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        return Pendulums(self.config, num_envs)


class Pendulums(Twinned):
    twin = "Pendulum-v1"
    start_size = 2

    def __init__(self, config: PendulumConfig, num_envs: int) -> None:
        super().__init__(num_envs, config.max_episode_steps)
        self.gravity = config.kwargs.g

    def start(self, uniform: Array) -> Array:
        return side_by_side(-pi + 2 * pi * uniform[:, 0], -1 + 2 * uniform[:, 1])

    def advance(self, state: Array, action: Array, uniform: Array) -> tuple[Array, Array, Array]:
        xp = library_of(state)
        angle, spin = state[:, 0], state[:, 1]
        torque = action[:, 0].clip(-MAX_TORQUE, MAX_TORQUE)
        from_upright = (angle + pi) % (2 * pi) - pi
        cost = from_upright**2 + 0.1 * spin**2 + 0.001 * torque**2
        spin_rate = 1.5 * self.gravity * xp.sin(angle) + 3 * torque
        spin = (spin + spin_rate * SECONDS_PER_STEP).clip(-MAX_SPIN, MAX_SPIN)
        return side_by_side(angle + spin * SECONDS_PER_STEP, spin), -cost, xp.zeros_like(cost, dtype=xp.bool)

    def observe(self, state: Array) -> Array:
        xp = library_of(state)
        return as_float32(side_by_side(xp.cos(state[:, 0]), xp.sin(state[:, 0]), state[:, 1]))
