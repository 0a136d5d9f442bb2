"""What the driver sees: Gymnasium's view and dashboard, without its opening zoom, skid marks and score."""

import cmath

import numpy as np
from gymnasium.envs.box2d import car_dynamics as stock

from rlzoo.envs.racing.race import Race
from rlzoo.envs.racing.scenery import BLACK, RED, WHITE, paint, rectangles, reduced, rgb

VIEW = complex(1000, 800) / (2.7 * 6)  # its width and height on the ground

_BODY = stock.HULL_POLY3  # an octagon, which is cut in three
_HULL_CORNERS = [stock.HULL_POLY1, stock.HULL_POLY2, _BODY[:4], _BODY[4:], [*_BODY[3:5], _BODY[7], _BODY[0]]]
_HULL = stock.SIZE * np.array([*_HULL_CORNERS, stock.HULL_POLY4]) @ np.array([1, 1j])
_WHEEL = stock.SIZE * rectangles(*np.array([-stock.WHEEL_W, -stock.WHEEL_R, stock.WHEEL_W, stock.WHEEL_R]))
_AXLES = stock.SIZE * np.array(stock.WHEELPOS) @ np.array([[1], [1j]])
_CAR_COLOURS = np.array([BLACK] * 4 + [rgb(204, 0, 0)] * len(_HULL), np.uint32)

# The dashboard, in fortieths of the frame. Each dial has its left, bottom, right and top at rest, how far each corner
# moves for a unit of its reading, and its colour.
_DIALS = [
    ((0, 0, 40, 5), (0, 0, 0, 0), BLACK),  # the ground
    ((5, 1, 6, 1), (0, 0, 0.02j, 0.02j), WHITE),  # the speed
    ((7, 1, 8, 1), (0, 0, 0.01j, 0.01j), rgb(0, 0, 255)),  # each wheel's spin
    ((8, 1, 9, 1), (0, 0, 0.01j, 0.01j), rgb(0, 0, 255)),
    ((9, 1, 10, 1), (0, 0, 0.01j, 0.01j), rgb(51, 0, 255)),
    ((10, 1, 11, 1), (0, 0, 0.01j, 0.01j), rgb(51, 0, 255)),
    ((20, 2, 20, 4), (0, -10, -10, 0), rgb(0, 255, 0)),  # the steering
    ((30, 2, 30, 4), (0, -0.8, -0.8, 0), RED),  # the car's spin
]
_AT_REST = rectangles(*np.array([sides for sides, _, _ in _DIALS]).T)
_SWINGS = np.array([swing for _, swing, _ in _DIALS])
_DASH_COLOURS = np.array([colour for _, _, colour in _DIALS], np.uint32)


def draw(canvas: np.ndarray, race: Race, *, follow_velocity: bool) -> np.ndarray:
    """Return the view as RGB, at the size of `canvas` once reduced."""
    height, width = canvas.shape
    hull = race.car.hull
    wheels = race.car.wheels
    turn = race.heading(of_velocity=follow_velocity).conjugate()
    place = complex(width / 2, height * 3 / 4)
    projection = width / VIEW.real, height / VIEW.imag, place
    canvas.fill(BLACK)
    paint(canvas, race.scenery.quads, race.scenery.colours, complex(*hull.position.tuple), turn, *projection)

    steering = wheels[0].joint.angle
    car = np.concatenate([_AXLES[:2] + _WHEEL * cmath.rect(1, steering), _AXLES[2:] + _WHEEL, _HULL])
    paint(canvas, car, _CAR_COLOURS, 0j, turn * cmath.rect(1, hull.angle), *projection)

    readings = [0, hull.linearVelocity.length, *(wheel.omega for wheel in wheels), steering, hull.angularVelocity]
    dials = _AT_REST + _SWINGS * np.array(readings)[:, None]
    paint(canvas, dials, _DASH_COLOURS, 0j, 1 + 0j, width / 40, height / 40, height * 1j)
    return reduced(canvas)
