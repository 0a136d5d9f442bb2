"""Gymnasium's Pendulum-v1 as batched arrays."""

from dataclasses import field

import numpy as np

from rlzoo.environment import Envs, EnvSource
from rlzoo.envs.array_envs import ArrayEnvs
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


class Pendulums(ArrayEnvs):
    twin = "Pendulum-v1"

    def __init__(self, config: PendulumConfig, num_envs: int) -> None:
        super().__init__(num_envs, config.max_episode_steps)
        self.gravity = config.kwargs.g
        self.never = np.zeros(num_envs, bool)

    def draw_start(self, rng: np.random.Generator) -> np.ndarray:
        return rng.uniform([-np.pi, -1.0], [np.pi, 1.0])

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        angle, spin = self.state
        torque = actions[:, 0].clip(-MAX_TORQUE, MAX_TORQUE)
        from_upright = (angle + np.pi) % (2 * np.pi) - np.pi
        cost = from_upright**2 + 0.1 * spin**2 + 0.001 * torque**2
        spin_rate = 1.5 * self.gravity * np.sin(angle) + 3 * torque
        spin = (spin + spin_rate * SECONDS_PER_STEP).clip(-MAX_SPIN, MAX_SPIN)
        self.state = np.array([angle + spin * SECONDS_PER_STEP, spin])
        return -cost, self.never

    def observe(self) -> np.ndarray:
        angle, spin = self.state
        return np.array([np.cos(angle), np.sin(angle), spin]).T.astype(np.float32, order="C")
