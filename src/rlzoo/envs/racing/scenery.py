"""Drawing a track, in Gymnasium's colours but straight at the size wanted. Every shape is a quadrilateral."""

import numpy as np

from rlzoo.envs.racing.track import SIDE, Track
from rlzoo.runtime.jit import jit

FINE = 2  # samples each way for a pixel
PATCH = SIDE / 20  # the side of the lighter squares of grass
MARGIN = 100.0  # of grass round a circuit that is larger than the usual field


def rgb(red: int, green: int, blue: int) -> int:
    return red | green << 8 | blue << 16


def rectangles(left: np.ndarray, bottom: np.ndarray, right: np.ndarray, top: np.ndarray) -> np.ndarray:
    """Return [..., 4] corners."""
    return np.stack(np.broadcast_arrays(left + 1j * bottom, right + 1j * bottom, right + 1j * top, left + 1j * top), -1)


BLACK = rgb(0, 0, 0)
WHITE = rgb(255, 255, 255)
RED = rgb(255, 0, 0)
ROAD = rgb(102, 102, 102)
GRASS = rgb(102, 204, 102)
LIGHT_GRASS = rgb(102, 230, 102)
_FRESH_ROAD = np.array([rgb(*[shade] * 3) for shade in (102, 104, 107)])


class Scenery:
    """All that stands still, from the bottom layer up. `colours[first_tile + i]` is that of tile i."""

    def __init__(self, track: Track) -> None:
        self.extent = float(abs(track.centre.view(float)).max())
        self.field = max(SIDE, self.extent + MARGIN)  # its half-width
        field = self.field * np.array([[-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]])

        reach = round(self.field / PATCH) // 2  # in patches, each way from the middle
        offsets = PATCH * np.arange(-2 * reach, 2 * reach, 2)
        x, y = np.meshgrid(offsets, offsets)
        patches = rectangles(x, y, x + PATCH, y + PATCH).reshape(-1, 4)

        kerbs = track.kerbs()
        self.quads = np.concatenate([field, patches, track.tiles, kerbs.quads])
        self.first_tile = 1 + len(patches)
        road = np.resize(_FRESH_ROAD, len(track.tiles))
        stripes = np.where(kerbs.tiles % 2, RED, WHITE)
        self.colours = np.concatenate([[GRASS], np.full(len(patches), LIGHT_GRASS), road, stripes]).astype(np.uint32)

    def overview(self, size: int = 160) -> np.ndarray:
        canvas = new_canvas(size, size)
        scale = size * FINE / (2 * max(self.extent, SIDE / 2) + 24)
        paint(canvas, self.quads, self.colours, 0j, 1 + 0j, scale, scale, size * FINE * (0.5 + 0.5j))
        return reduced(canvas)


def new_canvas(height: int, width: int) -> np.ndarray:
    return np.zeros((height * FINE, width * FINE), np.uint32)


def reduced(canvas: np.ndarray) -> np.ndarray:
    """Return a canvas as [H, W, 3]."""
    import cv2

    channels = canvas.view(np.uint8).reshape(*canvas.shape, 4)
    size = (canvas.shape[1] // FINE, len(canvas) // FINE)
    return cv2.cvtColor(cv2.resize(channels, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGBA2RGB)


@jit()
def paint(
    canvas: np.ndarray,
    quads: np.ndarray,
    colours: np.ndarray,
    eye: complex,
    turn: complex,
    across: float,
    up: float,
    at: complex,
) -> None:
    """Fill those of [N, 4] quadrilaterals that are in view.

    The point `eye` lands on the canvas `at` (column, row). The rest is turned about it, and scaled `across` and `up`.
    """
    height, width = canvas.shape
    xs, ys = np.empty(4), np.empty(4)
    for n in range(len(quads)):
        for corner in range(4):
            seen = (quads[n, corner] - eye) * turn
            xs[corner] = at.real + across * seen.real
            ys[corner] = at.imag - up * seen.imag
        top = min(ys[0], ys[1], ys[2], ys[3])
        bottom = max(ys[0], ys[1], ys[2], ys[3])
        if max(xs[0], xs[1], xs[2], xs[3]) < 0 or min(xs[0], xs[1], xs[2], xs[3]) > width or bottom < 0:
            continue
        for row in range(max(0, int(top + 0.5)), min(height, int(bottom + 0.5))):
            y = row + 0.5
            left = float(width)
            right = 0.0
            for a in range(4):
                b = (a + 1) % 4
                if (ys[a] < y) != (ys[b] < y):
                    x = xs[a] + (y - ys[a]) * (xs[b] - xs[a]) / (ys[b] - ys[a])
                    left = min(left, x)
                    right = max(right, x)
            canvas[row, max(0, int(left + 0.5)) : min(width, int(right + 0.5))] = colours[n]
