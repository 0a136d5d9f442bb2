"""The convolutional encoder."""

import math
from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn

from rlzoo.errors import ConfigError
from rlzoo.networks.config import Conv, NetworkConfig
from rlzoo.networks.increments import LARGEST_BATCH, Increments
from rlzoo.networks.layers import ACTIVATIONS, MLP, Convolution, Dense
from rlzoo.networks.moments import Standardizer
from rlzoo.networks.padded_trunks import padded_trunk
from rlzoo.networks.patches import Patches, distinct_cells, may_repeat
from rlzoo.networks.preprocess import NormalizeObs
from rlzoo.runtime.capturing import detour
from rlzoo.spaces import image_layout, shape_of

_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}  # torch cannot gather every type


class ImageEncoder(nn.Module):
    """Images, [B, ...] in any layout, to [B, size] features.

    The first convolution runs on cells as wide as its stride: 8x8 with stride 4 on 4x84x84 is the same function as
    2x2 with stride 1 on 64x21x21, and its gradient is cheaper there. On a CPU, large batches of uint8
    images go through the convolutions as distinct patches.
    """

    order: Tensor
    increments: Increments | None = None

    def __init__(self, config: NetworkConfig, space: Space, normalize: NormalizeObs | None = None) -> None:
        super().__init__()
        layout = layout_for(config, space) or ""
        shape = shape_of(space)
        sides = [layout.index("H"), layout.index("W")]
        convs = [] if config.padded_trunk else _fitting(config, *(shape[axis] for axis in sides))
        cell = _cell_side(convs)
        lengths = [_covered(convs, shape[axis]) if config.pad_images else shape[axis] for axis in sides]
        order = _cell_order(shape, sides, lengths, cell)
        self.grid = grid = order.shape
        self.word, words = _in_words(order.ravel(), math.prod(shape), space.dtype == np.uint8)
        self.in_order = np.array_equal(order.ravel(), np.arange(math.prod(shape)))
        self.register_buffer("order", torch.from_numpy(words), persistent=False)
        self.convs = nn.ModuleList()
        self.trunk = None
        init = config.conv_init or config.init
        if convs:
            (filters, kernel, stride), *later = convs
            self.convs.append(Convolution(grid[2], filters, kernel // cell, stride // cell, init, cell))
            self.convs.extend(Convolution(before[0], *conv, init) for before, conv in zip(convs, later, strict=False))
            flat = convs[-1][0] * math.prod(_after(convs, length) for length in lengths)
        else:
            self.trunk = padded_trunk(config, grid[2])
            flat = self.trunk(torch.zeros(1, grid[2], *grid[:2])).shape[1]
        activation = config.image_layer_activation or config.activation
        self.dense = MLP(flat, config.image_layers, activation, config.init)
        self.activation = ACTIVATIONS[config.activation]
        self.size = self.dense.size

        pixels = space.dtype == np.uint8
        self._is_relu_on_pixels = pixels and bool(convs) and config.activation == activation == "relu"
        self.scale = config.pixel_scale if pixels else 1.0
        self.shift = config.pixel_shift if pixels else 0.0
        self.standardizer = None
        if normalize:
            epsilon = normalize.pixel_epsilon if pixels else normalize.epsilon
            self.standardizer = Standardizer(grid, epsilon=epsilon, clip=normalize.clip)

    def forward(self, images: Tensor, dtype: torch.dtype) -> Tensor:
        if self.trunk is None and may_repeat(images, self.grid[0] * self.grid[1]) and torch.is_grad_enabled():
            return detour.through(partial(self._features, images, dtype))
        return self._features(images, dtype)

    def _features(self, images: Tensor, dtype: torch.dtype) -> Tensor:
        cells = self.cells(images)
        if self.increments and len(cells) <= LARGEST_BATCH[dtype]:
            return self.increments.forward(cells, dtype)
        convs = cast("list[Convolution]", [*self.convs])
        if self.trunk is not None:
            x = self.trunk(self._scaled(cells, dtype).permute(0, 3, 1, 2))
        elif not convs[0].tap and (distinct := distinct_cells(cells, self.standardizer is not None)):
            patches, places = distinct
            patches.table = self._scaled(patches.table, dtype, places)
            # Deeper windows see more of the image and repeat less, so once a layer is dense the rest are too.
            while convs and (output := patches.convolve(convs[0])):
                patches = Patches(self.activation(output.table), output.ids)
                del convs[0]
            if self.dense and not convs:
                return self._dense_layers(patches)
            x = patches.dense()
        else:
            x = self._scaled(cells, dtype)
        for conv in convs:
            x = self.activation(conv.slide(x))
        return self.dense.forward(x.flatten(1))

    def _dense_layers(self, patches: Patches) -> Tensor:
        first, *later = cast("list[Dense]", [*self.dense])
        x = self.dense.activation(patches.connect(first))
        for layer in later:
            x = self.dense.activation(layer.forward(x))
        return x

    def follow_frames(self) -> None:
        """In an actor: compute only what changes from one call to the next. Call it anew whenever weights change."""
        layers = cast("list[Dense]", [*self.convs, *self.dense])
        if self._is_relu_on_pixels and Increments.suits(layers, math.prod(self.grid)):
            self.increments = Increments(layers, self._scaled)

    def _scaled(self, cells: Tensor, dtype: torch.dtype, places: Tensor | None = None) -> Tensor:
        if self.standardizer:
            return self.standardizer.forward(cells, places).to(dtype)
        scaled = cells.to(dtype, copy=True).mul_(self.scale)
        return scaled.add_(self.shift) if self.shift else scaled

    def fit(self, images: Tensor) -> None:
        """Update the normaliser from [T, B, ...] images. Neighbours in time are so alike that one in four will do."""
        if self.standardizer:
            self.standardizer.fit(self.cells(images[::4].flatten(0, 1)))

    def cells(self, images: Tensor) -> Tensor:
        """Return [B, H / cell, W / cell, C * cell * cell], still in the images' own type."""
        if self.in_order:
            return images.reshape(-1, *self.grid).contiguous()
        flat = images.reshape(len(images), -1)
        if torch.compiler.is_exporting():  # ONNX cannot read bytes as another type
            order = _in_pixels(self.order) if self.word else self.order
            return flat.index_select(1, order).view(-1, *self.grid)
        flat = flat.contiguous().view(self.word or _SIGNED[images.element_size()])
        return flat.gather(1, self.order.expand(len(images), -1)).view(images.dtype).view(-1, *self.grid)


def layout_for(config: NetworkConfig, space: Space) -> str | None:
    return image_layout(space, 1) if config.padded_trunk and len(shape_of(space)) > 2 else image_layout(space)


def fits(convs: Sequence[Conv], space: Space) -> bool:
    """Return whether an image is large enough for these convolutions."""
    layout = image_layout(space) or ""
    return _after(convs, min(shape_of(space)[layout.index(side)] for side in "HW")) > 0


def _fitting(config: NetworkConfig, height: int, width: int) -> Sequence[Conv]:
    for convs in (config.convs, config.small_convs):
        if convs and _after(convs, min(height, width)) > 0:
            return convs
    raise ConfigError(f"Neither network.convs nor network.small_convs fits an image of {height}x{width}.")


def _cell_side(convs: Sequence[Conv]) -> int:
    """Return the first convolution's stride if its kernel is a whole number of strides, and otherwise 1."""
    if not convs:
        return 1
    _, kernel, stride = convs[0]
    return stride if kernel % stride == 0 else 1


def _covered(convs: Sequence[Conv], side: int) -> int:
    """Return the least length, from `side` up, of which the convolutions' strides leave nothing over."""
    for _, kernel, stride in convs:
        side = math.ceil((side - kernel) / stride) + 1
    for _, kernel, stride in reversed(convs):
        side = (side - 1) * stride + kernel
    return side


def _cell_order(shape: tuple[int, ...], sides: list[int], lengths: list[int], cell: int) -> np.ndarray:
    """Return where each cell's elements are in a flattened image, [rows, columns, elements], in the image's order.

    A side grows to its length by showing its last pixels again. As a block, they can still be moved in whole words.
    """
    places = np.moveaxis(np.arange(math.prod(shape)).reshape(shape), sides, [0, 1])
    for axis, length in enumerate(lengths):
        side = places.shape[axis]
        places = places.take(np.r_[:side, 2 * side - length : side].clip(min=0), axis)
    rows = places.shape[0] // cell
    columns = places.shape[1] // cell
    cells = places[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell, -1).swapaxes(1, 2)
    cells = cells.reshape(rows, columns, -1)
    return np.ascontiguousarray(cells[..., cells[0, 0].argsort()])


def _in_words(order: np.ndarray, size: int, pixels: bool) -> tuple[torch.dtype | None, np.ndarray]:
    """Return a type that moves four pixels at once and the order in that type, where they lie in whole words."""
    if pixels and size % 4 == 0 and len(order) % 4 == 0:
        words = order[::4] // 4
        if np.array_equal(words[:, None] * 4 + np.arange(4), order.reshape(-1, 4)):
            return torch.int32, words
    return None, order


def _in_pixels(words: Tensor) -> Tensor:
    """Return the order of pixels that an order of words from `_in_words` stands for."""
    return (4 * words[:, None] + torch.arange(4, device=words.device)).flatten()


def _after(convs: Sequence[Conv], side: int) -> int:
    for _, kernel, stride in convs:
        side = max(0, (side - kernel) // stride + 1)
    return side
