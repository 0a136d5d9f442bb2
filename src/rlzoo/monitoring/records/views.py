"""An episode's steps as pictures, with a view of each observation entry side by side."""

import io
import math
from collections.abc import Iterator

import numpy as np
from gymnasium import Space
from PIL import Image, ImageOps

from rlzoo.monitoring.gallery import side_by_side
from rlzoo.monitoring.records.backlog import Steps
from rlzoo.spaces import Spaces, image_layout

SIDE = 200  # pixels. A view grows by the largest whole factor that keeps it within this.


def shown_part(rows: np.ndarray, space: Space) -> np.ndarray:
    """Return what is drawn of [T, ...] observations: an image's newest frame, [T, H, W, 1 or 3], or else [T, N]."""
    layout = image_layout(space)
    if layout is None:
        return rows.reshape(len(rows), -1)
    if layout.startswith("S"):  # a stack of frames
        rows = rows[:, -1]
    if layout == "HW":
        rows = rows[..., None]
    elif layout.endswith("CHW"):
        rows = np.moveaxis(rows, 1, -1)
    return rows if rows.shape[-1] == 3 else rows[..., -1:]


def frames(steps: Steps, spaces: Spaces, first: int) -> Iterator[np.ndarray]:
    """Yield an RGB picture for each step, of the moment before its action. Observations are their `shown_part`."""
    views = {"environment": _drawings(steps["picture"])} if steps["picture"] else {}
    for name in spaces:
        rows = steps[f"obs/{name}"]
        shades = _heat_maps(rows) if rows.ndim == 2 else _images(rows)
        views[f"{name} "] = map(_enlarged, shades)  # the space keeps it apart from the environment's own picture
    scores = np.cumsum(steps["raw_reward"]) - steps["raw_reward"]
    for t, (score, *pictures) in enumerate(zip(scores, *views.values(), strict=True), first):
        yield side_by_side(dict(zip(views, pictures, strict=True)), f"t {t}   score {score:.6g}")


def _drawings(files: list[bytes]) -> Iterator[Image.Image]:
    width, height = np.max([Image.open(io.BytesIO(file)).size for file in files], 0).tolist()  # text varies in size
    for file in files:
        picture = Image.open(io.BytesIO(file)).convert("RGB")
        yield ImageOps.expand(picture, (0, 0, width - picture.width, height - picture.height), "white")


def _images(rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each image, with the episode's greatest value as white. Grids of small codes would otherwise be black."""
    low = min(0.0, float(rows.min()))
    high = float(rows.max())
    for row in rows:
        yield np.broadcast_to((row - low) / (high - low or 1), (*row.shape[:2], 3))


def _heat_maps(rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield a cell for each number, in reading order: from blue through white to red, by its own largest size."""
    rows = rows.astype(np.float32)
    across = math.ceil(math.sqrt(rows.shape[1]))
    for row in rows / np.maximum(abs(rows).max(0), 1e-30):
        cells = 1 - np.stack([np.maximum(-row, 0), abs(row), np.maximum(row, 0)], -1)
        yield np.pad(cells, ((0, -len(row) % across), (0, 0)), constant_values=0.8).reshape(-1, across, 3)


def _enlarged(shades: np.ndarray) -> Image.Image:
    picture = Image.fromarray((np.nan_to_num(shades) * 255).round().astype(np.uint8))
    return ImageOps.scale(picture, max(1, SIDE // max(picture.size)), Image.Resampling.NEAREST)
