"""The eight image augmentations of Raileanu et al. (arXiv:2006.12862), on whole batches.

Each takes and returns uint8 [N, frames, colours, H, W], with 1 or 3 colours. A sample's frames get the same
random choices, which are drawn on the host. Sizes are the paper's for 64 by 64, scaled to the image.
"""

import math
from collections.abc import Callable
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

Name = Literal["crop", "random_conv", "grayscale", "flip", "rotate", "cutout", "cutout_color", "color_jitter"]
_YIQ = torch.tensor([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])


def augment(name: Name, images: Tensor, layout: str) -> Tensor:
    """Return changed copies of [N, ...] images whose axes `layout` names, as `image_layout` does."""
    order = [0, *(1 + layout.index(axis) for axis in "SCHW" if axis in layout)]
    planes = images.permute(order)
    colours = 3 if "C" in layout and planes.shape[-3] % 3 == 0 else 1
    changed = AUGMENTATIONS[name](planes.reshape(len(images), -1, colours, *planes.shape[-2:]))
    return changed.reshape(planes.shape).permute([order.index(axis) for axis in range(len(order))]).contiguous()


def crop(x: Tensor) -> Tensor:
    """Shift the image, and repeat its edges into the gap."""
    height, width = x.shape[-2:]
    down, across = (max(1, round(side * 12 / 64)) for side in x.shape[-2:])
    padded = F.pad(x.flatten(1, 2), (across, across, down, down), "replicate")
    rows, columns = (
        torch.randint(2 * reach + 1, (len(x),)).to(x.device, non_blocking=True) for reach in (down, across)
    )
    samples = torch.arange(len(x), device=x.device)
    return padded.unfold(2, height, 1).unfold(3, width, 1)[samples, :, rows, columns].view(x.shape)


def random_conv(x: Tensor) -> Tensor:
    """Filter each sample by a random 3 by 3 kernel. Bytes have no sign, so the result is its magnitude."""
    count, frames, colours = x.shape[:3]
    kernels = torch.randn(count * colours, colours, 3, 3).div_(math.sqrt(9 * colours)).to(x.device, non_blocking=True)
    filtered = F.conv2d(x.transpose(0, 1).flatten(1, 2).float(), kernels, padding=1, groups=count)
    return _bytes(filtered.abs_()).view(frames, count, *x.shape[2:]).transpose(0, 1)


def grayscale(x: Tensor) -> Tensor:
    return x if x.shape[2] == 1 else _bytes(_recoloured(x.float(), _YIQ[0].expand(len(x), 3, 3)))


def flip(x: Tensor) -> Tensor:
    """Turn half of the samples upside down."""
    return _by_group(x, [torch.clone, lambda some: some.flip(3)])


def rotate(x: Tensor) -> Tensor:
    """Turn by a multiple of a right angle, or of two if the image is not square."""
    turns = range(0, 4, 1 if x.shape[3] == x.shape[4] else 2)
    return _by_group(x, [lambda some, k=k: some.rot90(k, (3, 4)) for k in turns])  # type: ignore[misc]


def cutout(x: Tensor) -> Tensor:
    return x * ~_boxes(x)


def cutout_color(x: Tensor) -> Tensor:
    colour = torch.randint(255, (len(x), 1, x.shape[2], 1, 1), dtype=torch.uint8)
    return torch.where(_boxes(x), colour.to(x.device, non_blocking=True), x)


def color_jitter(x: Tensor) -> Tensor:
    """Scale contrast, brightness and saturation by 0.6 to 1.4, and turn the hue by up to 0.35 of a circle."""
    contrast, brightness, saturation = 0.6 + 0.8 * torch.rand(3, len(x), 1, 1, 1, 1)
    y = x.float()
    gain, shift = torch.stack([contrast * brightness, 1 / contrast - 1]).to(x.device, non_blocking=True)
    y = y.mul_(gain).add_(y.mean((1, 3, 4), keepdim=True) * shift)
    if x.shape[2] == 3:
        turn = torch.polar(saturation.flatten(), (torch.rand(len(x)) - 0.5) * math.tau * 255 / 360)
        chroma = torch.stack([turn.real, -turn.imag, turn.imag, turn.real], 1).view(-1, 2, 2)
        change = F.pad(chroma, (1, 0, 1, 0)) + torch.diag(torch.tensor([1.0, 0, 0]))
        y = _recoloured(y, _YIQ.inverse() @ change @ _YIQ)
    return _bytes(y)


def _boxes(x: Tensor) -> Tensor:
    """Return [N, 1, 1, H, W], true in a box. As in the authors' code, a larger one lies further down and right."""

    def span(side: int, pivot: int) -> Tensor:
        size = torch.randint(7, 22, (len(x), 1))
        places = (torch.arange(side) + 0.5) * 64 / side
        return ((pivot + size <= places) & (places < pivot + 2 * size)).to(x.device, non_blocking=True)

    return (span(x.shape[3], 12)[:, :, None] & span(x.shape[4], 24)[:, None])[:, None, None]


def _by_group(x: Tensor, changes: list[Callable[[Tensor], Tensor]]) -> Tensor:
    result = torch.empty_like(x)
    groups = torch.randint(len(changes), (len(x),))
    for group, change in enumerate(changes):
        rows = (groups == group).nonzero()[:, 0].to(x.device, non_blocking=True)
        result.index_copy_(0, rows, change(x.index_select(0, rows)))
    return result


def _recoloured(x: Tensor, matrices: Tensor) -> Tensor:
    return (matrices.to(x.device, non_blocking=True)[:, None] @ x.flatten(3)).view(x.shape)


def _bytes(x: Tensor) -> Tensor:
    return x.add_(0.5).clamp_(0, 255).to(torch.uint8)


AUGMENTATIONS: dict[Name, Callable[[Tensor], Tensor]] = {
    "crop": crop,
    "random_conv": random_conv,
    "grayscale": grayscale,
    "flip": flip,
    "rotate": rotate,
    "cutout": cutout,
    "cutout_color": cutout_color,
    "color_jitter": color_jitter,
}
