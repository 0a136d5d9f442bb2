"""Gymnasium's walker on a given level. The body and its drawing are Gymnasium's; the step is the same, but leaner."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from Box2D import b2BodyDef, b2World
from gymnasium.envs.box2d import bipedal_walker as stock

from rlzoo.envs.walker import terrain
from rlzoo.runtime.jit import jit

Colour = tuple[int, int, int]

_SPEEDS = (stock.SPEED_HIP, stock.SPEED_KNEE) * 2
_RAYS = stock.LIDAR_RANGE * np.array([(math.sin(0.15 * ray), -math.cos(0.15 * ray)) for ray in range(10)])
_FINISH = (stock.TERRAIN_LENGTH - stock.TERRAIN_GRASS) * stock.TERRAIN_STEP
_PER_SPEED = 0.3 * np.array([stock.VIEWPORT_W, stock.VIEWPORT_H]) / stock.SCALE / stock.FPS
# From the hull's angle, spin and velocity, and each leg's hip, knee and foot, to the observation.
_GAINS = np.array([1, 2 / stock.FPS, *_PER_SPEED, *[1, 1 / stock.SPEED_HIP, 1, 1 / stock.SPEED_KNEE, 1] * 2])
_OFFSETS = np.array([0, 0, 0, 0, *[0, 0, 1, 0, 0] * 2], float)


class TerrainWalker(stock.BipedalWalker):
    hull: Any

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        self.parameters = options["level"][:-1]
        return super().reset(seed=int(options["level"][-1]))

    def _destroy(self) -> None:
        """Start a new world. A used one orders its contacts differently, and the same actions then lead elsewhere."""
        self.world = b2World()

    def _generate_terrain(self, hardcore: bool) -> None:
        if hardcore:
            super()._generate_terrain(hardcore)
            corners = [body.fixtures[0].shape.vertices for body in self.terrain[terrain.POINTS - 1 :]]
            self.shape = terrain.Terrain(np.column_stack([self.terrain_x, self.terrain_y]), np.array(corners))
        else:
            self.shape = terrain.build(self.parameters, self.np_random)
            self._add_bodies()
        self.segments = self.shape.segments

    def _add_bodies(self) -> None:
        self.terrain: list[Any] = []
        self.terrain_poly: list[Any] = []
        self._add_fixed(self.fd_polygon, self.shape.boxes.tolist(), fill=(255, 255, 255), edge=(153, 153, 153))
        self._add_fixed(self.fd_edge, pairwise(self.shape.ground.tolist()), fill=(76, 230, 76), edge=(76, 230, 76))

    def _add_fixed(self, fixture: Any, outlines: Iterable[Any], fill: Colour, edge: Colour) -> None:
        definition = b2BodyDef()
        shape = fixture.shape
        for outline in outlines:
            shape.vertices = outline
            body = self.world.CreateBody(definition)
            body.CreateFixture(fixture)
            body.color1 = fill
            body.color2 = edge
            self.terrain.append(body)

    def render(self) -> Any:
        if not self.terrain_poly:  # left until now, as few episodes are drawn
            edges = pairwise(self.shape.ground.tolist())
            self.terrain_poly = [([left, right, (right[0], 0), (left[0], 0)], (102, 153, 76)) for left, right in edges]
        return super().render()

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        hull = self.hull
        joints = self.joints
        effort = 0.0
        for joint, speed, push in zip(joints, _SPEEDS, action.tolist(), strict=True):
            torque = stock.MOTORS_TORQUE * min(abs(push), 1.0)
            joint.motorSpeed = math.copysign(speed, push) if push else 0.0
            joint.maxMotorTorque = torque
            effort += torque
        self.world.Step(1 / stock.FPS, 180, 60)

        position = hull.position
        velocity = hull.linearVelocity
        angle = hull.angle
        hip, knee, far_hip, far_knee = joints
        body = (
            *(angle, hull.angularVelocity, velocity.x, velocity.y),
            *(hip.angle, hip.speed, knee.angle, knee.speed, float(self.legs[1].ground_contact)),
            *(far_hip.angle, far_hip.speed, far_knee.angle, far_knee.speed, float(self.legs[3].ground_contact)),
        )
        x = position.x
        self.scroll = x - stock.VIEWPORT_W / stock.SCALE / 5
        potential = 130 * x / stock.SCALE - 5 * abs(angle)
        fell = self.game_over or x < 0
        reward = -100.0 if fell else potential - (self.prev_shaping or potential) - 0.00035 * effort
        self.prev_shaping: Any = potential
        obs = _observe(np.array(body), x, position.y, self.segments)
        return obs, reward, fell or x > _FINISH, False, {}


@jit()
def _observe(body: np.ndarray, x: float, y: float, segments: np.ndarray) -> np.ndarray:
    """Return the body's state, then the fraction of each lidar ray that is free. Box2D would call back for each hit."""
    obs = np.ones(len(body) + len(_RAYS), np.float32)
    obs[: len(body)] = body * _GAINS + _OFFSETS
    for n in range(len(segments)):
        ax, ay = segments[n, 0, 0] - x, segments[n, 0, 1] - y  # its ends, from the hull
        bx, by = segments[n, 1, 0] - x, segments[n, 1, 1] - y
        if max(ax, bx) < 0 or min(ax, bx) > _RAYS[-1, 0]:
            continue
        for ray in range(len(_RAYS)):
            side_a = _RAYS[ray, 0] * ay - _RAYS[ray, 1] * ax
            side_b = _RAYS[ray, 0] * by - _RAYS[ray, 1] * bx
            if side_a * side_b <= 0 and side_a != side_b:
                fraction = (ax * by - ay * bx) / (side_b - side_a)
                if 0 <= fraction < obs[len(body) + ray]:
                    obs[len(body) + ray] = fraction
    return obs
