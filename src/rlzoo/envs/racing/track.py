"""The geometry of a closed road. Points are complex numbers."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

SIDE = 2000 / 6  # of the square that control points lie in, and the half-width of the usual field
HALF_WIDTH = 40 / 6  # of the road
KERB_WIDTH = 8 / 6
KERB_RUN = 4  # how many tiles in a row must turn sharply to get a kerb
TILE_LENGTH = 21 / 6  # of Gymnasium's tracks, and of circuits
SAMPLES = 40  # points on each Bézier curve
HANDLE = 0.2  # how far a curve's handles reach, as a fraction of its chord
SHORTEST_TILE = 0.05  # Box2D cannot build much shorter ones


class Kerbs(NamedTuple):
    quads: np.ndarray  # [K, 4]
    tiles: np.ndarray  # [K] the tile that each lies beside


class Track:
    """A centre line in the order of driving. Tile i lies between the cross-sections at points i - 1 and i.

    Args:
        across: each cross-section's angle, which points to the driver's right.
        sharp_turn: the change in that angle from which turns get kerbs; None for this track's mean change.
    """

    def __init__(self, centre: np.ndarray, across: np.ndarray, sharp_turn: float | None = None) -> None:
        self.centre = centre
        self.across = across
        self.sharp_turn = sharp_turn

    @staticmethod
    def through(centre: np.ndarray) -> "Track":
        """Return the track with each cross-section square to the way in."""
        return Track(centre, np.angle(centre - np.roll(centre, 1)) - math.pi / 2)

    def starting_at(self, point: int) -> "Track":
        return Track(np.roll(self.centre, -point), np.roll(self.across, -point), self.sharp_turn)

    @cached_property
    def tiles(self) -> np.ndarray:
        """[M, 4] corners."""
        return self._strip(-HALF_WIDTH, HALF_WIDTH)

    def kerbs(self) -> Kerbs:
        """Return strips on the inside of each run of sharp turns in one direction."""
        turns = np.angle(np.exp(1j * (self.across - np.roll(self.across, 1))))
        ways = np.sign(turns) * (abs(turns) > (self.sharp_turn or abs(turns).mean()))
        run_ends = abs(sum(np.roll(ways, back) for back in range(KERB_RUN))) == KERB_RUN
        tiles = np.flatnonzero(sum(np.roll(run_ends, -ahead) for ahead in range(KERB_RUN)))
        return Kerbs(self._strip(-ways * HALF_WIDTH, -ways * (HALF_WIDTH + KERB_WIDTH))[tiles], tiles)

    def _strip(self, first: np.ndarray | float, second: np.ndarray | float) -> np.ndarray:
        """Return for each tile the quadrilateral between two distances to the right of the centre."""
        here = self.centre
        right = np.cos(self.across) + 1j * np.sin(self.across)
        before = np.roll(here, 1)
        right_before = np.roll(right, 1)
        corners = here + first * right, here + second * right, before + second * right_before
        return np.stack([*corners, before + first * right_before], 1)

    def metrics(self) -> dict[str, float]:
        """Return metrics of the centre line as a polygon, with Brinkhoff et al.'s (1995) measure of its complexity."""
        from scipy.spatial import ConvexHull

        edges = np.roll(self.centre, -1) - self.centre
        signed_area = (self.centre.conj() * edges).imag.sum() / 2
        perimeter = abs(edges).sum()
        hull = ConvexHull(np.column_stack([self.centre.real, self.centre.imag]))  # whose "area" is a length, in 2-D
        amplitude = 1 - hull.area / perimeter
        concavity = 1 - abs(signed_area) / hull.volume
        turns = np.angle(edges / np.roll(edges, 1)) * np.sign(signed_area)  # negative at a notch
        notches = (turns < -1e-9).sum() / (len(edges) - 3)
        return {
            "area": abs(signed_area),
            "perimeter": perimeter,
            "amplitude": amplitude,
            "concavity": concavity,
            "notches": notches,
            "complexity": 0.8 * amplitude * notches + 0.2 * concavity,
        }


def clockwise(points: np.ndarray) -> np.ndarray:
    """Return [..., n] points in order about their mean."""
    offsets = points - points.mean(-1, keepdims=True)
    return np.take_along_axis(points, np.arctan2(offsets.real, offsets.imag).argsort(-1, kind="stable"), -1)


def bezier_line(points: np.ndarray) -> np.ndarray:
    """Return a smooth loop through three or more distinct points, anticlockwise."""
    starts = clockwise(points)
    ends = np.roll(starts, -1)

    # The tangent at each point is a blend of the directions of the chords that meet there.
    leaving = np.angle(ends - starts) % math.tau
    arriving = np.roll(leaving, 1)
    weight = 0.5 + math.atan(0.2) / math.pi
    wraps_round = abs(leaving - arriving) > math.pi
    tangents = np.exp(1j * (weight * leaving + (1 - weight) * arriving + math.pi * wraps_round))

    reach = HANDLE * abs(ends - starts)
    handles = np.stack([starts, starts + reach * tangents, ends - reach * np.roll(tangents, -1), ends], 1)
    t = np.linspace(0, 1, SAMPLES)[:-1]
    cubics = np.stack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    line = (handles @ cubics).ravel()
    return _without_short_tiles(np.roll(line[::-1], 1))


def _without_short_tiles(line: np.ndarray) -> np.ndarray:
    stretches = abs(np.diff(line, prepend=line[0])).cumsum() // (2 * SHORTEST_TILE)
    line = line[np.diff(stretches, prepend=-1) > 0]  # the first point of each
    return line[abs(line - np.roll(line, -1)) >= SHORTEST_TILE]


def circuit_line(points: np.ndarray, length: float) -> np.ndarray:
    """Return a loop of that length through any points, in their order, with even steps."""
    from scipy.interpolate import Akima1DInterpolator  # unlike a spline, it keeps straights straight

    around = np.concatenate([points[-3:], points, points[:3]])
    along = abs(np.diff(around, prepend=around[0])).cumsum()
    curve = Akima1DInterpolator(along, np.column_stack([around.real, around.imag]), method="makima")
    count = round(length / TILE_LENGTH)
    fine = curve(np.linspace(along[3], along[-3], 16 * count)) @ np.array([1, 1j])
    distance = abs(np.diff(fine, prepend=fine[0])).cumsum()
    return np.interp(np.linspace(0, distance[-1], count, endpoint=False), distance, fine) * length / distance[-1]


def centred(line: np.ndarray) -> np.ndarray:
    return line - complex(line.real.min() + line.real.max(), line.imag.min() + line.imag.max()) / 2
