"""Acting on successive frames by computing only what has changed.

A few pixels in a hundred differ from one step of a game to the next. A layer is linear before its ReLU, so its sums for
the new frame are the old sums, plus the weights times the change in its input. Most inputs have not changed, or were
zero and still are. This is the same function as the dense form, within rounding.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rlzoo.networks.layers import Convolution, Dense

MIN_PIXELS = 16384  # smaller images go through the dense form about as soon
# For each precision that it takes: the fraction of changed cells above which the dense form is cheaper.
MOST_CHANGED = {torch.float32: 0.6, torch.bfloat16: 0.15}
LARGEST_BATCH = {torch.float32: 32, torch.bfloat16: 15}  # larger ones gain more from distinct patches
MOST_STEPS = 64  # from one dense pass to the next, so that rounding errors cannot pile up

# Takes cells, a precision and, for rows of cells, their places in the grid. Returns the first layer's input.
Scale = Callable[..., Tensor]


class Increments:
    """Runs ReLU layers on batches of images, and remembers the last. Their weights must not change meanwhile."""

    def __init__(self, layers: Sequence[Dense], scale: Scale) -> None:
        self.layers = [_Layer(layer) for layer in layers]
        self.scale = scale
        self.cells: np.ndarray = np.empty(0, np.uint8)  # the batch that the layers' sums are for
        self.steps = 0  # since the last dense pass

    @staticmethod
    def suits(layers: Sequence[Dense], pixels: int) -> bool:
        weights = [layer.weight for layer in layers]
        return pixels >= MIN_PIXELS and all(w.is_cpu and w.dtype in MOST_CHANGED and len(w) % 16 == 0 for w in weights)

    def forward(self, cells: Tensor, dtype: torch.dtype) -> Tensor:
        """Return the [B, size] output for uint8 [B, H, W, C]. Counts choose the form, so runs stay reproducible."""
        from rlzoo.networks.increment_kernels import changed_rows

        previous, self.cells = self.cells, cells.numpy().copy()
        self.steps += 1
        if previous.shape != self.cells.shape or self.steps > MOST_STEPS:
            previous = self._start_from_first(cells, dtype)
        _, height, width, channels = cells.shape
        rows = self.cells.reshape(-1, channels)
        changed = changed_rows(previous.reshape(rows.shape), rows)
        if len(changed) > MOST_CHANGED[dtype] * len(rows):
            return self._dense(cells, dtype)

        places = torch.from_numpy(changed % (height * width))
        inputs = self.scale(torch.from_numpy(rows[changed]), dtype, places).float().numpy()
        for layer in self.layers:
            changed, inputs = layer.update(changed, inputs)
        return torch.from_numpy(self.layers[-1].sums).flatten(1).relu().to(dtype)

    def _start_from_first(self, cells: Tensor, dtype: torch.dtype) -> np.ndarray:
        """Compute the first image in full, and return a batch of its copies. The others are mostly the same."""
        self._dense(cells[:1], dtype)
        for layer in self.layers:
            layer.inputs = layer.inputs.repeat(len(cells), 0)
            layer.sums = layer.sums.repeat(len(cells), 0)
        return self.cells[:1].repeat(len(cells), 0)

    def _dense(self, cells: Tensor, dtype: torch.dtype) -> Tensor:
        self.steps = 0
        x = self.scale(cells, dtype)
        for layer in self.layers:
            x = layer.start(x).relu()
        return x.flatten(1)


class _Layer:
    """A layer with its latest input and its sums before the ReLU. A dense one is a convolution with a single window."""

    def __init__(self, layer: Dense) -> None:
        self.layer = layer

    def start(self, x: Tensor) -> Tensor:
        """Return the sums for [B, H, W, C], from the dense form."""
        if isinstance(self.layer, Convolution):
            sums = self.layer.slide(x)
            self.kernel = (self.layer.kernel, self.layer.kernel)
            self.stride = (self.layer.stride, self.layer.stride)
        else:
            sums = self.layer.forward(x.flatten(1))[:, None, None]
            self.kernel = self.stride = (x.shape[1], x.shape[2])
        self.inputs = x.float().contiguous().numpy()
        self.sums = sums.float().contiguous().numpy()
        return sums

    def update(self, changed: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take new [N, C] inputs at these places in B * H * W. Return the places and values of the outputs reached."""
        from rlzoo.networks.increment_kernels import spread_changes

        return spread_changes(changed, inputs, self.inputs, self.weights, self.sums)

    @cached_property
    def weights(self) -> np.ndarray:
        """The weights by input, as `spread_changes` takes them. Those of bf16 are given as their bits."""
        weight = self.layer.weight
        height, width = self.kernel
        down, across = self.stride
        by_input = weight.T.contiguous().view(height, width, -1, len(weight))
        if self.kernel != self.stride:  # windows overlap, and the further into one an input is, the earlier that starts
            by_input = F.pad(by_input, (0, 0, 0, 0, 0, -width % across, 0, -height % down))
            by_input = by_input.unflatten(1, (-1, across)).unflatten(0, (-1, down)).flip(0, 2)
            by_input = by_input.permute(1, 3, 4, 0, 2, 5).contiguous()
        else:
            by_input = by_input[:, :, :, None, None]
        return (by_input.view(torch.uint16) if weight.dtype == torch.bfloat16 else by_input).numpy()
