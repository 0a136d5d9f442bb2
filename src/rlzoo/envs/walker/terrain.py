"""From eight parameters and a random stream to the ground that is walked on."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

# These four are Gymnasium's.
STEP = 14 / 30  # in metres, between points of the ground
POINTS = 200
START_POINTS = 20  # which are flat
START_HEIGHT = 400 / 30 / 4

PIT_DEPTH = 4  # in steps
STAIR_WIDTH = 4  # in steps
THINNEST_BOX = 0.01  # in metres; Box2D cannot build a thinner one


class Terrain(NamedTuple):
    ground: np.ndarray  # [POINTS, 2] a line from left to right
    boxes: np.ndarray  # [N, 4, 2] the corners of stumps, stairs and the walls of pits

    @property
    def segments(self) -> np.ndarray:
        """Every edge, as [N, 2, 2] ends."""
        sides = np.stack([self.boxes, np.roll(self.boxes, 1, 1)], 2).reshape(-1, 2, 2)
        return np.concatenate([np.stack([self.ground[:-1], self.ground[1:]], 1), sides])


def ranges(parameters: np.ndarray) -> dict[str, np.ndarray]:
    """Return each obstacle's [..., 2] least and greatest size. It is absent where both are 0."""
    pairs = np.sort(parameters[..., 1:7].reshape(*parameters.shape[:-1], 3, 2))
    pairs = pairs * (pairs[..., 1:] >= np.array([[0.8], [0.2], [0.2]]))
    return dict(zip(("pit_gap", "stump_height", "stair_height"), np.moveaxis(pairs, -2, 0), strict=True))


def build(parameters: np.ndarray, rng: Generator) -> Terrain:
    """Alternate grass and obstacles. With a roughness of 1 and none of them, this is Gymnasium's plain terrain."""
    builder = _Builder(rng, float(parameters[0]), round(parameters[7]))
    kinds = {"pit_gap": builder.pit, "stump_height": builder.stump, "stair_height": builder.stairs}
    obstacles = [(kinds[name], pair) for name, pair in ranges(parameters).items() if pair[1]]
    builder.grass(START_POINTS)
    on_grass = True
    while len(builder.heights) < POINTS:
        length = int(rng.integers(5, 10))
        end = len(builder.heights) + length
        on_grass = not (on_grass and obstacles)
        if on_grass:
            builder.grass(length)
        else:
            add, pair = obstacles[rng.integers(len(obstacles))]
            add(rng.uniform(*pair), length)
    if end == POINTS:  # Gymnasium then draws the next length too, and the first push comes after it
        rng.integers(5, 10)
    return builder.terrain()


class _Builder:
    def __init__(self, rng: Generator, roughness: float, stair_count: int) -> None:
        self.rng = rng
        self.roughness = roughness
        self.stair_count = stair_count
        self.heights: list[float] = []
        self.shifts = np.zeros(2 * POINTS)  # of each point to the left
        self.boxes: list[tuple[float, float, float, float]] = []  # left, right, bottom, top
        self.y = START_HEIGHT
        self.slope = 0.0

    def grass(self, length: int) -> None:
        start = len(self.heights)
        if not start:  # the walker starts on level ground
            self.heights += [self.y] * length
            return
        self.heights.append(self.y)
        for bump in self.rng.uniform(-1, 1, min(length, POINTS - start) - 1).tolist():
            towards_start_height = (self.y < START_HEIGHT) - (self.y > START_HEIGHT)
            self.slope = 0.8 * self.slope + 0.01 * towards_start_height + bump / 30
            self.y += self.roughness * self.slope
            self.heights.append(self.y)

    def stump(self, height: float, length: int) -> None:
        self._box(0, 1, 0, height)
        self.heights += [self.y] * length

    def pit(self, gap: float, _length: int) -> None:
        for left in (0, 1 + gap):
            self._box(left, 1, -PIT_DEPTH, 0)
        self.heights += [self.y, *[self.y - PIT_DEPTH * STEP] * math.ceil(1 + gap), self.y]
        self.shifts[len(self.heights) - 1] = math.ceil(gap) - gap

    def stairs(self, height: float, _length: int) -> None:
        rise = height * (1 if self.rng.random() < 0.5 else -1)
        heights = [self.y]
        for stair in range(self.rng.integers(self.stair_count)):
            self._box(stair * STAIR_WIDTH, STAIR_WIDTH, stair * rise - height, stair * rise)
            heights += [self.y + (stair * rise + min(rise, 0)) * STEP] * STAIR_WIDTH
        self.heights = self.heights + heights
        self.y = heights[-1]

    def _box(self, offset: float, width: float, bottom: float, top: float) -> None:
        if (top - bottom) * STEP >= THINNEST_BOX:
            left = (len(self.heights) + offset) * STEP
            self.boxes.append((left, left + width * STEP, self.y + bottom * STEP, self.y + top * STEP))

    def terrain(self) -> Terrain:
        ground = np.column_stack([(np.arange(POINTS) - self.shifts[:POINTS]) * STEP, self.heights[:POINTS]])
        left, right, bottom, top = range(4)
        corners = [[left, bottom], [right, bottom], [right, top], [left, top]]
        return Terrain(ground, np.array(self.boxes).reshape(-1, 4)[:, corners])


def picture(terrain: Terrain) -> np.ndarray:
    """Return a side view of the first half, to scale, as [96, 384, 3]."""
    shown = terrain.ground[: POINTS // 2 + 1]
    fine = 3  # drawn larger and reduced, for smooth edges
    image = Image.new("RGB", (384 * fine, 96 * fine), (215, 215, 255))
    scale = 384 * fine / shown[-1, 0]
    draw = ImageDraw.Draw(image)
    middle = (shown[:, 1].min() + shown[:, 1].max()) / 2

    def pixels(points: np.ndarray) -> list[float]:
        return ((points - [0, middle]) * [scale, -scale] + [0, 0.55 * image.height]).ravel().tolist()

    draw.polygon([*pixels(shown), *image.size, 0, image.height], (102, 153, 76))
    for box in terrain.boxes:
        draw.polygon(pixels(box), "white", (90, 90, 90), 2)
    return np.asarray(image.reduce(fine))
