"""Tanh by NumPy, whose own is ten times faster than torch's on a CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rlzoo.runtime.capturing.recording import is_recording


def numpy_suits(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and not (torch.compiler.is_exporting() or is_recording())


def tanh_(x: Tensor) -> Tensor:
    """Return tanh, overwriting `x`."""
    if x.requires_grad or not numpy_suits(x):
        return x.tanh_()
    array = x.numpy()
    np.tanh(array, array)
    return x


class TanhLayers(torch.autograd.Function):
    """Dense layers with tanh, as one node of the graph. For small ones, each further node costs as much as a layer."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, *parameters: Tensor) -> Tensor:
        """`parameters` holds each layer's weight, then its bias."""
        outputs = _outputs(x, parameters)
        ctx.save_for_backward(*parameters, *outputs)
        return outputs[-1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        wanted = ctx.needs_input_grad
        saved = ctx.saved_tensors
        gradients = list[Tensor]()
        parameters = saved[: len(wanted) - 1]
        outputs = saved[len(wanted) - 1 :]
        if torch.is_grad_enabled():  # for second derivatives, which need the inner layers' outputs in the graph
            outputs = _outputs(outputs[0], parameters)
        for layer in reversed(range(len(outputs) - 1)):
            x = outputs[layer]
            gradient = torch.ops.aten.tanh_backward.default(gradient, outputs[layer + 1])
            is_narrow = x.shape[1] < gradient.shape[1]  # MKL is three times slower with a narrow second factor
            weight_gradient = x.t().mm(gradient).t() if is_narrow else gradient.t().mm(x)
            gradients[:0] = [weight_gradient, gradient.sum(0)]
            if layer or wanted[0]:
                gradient = gradient.mm(parameters[2 * layer])
        return gradient if wanted[0] else None, *gradients


def _outputs(x: Tensor, parameters: Sequence[Tensor]) -> list[Tensor]:
    """Return the input, and each layer's output."""
    outputs = [x]
    for weight, bias in zip(parameters[::2], parameters[1::2], strict=True):
        outputs.append(tanh_(F.linear(outputs[-1], weight, bias)))
    return outputs
