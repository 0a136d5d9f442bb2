"""Image trunks whose convolutions are padded, as TensorFlow's "same" does. Each takes [B, C, H, W] to [B, size]."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.layers import ACTIVATIONS, Dense, Init, hidden_weight, windows


def _same(x: Tensor, kernel: Sequence[int], stride: int, value: float = 0.0) -> Tensor:
    """Pad so that the output has ceil(size / stride) cells. An odd one goes at the bottom and right."""
    down, across = (max(0, k - 1 - (size - 1) % stride) for size, k in zip(x.shape[2:], kernel, strict=True))
    return F.pad(x, (across // 2, across - across // 2, down // 2, down - down // 2), value=value)


class Conv(Dense):
    def __init__(self, channels: int, filters: int, kernel: tuple[int, int], stride: int, init: Init) -> None:
        area = kernel[0] * kernel[1]
        super().__init__(hidden_weight(filters, area * channels, init, window=area))
        self.kernel = kernel
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        x = _same(x, self.kernel, self.stride)
        weight = self.weight.to(x.dtype).view(len(self.weight), *self.kernel, -1).permute(0, 3, 1, 2)
        y = F.conv2d(x, weight, self.bias.to(x.dtype), self.stride)
        if not self.tap:
            return y
        return self.tap(windows(x.detach().movedim(1, 3), self.kernel, self.stride), y.movedim(1, 3)).movedim(3, 1)


class Apply(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


class Pool(nn.Module):
    def __init__(self, kernel: int, stride: int) -> None:
        super().__init__()
        self.kernel = (kernel, kernel)
        self.stride = stride

    def forward(self, x: Tensor) -> Tensor:
        return F.max_pool2d(_same(x, self.kernel, self.stride, -torch.inf), self.kernel, self.stride)


class Skip(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Branches(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], 1)


def _greatest(x: Tensor) -> Tensor:
    return x.amax((2, 3))


def padded_trunk(config: NetworkConfig, channels: int) -> nn.Module:
    init = config.conv_init or config.init
    activation = Apply(ACTIVATIONS[config.activation])

    def stack(*convs: tuple[int, tuple[int, int], int]) -> list[nn.Module]:
        layers: list[nn.Module] = []
        inputs = channels
        for filters, kernel, stride in convs:
            layers += [Conv(inputs, filters, kernel, stride, init), activation]
            inputs = filters
        return layers

    def tower(first: int, second: int, last: nn.Module, pool: int = 1) -> nn.Module:
        pooling = [Pool(pool, pool)] if pool > 1 else []
        return nn.Sequential(*pooling, *stack((first, (3, 3), 1), (second, (3, 3), 1)), last)

    def residual_block(width: int) -> nn.Module:
        return Skip(nn.ReLU(), Conv(width, width, (3, 3), 1, init), nn.ReLU(), Conv(width, width, (3, 3), 1, init))

    def impala_section(inputs: int, filters: int) -> list[nn.Module]:
        return [Conv(inputs, filters, (3, 3), 1, init), Pool(3, 2), residual_block(filters), residual_block(filters)]

    match config.padded_trunk:
        case "towers":
            return Branches(tower(first, 32, Apply(_greatest), pool) for first, pool in ((64, 1), (32, 2), (32, 4)))
        case "hybrid_towers":
            return Branches([tower(64, 32, Apply(_greatest)), tower(16, 8, nn.Flatten())])
        case "text":
            return nn.Sequential(*stack((16, (1, 3), 1)), nn.Flatten())
        case "impala":  # Espeholt et al., arXiv:1802.01561
            layers = [*impala_section(channels, 16), *impala_section(16, 32), *impala_section(32, 32)]
            return nn.Sequential(*layers, nn.ReLU(), nn.Flatten())
    return nn.Sequential(*stack(*((filters, (k, k), stride) for filters, k, stride in config.convs)), nn.Flatten())
