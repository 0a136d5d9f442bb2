"""Steering along a road, in metres and seconds. After the task in Francesco Sovrano's actor-critic framework."""

import cmath
import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from rlzoo.registry import register

SAMPLES = 250  # of each of the road's two pieces, whose parameter runs from 0 to 1
SLOWEST = 0.1
FASTEST = 1.4
ACCELERATION = 0.7
SPEED_NOISE = 0.25
LOCK = math.radians(30)  # the sharpest turn in one step
STEERING_NOISE = math.radians(2)
HORIZON = 1.0  # how far ahead the car sees
TOLERANCE = 0.1  # how far from the middle of the road it earns nothing
FINISH = 1.8  # the episode ends once it sees this many pieces along the road
STEP_LIMIT = 100

Obs = dict[str, np.ndarray]


@register("env", "car_controller")
class CarController(gymnasium.Env):
    """Keep to the middle of the road, at the speed limit, and round the discs. Points are complex numbers."""

    rlzoo_kind = "roads"  # names files in conf/kind and conf/tuned
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    action_space = Box(-1, 1, (2,))  # steering, acceleration
    observation_space = Dict(map=Box(-np.inf, np.inf, (2, 5, 3)), car=Box(-np.inf, np.inf, (4,)))

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Obs, dict[str, Any]]:
        super().reset(seed=seed)
        rng = self.np_random
        first, turn = self._piece()
        second, _ = self._piece()
        self.road = np.concatenate([first, first[-1] + second[1:] * cmath.rect(1, turn)])
        count = rng.binomial(3, 0.5)
        self.discs = self.road[rng.integers(len(self.road), size=count)]
        self.radii = rng.uniform(0.15, 0.45, count)
        self.position = 0j
        self.heading = 0.0
        self.steering = 0.0
        self.seconds = 0.0
        self.speed = rng.uniform(SLOWEST, FASTEST)
        self.limit = rng.uniform(0.7, FASTEST)
        self.steps = 0
        self.progress = 0.0  # the furthest sample of the road that has been the nearest
        self._move_goal()
        return self._observe(), {}

    def _piece(self) -> tuple[np.ndarray, float]:
        """Return a cubic that starts at 0 heading east, and its last heading."""
        b, c, d, end, turn = self.np_random.uniform([6, -1, -1, -5, -LOCK], [10, 1, 1, 5, LOCK])
        slope = math.tan(turn) * (b + 2 * c + 3 * d)
        p = np.linspace(0, 1, SAMPLES + 1)
        return b * p + (c + 1j * (3 * end - slope)) * p**2 + (d + 1j * (slope - 2 * end)) * p**3, turn

    def step(self, action: np.ndarray) -> tuple[Obs, float, bool, bool, dict[str, Any]]:
        self._drive(*np.clip(action, -1, 1).tolist())
        self.steps += 1

        nearest = self._nearest()
        point = self._point(nearest)
        tolerance = TOLERANCE
        crashed = False
        if len(self.discs):
            disc = abs(self.discs - point).argmin()
            crashed = abs(self.discs[disc] - self.position) < self.radii[disc]
            if abs(self.discs[disc] - point) < self.radii[disc]:  # it blocks the road, so the car has to swerve
                tolerance += self.radii[disc]

        reward = -1.0 if crashed else -0.1
        if nearest > self.progress and not crashed:
            centred = 1 - min(1, abs(self.position - point) / tolerance)
            reward = self.seconds * (min(self.speed, self.limit) * centred - max(0, self.speed - self.limit))
            self.progress = nearest
            self._move_goal()
        terminated = bool(crashed or self.goal >= FINISH * SAMPLES)
        truncated = self.steps >= STEP_LIMIT and not terminated
        return self._observe(), float(reward), terminated, truncated, {}

    def _drive(self, steer: float, push: float) -> None:
        """Move the car on for a random time."""
        rng = self.np_random
        self.seconds = rng.exponential(0.1)
        self.speed = min(max(self.speed + ACCELERATION * push * self.seconds, SLOWEST), FASTEST)
        self.steering = min(max(LOCK * steer + rng.uniform(-STEERING_NOISE, STEERING_NOISE), -LOCK), LOCK)
        self.heading += self.steering
        distance = (self.speed + rng.uniform(-SPEED_NOISE, SPEED_NOISE)) * self.seconds
        self.position += cmath.rect(distance, self.heading)

    def _nearest(self) -> float:
        """Return the nearest place on the road, in samples. It is projected, as a step can be shorter than one."""
        sample = min(int(abs(self.road - self.position).argmin()), len(self.road) - 2)
        along = ((self.position - self.road[sample]) / (self.road[sample + 1] - self.road[sample])).real
        return min(max(sample + min(max(along, -1), 1), 0), len(self.road) - 1)

    def _point(self, samples: Any) -> Any:
        return np.interp(samples, np.arange(len(self.road)), self.road)

    def _move_goal(self) -> None:
        start = math.ceil(self.progress)
        beyond = np.flatnonzero(abs(self.road[start:] - self.position) >= HORIZON)
        self.goal = start + int(beyond[0]) if len(beyond) else len(self.road) - 1

    def _observe(self) -> Obs:
        seen = np.zeros((2, 5, 3), np.float32)
        turn = cmath.rect(1, -self.heading)
        ahead = self.progress + (self.goal - self.progress) * np.arange(1, 6) / 5
        road = (self._point(ahead) - self.position) * turn
        discs = (self.discs - self.position) * turn
        near = np.flatnonzero(abs(discs) < HORIZON + self.radii)
        near = near[abs(discs[near]).argsort()]
        seen[0, :, 0] = road.real
        seen[0, :, 1] = road.imag
        seen[1, : len(near)] = np.column_stack([discs[near].real, discs[near].imag, self.radii[near]])
        return {"map": seen, "car": np.array([self.steering, self.speed, self.seconds, self.limit], np.float32)}

    def render(self) -> Any:
        from PIL import Image, ImageDraw

        picture = Image.new("RGB", (320, 320), "white")
        scale = 64
        draw = ImageDraw.Draw(picture)

        def pixel(point: complex) -> tuple[float, float]:
            return 160 + scale * (point - self.position).real, 160 - scale * (point - self.position).imag

        draw.line([pixel(point) for point in self.road], "lightgray", round(2 * scale * TOLERANCE))
        for disc, radius in zip(self.discs, self.radii, strict=True):
            draw.circle(pixel(disc), scale * radius, "dimgray")
        draw.polygon([pixel(self.position + cmath.rect(0.12, self.heading + turn)) for turn in (0, 2.5, -2.5)], "red")
        return np.asarray(picture)
