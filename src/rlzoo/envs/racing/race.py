"""One car on one track. The car is Gymnasium's, and so are the rules."""

import cmath
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from Box2D import b2ContactListener, b2FixtureDef, b2PolygonShape, b2World
from gymnasium.envs.box2d.car_dynamics import Car

from rlzoo.envs.racing.scenery import ROAD, Scenery
from rlzoo.envs.racing.track import Track

FPS = 50
WHEELS = 0x20  # their collision category. Tiles need not notice the hull.
NEAR_THE_LINE = 10  # tiles on either side of the start, which the car may touch without driving anywhere


class Tile(NamedTuple):
    number: int
    road_friction: float = 1.0  # which the car reads


_tile = cache(Tile)  # Box2D never lets go of user data, so every race shares the same few


class Race(b2ContactListener):
    def __init__(self, track: Track, goal: int = 0, goal_bins: int | None = None) -> None:
        super().__init__()
        tile_count = len(track.centre)
        self.scenery = Scenery(track)
        self.world = b2World((0, 0), contactListener=self)
        self.unvisited = set(range(tile_count))
        self.tile_reward = 1000 / tile_count
        self.goal_tiles = goal_tiles(tile_count, goal, goal_bins) if goal_bins else None
        self.at_goal = False
        self.frames = 0
        self.earned = 0.0  # reward that has yet to be given out

        fixture = b2FixtureDef(shape=b2PolygonShape(), isSensor=True, maskBits=WHEELS)
        shape = fixture.shape
        road = self.world.CreateStaticBody()  # one body for all tiles, as every step visits each body
        for number, corners in enumerate(track.tiles.view(float).reshape(-1, 4, 2).tolist()):
            shape.vertices = corners
            road.CreateFixture(fixture).userData = _tile(number)
        self.car: Any = Car(self.world, track.across[0], track.centre[0].real, track.centre[0].imag)
        self._move()

    def drive(self, steering: float, gas: float, brake: float) -> tuple[float, bool]:
        """Take one frame, and return its reward and whether the race is over."""
        car = self.car
        car.steer(-steering)
        car.gas(gas)
        car.brake(brake)
        self._move()
        self.frames += 1
        self.earned -= 0.1
        position = car.hull.position
        lost = max(abs(position.x), abs(position.y)) > self.scenery.field
        if self.goal_tiles is not None:
            return self.earned * self.at_goal, self.at_goal or lost or not self.unvisited
        reward = -100.0 if lost else self.earned
        self.earned = 0.0
        return reward, lost or not self.unvisited

    def _move(self) -> None:
        self.car.step(1 / FPS)
        self.world.Step(1 / FPS, 180, 60)

    def BeginContact(self, contact: Any) -> None:
        tile, wheel = _parties(contact)
        wheel.tiles.add(tile)
        if tile.number in self.unvisited:
            self.unvisited.remove(tile.number)
            self.earned += self.tile_reward
            self.at_goal |= tile.number in (self.goal_tiles or ())
            self.scenery.colours[self.scenery.first_tile + tile.number] = ROAD

    def EndContact(self, contact: Any) -> None:
        tile, wheel = _parties(contact)
        wheel.tiles.remove(tile)

    def heading(self, *, of_velocity: bool) -> complex:
        """Return the unit number that turns the car's own axes, with y forward, into the world's."""
        hull = self.car.hull
        if of_velocity and abs(velocity := complex(*hull.linearVelocity.tuple)) > 0.5:
            return velocity / abs(velocity) / 1j
        return cmath.rect(1, hull.angle)

    def close(self) -> None:
        """Break the cycles that run through Box2D, which the garbage collector cannot see."""
        self.car.destroy()
        del self.car, self.world


def goal_tiles(count: int, goal: int, bins: int) -> set[int]:
    clear = min(NEAR_THE_LINE, count // bins // 2)  # so that a short track's last bin keeps some
    ahead = np.arange(clear, count - clear)  # of tile 1, which is the first that the car drives over
    bin_of = ahead * bins // count
    nearest = bin_of[abs(bin_of - goal).argmin()]  # with more bins than tiles, some are empty
    return set(((ahead[bin_of == nearest] + 1) % count).tolist())


def _parties(contact: Any) -> tuple[Any, Any]:
    """Return a contact's tile and wheel. The car's parts never touch one another."""
    first, second = contact.fixtureA, contact.fixtureB
    if tile := first.userData:
        return tile, second.body.userData
    return second.userData, first.body.userData
