"""Convolutions computed once for each distinct patch.

Most patches in a batch of game frames are equal. So a feature map is held as a table of distinct rows and a grid of
ids into it. A convolution gives equal windows of ids one new id, and multiplies only the distinct windows. This is the
same function as the dense form, with the same weights, in fewer operations.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlzoo.networks import products
from rlzoo.networks.gathering import gather
from rlzoo.networks.layers import Convolution, Dense
from rlzoo.runtime.capturing.recording import Untraceable, is_recording

MIN_BATCH = 16  # fewer images have too little in common to pay for the naming
MIN_CELLS = 4096  # and with fewer cells than this in a batch, the dense form is done before the naming would be
MAX_WINDOW = 256  # in words; the naming loop is compiled for each size
# The fractions of distinct windows and cells above which the dense form is cheaper.
MOST_WINDOWS = 0.9
MOST_CELLS = 0.6  # lower, as the windows made of them would hardly repeat


@dataclass
class Patches:
    """The feature map `table[ids]`."""

    table: Tensor  # [rows, C]
    ids: np.ndarray  # [B, H, W]

    def convolve(self, conv: Convolution) -> "Patches | None":
        """Return the convolution's output, or None if too few windows repeat."""
        batch, height, width = self.ids.shape
        corners, offsets = _windows(height, width, conv.kernel, conv.stride)
        by_products = products.suits(conv, self.table)  # which can repeat even where no window does
        named = _name(self.ids.reshape(batch, -1), corners.ravel(), offsets, False, 1 if by_products else MOST_WINDOWS)
        if named is None:
            return None
        ids, members, _ = named
        if by_products:
            table = products.apply_layer(conv, self.table, members, ids.size)
        else:
            table = conv.forward(gather(self.table, _padded(members).ravel()).view(-1, conv.weight.shape[1]))
        return None if table is None else Patches(table, ids.reshape(batch, *corners.shape))

    def connect(self, layer: Dense) -> Tensor:
        """Return a dense layer's output for the whole feature map."""
        maps = self.ids.reshape(len(self.ids), -1)
        output = products.apply_layer(layer, self.table, maps, len(maps)) if products.suits(layer, self.table) else None
        return layer.forward(self.dense().flatten(1)) if output is None else output

    def dense(self) -> Tensor:
        return gather(self.table, self.ids.ravel()).view(*self.ids.shape, -1)


def may_repeat(images: Tensor, cells_each: int) -> bool:
    """Return whether a batch is one in which distinct cells are looked for."""
    if torch.compiler.is_exporting():  # a traced program cannot call the naming loop
        return False
    is_large = len(images) >= MIN_BATCH and len(images) * cells_each >= MIN_CELLS
    return images.is_cpu and images.dtype == torch.uint8 and is_large


def distinct_cells(cells: Tensor, by_place: bool) -> tuple[Patches, Tensor] | None:
    """Return uint8 [B, H, W, C] as patches, with each row's place in H * W, or None if the dense form suits it better.

    `by_place` keeps equal cells at different places apart, for a normaliser that treats them differently.
    """
    batch, height, width, channels = cells.shape
    if not may_repeat(cells, height * width):
        return None
    if is_recording():
        raise Untraceable("convolves only distinct patches, which no graph could do")
    word = math.gcd(channels, 8)
    grids = cells.numpy().reshape(batch, -1).view(f"u{word}")
    words = channels // word
    named = _name(grids, np.arange(0, grids.shape[1], words), tuple(range(words)), by_place, MOST_CELLS)
    if named is None:
        return None
    ids, contents, places = named
    table = torch.from_numpy(contents.view(np.uint8))
    return Patches(table, ids.reshape(batch, height, width)), torch.from_numpy(places)


def _name(
    grids: np.ndarray, corners: np.ndarray, offsets: tuple[int, ...], by_place: bool, most_distinct: float
) -> Any:
    """Name windows, or return None. Counts decide, never a timer, so that runs stay reproducible."""
    from rlzoo.networks.patch_kernels import name_windows  # Numba is slow to import, and most actors never need it

    if len(offsets) > MAX_WINDOW:
        return None
    named = name_windows(grids, corners, offsets, by_place, int(most_distinct * len(grids) * len(corners)))
    return named if len(named[0]) else None


@cache
def _windows(height: int, width: int, kernel: int, stride: int) -> tuple[np.ndarray, tuple[int, ...]]:
    """Return the [rows, columns] corners of a convolution's windows in a flattened grid, and one window's offsets."""
    places = np.arange(height * width).reshape(height, width)
    corners = places[: height - kernel + 1 : stride, : width - kernel + 1 : stride]
    return corners.copy(), tuple(places[:kernel, :kernel].ravel().tolist())


def _padded(rows: np.ndarray) -> np.ndarray:
    """Round the number of rows up to one of a few sizes, since oneDNN compiles a kernel for each new shape."""
    step = 1 << max(5, len(rows).bit_length() - 4)
    return np.concatenate([rows, np.zeros((-len(rows) % step, rows.shape[1]), rows.dtype)])
