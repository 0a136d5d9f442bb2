"""The convolutional encoder."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from gymnasium import Space
from torch import Tensor, nn

from rlzoo.errors import ConfigError
from rlzoo.networks.config import Conv, NetworkConfig
from rlzoo.networks.layers import ACTIVATIONS, MLP, Dense, Init, hidden_weight
from rlzoo.networks.moments import Standardizer
from rlzoo.networks.preprocess import NormalizeObs
from rlzoo.spaces import image_layout, shape_of

_WORDS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


class Convolution(Dense):
    """A dense layer slid over [B, H, W, C]. Each row of its weights is a window, in that same order."""

    def __init__(self, channels: int, filters: int, kernel: int, stride: int, init: Init, cell: int = 1) -> None:
        super().__init__(hidden_weight(filters, kernel * kernel * channels, init, window=(kernel * cell) ** 2))
        self.kernel, self.stride = kernel, stride

    def slide(self, x: Tensor) -> Tensor:
        weight = self.weight.to(x.dtype).view(len(self.weight), self.kernel, self.kernel, -1)
        channels_last = F.conv2d(x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2), self.bias.to(x.dtype), self.stride)
        return channels_last.permute(0, 2, 3, 1)


class ImageEncoder(nn.Module):
    """Images, [B, ...] in any layout, to [B, size] features.

    The first convolution runs on cells as wide as its stride: 8x8 with stride 4 on 4x84x84 is the same function as
    2x2 with stride 1 on 64x21x21, and its gradient is cheaper there.
    """

    def __init__(self, config: NetworkConfig, space: Space, normalize: NormalizeObs | None = None) -> None:
        super().__init__()
        layout = image_layout(space) or ""
        sides = [layout.index("H"), layout.index("W")]
        order = [axis for axis in range(len(layout)) if axis not in sides] + sides
        self.order = [0] + [axis + 1 for axis in order]
        *others, height, width = (shape_of(space)[axis] for axis in order)
        self.shape = (math.prod(others), height, width)

        convs = next((c for c in (config.convs, config.small_convs) if c and _after(c, min(height, width)) > 0), None)
        if convs is None:
            raise ConfigError(f"Neither network.convs nor network.small_convs fits an image of {height}x{width}.")
        (filters, kernel, stride), *later = convs
        self.cell = cell = stride if kernel % stride == 0 else 1
        grid = (height // cell, width // cell, self.shape[0] * cell * cell)
        self.convs = nn.ModuleList([Convolution(grid[2], filters, kernel // cell, stride // cell, config.init, cell)])
        self.convs.extend(
            Convolution(before[0], *conv, config.init) for before, conv in zip(convs, later, strict=False)
        )
        flat = convs[-1][0] * _after(convs, height) * _after(convs, width)
        self.dense = MLP(flat, config.image_layers, config.activation, config.init)
        self.activation, self.size = ACTIVATIONS[config.activation], self.dense.size

        pixels = space.dtype == np.uint8
        self.scale = config.pixel_scale if pixels else 1.0
        self.standardizer = None
        if normalize:
            epsilon = normalize.pixel_epsilon if pixels else normalize.epsilon
            self.standardizer = Standardizer(grid, epsilon=epsilon, clip=normalize.clip)

    def forward(self, images: Tensor, dtype: torch.dtype) -> Tensor:
        cells = self.cells(images)
        x = self.standardizer(cells).to(dtype) if self.standardizer else cells.to(dtype, copy=True).mul_(self.scale)
        for conv in self.convs:
            x = self.activation(conv.slide(x))
        return self.dense(x.flatten(1))

    def fit(self, images: Tensor) -> None:
        """Update the normaliser from [T, B, ...] images. Neighbours in time are so alike that one in four will do."""
        if self.standardizer:
            self.standardizer.fit(self.cells(images[::4].flatten(0, 1)))

    def cells(self, images: Tensor) -> Tensor:
        """Return [B, H / cell, W / cell, C * cell * cell], still in the images' own type."""
        (channels, height, width), cell = self.shape, self.cell
        rows, columns = height // cell, width // cell
        x = images.permute(self.order).reshape(len(images), *self.shape)[..., : rows * cell, : columns * cell]
        if cell > 1:  # move each row of a cell as one word
            x = x.contiguous().view(_WORDS.get(cell * x.element_size(), x.dtype))
        x = x.unflatten(3, (columns, -1)).unflatten(2, (rows, cell)).permute(0, 2, 4, 1, 3, 5)
        return x.contiguous().view(-1).view(images.dtype).view(len(images), rows, columns, channels * cell * cell)


def _after(convs: Sequence[Conv], side: int) -> int:
    for _, kernel, stride in convs:
        side = max(0, (side - kernel) // stride + 1)
    return side
