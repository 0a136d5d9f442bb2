"""Layers that compute in their input's precision, and how weights start."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ActivationName = Literal["relu", "leaky_relu", "tanh", "elu"]
Init = Literal["orthogonal", "glorot", "truncated_normal"]
TINY_INPUT = 8192  # elements; copying out the windows of so few takes less time than calling a convolution


def maxout(x: Tensor) -> Tensor:
    return x.unflatten(-1, (-1, 2)).amax(-1)


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "leaky_relu": partial(F.leaky_relu_, negative_slope=0.2),  # TensorFlow's slope; torch's is 0.01
    "tanh": torch.tanh_,
    "elu": F.elu_,
    "maxout": maxout,
}


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Return `x.to(dtype)`, but sooner if there is nothing to do."""
    return x if x.dtype == dtype else x.to(dtype)


def hidden_weight(outputs: int, inputs: int, init: Init, window: int = 1) -> nn.Parameter:
    """Return [outputs, inputs] starting weights. `window` is the area of a convolution's kernel."""
    weight = torch.empty(outputs, inputs)
    if init == "orthogonal":
        return nn.Parameter(nn.init.orthogonal_(weight, math.sqrt(2)))
    if init == "truncated_normal":  # cut at two deviations, which leaves 0.8796 of the spread
        return nn.Parameter(nn.init.trunc_normal_(weight) / (0.8796 * math.sqrt(inputs)))
    bound = math.sqrt(6 / (inputs + outputs * window))
    return nn.Parameter(weight.uniform_(-bound, bound))


def head_weight(outputs: int, inputs: int, init: Init, gain: float) -> nn.Parameter:
    """Return [outputs, inputs] starting weights whose rows are about `gain` long."""
    if init == "orthogonal":
        return nn.Parameter(nn.init.orthogonal_(torch.empty(outputs, inputs), gain))
    return nn.Parameter(F.normalize(torch.randn(outputs, inputs), dim=1) * gain)


class Dense(nn.Module):
    """A linear map. Its weights may be held more precisely than it computes."""

    tap: Callable[[Tensor, Tensor], Tensor] | None = None  # see `tapped`

    def __init__(self, weight: nn.Parameter) -> None:
        super().__init__()
        self.weight = weight
        self.bias = nn.Parameter(torch.zeros(len(weight)))

    def forward(self, x: Tensor) -> Tensor:
        y = F.linear(x, cast(self.weight, x.dtype), cast(self.bias, x.dtype))
        return self.tap(x, y) if self.tap else y


class Convolution(Dense):
    """A dense layer slid over [B, H, W, C]. Each row of its weights is a window, in that same order."""

    def __init__(self, channels: int, filters: int, kernel: int, stride: int, init: Init, cell: int = 1) -> None:
        super().__init__(hidden_weight(filters, kernel * kernel * channels, init, window=(kernel * cell) ** 2))
        self.kernel = kernel
        self.stride = stride

    def slide(self, x: Tensor) -> Tensor:
        # An exported program serves every batch size, so it cannot choose by this one.
        if not torch.compiler.is_exporting() and x.numel() <= TINY_INPUT and x.is_cpu:
            return self.forward(windows(x, (self.kernel, self.kernel), self.stride))
        weight = self.weight.to(x.dtype).view(len(self.weight), self.kernel, self.kernel, -1)
        y = F.conv2d(x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2), self.bias.to(x.dtype), self.stride)
        y = y.permute(0, 2, 3, 1)
        return self.tap(windows(x.detach(), (self.kernel, self.kernel), self.stride), y) if self.tap else y


def windows(x: Tensor, kernel: tuple[int, int], stride: int) -> Tensor:
    """Return a row for each place of a kernel on [B, H, W, C]."""
    return x.unfold(1, kernel[0], stride).unfold(2, kernel[1], stride).permute(0, 1, 2, 4, 5, 3).flatten(3)


@contextmanager
def tapped(network: nn.Module) -> Iterator[dict[Dense, tuple[Tensor, Tensor]]]:
    """Yield a record of each layer's latest input and output. A convolution's are [B, H, W, ...], a row a window."""
    layers = [module for module in network.modules() if isinstance(module, Dense)]
    seen = {}

    def note(layer: Dense, x: Tensor, y: Tensor) -> Tensor:
        seen[layer] = x, y
        return y.clone()  # for the activation to overwrite

    for layer in layers:
        layer.tap = partial(note, layer)
    try:
        yield seen
    finally:
        for layer in layers:
            del layer.tap


class MLP(nn.ModuleList):
    """Dense layers, each followed by the activation. With no widths it is the identity."""

    def __init__(self, inputs: int, widths: Sequence[int], activation: str, init: Init) -> None:
        sizes = [inputs, *widths]
        pieces = 2 if activation == "maxout" else 1  # each of its units is the greater of two
        super().__init__(Dense(hidden_weight(pieces * after, before, init)) for before, after in pairwise(sizes))
        self.activation = ACTIVATIONS[activation]
        self.size = sizes[-1]

    def forward(self, x: Tensor) -> Tensor:
        for layer in self:
            x = self.activation(layer.forward(x))  # a module's call costs as much as a small layer
        return x
