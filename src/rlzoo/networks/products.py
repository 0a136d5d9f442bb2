"""A layer on distinct patches, with each product of a row and a slice of the weights computed once.

Two windows that differ in one corner agree in the rest. A window's output is a sum over its positions, of the row there
times that position's weights. So only the distinct pairs of a position and a row are multiplied, which on game frames
is about half the work of multiplying the distinct windows. A dense layer is one window that covers the feature map.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlzoo.networks.layers import Dense

MIN_CHANNELS = 32  # with fewer, adding the products up costs more than it saves
MOST_PRODUCTS = 0.7  # the fraction of the dense form's products above which its one large multiplication is sooner


def suits(table: Tensor) -> bool:
    """In bf16, multiplying is cheap, and oneDNN would compile a kernel for each count of rows."""
    return table.dtype != torch.bfloat16 and table.shape[1] >= MIN_CHANNELS


def apply_layer(layer: Dense, table: Tensor, windows: np.ndarray, dense_windows: int) -> Tensor | None:
    """Return the layer's [N, F] outputs, or None if the dense form is cheaper.

    Args:
        table: [rows, C].
        windows: [N, positions] rows of the table.
        dense_windows: how many windows the dense form would multiply.
    """
    from rlzoo.networks.patch_kernels import name_pairs

    pairs, rows, counts = name_pairs(windows, len(table))
    if len(rows) > MOST_PRODUCTS * dense_windows * len(counts):
        return None
    weight = layer.weight.to(table.dtype).view(len(layer.weight), len(counts), -1)
    return _SumOfProducts.apply(table, weight, layer.bias.to(table.dtype), pairs, rows, counts.tolist())


class _SumOfProducts(torch.autograd.Function):
    """`weight` is [F, positions, C]. The last three arguments are from `name_pairs`."""

    @staticmethod
    def forward(
        ctx: Any, table: Tensor, weight: Tensor, bias: Tensor, pairs: np.ndarray, rows: np.ndarray, counts: list[int]
    ) -> Tensor:
        from rlzoo.networks.patch_kernels import sum_rows

        inputs = table.index_select(0, torch.from_numpy(rows.view(np.int32)))
        products = table.new_empty(len(rows), len(weight))
        _multiply_each(inputs.split(counts), weight.permute(1, 2, 0).unbind(), products.split(counts))
        ctx.save_for_backward(inputs, weight)
        ctx.naming = pairs, rows, counts
        ctx.table_shape = table.shape
        outputs = bias.repeat(len(pairs), 1)
        sum_rows(outputs.numpy(), pairs, products.numpy())
        return outputs

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        from rlzoo.networks.patch_kernels import add_rows, spread_rows

        inputs, weight = ctx.saved_tensors
        pairs, rows, counts = ctx.naming
        of_products = grad.new_zeros(len(rows), len(weight))
        spread_rows(of_products.numpy(), pairs, grad.contiguous().numpy())
        of_weight = torch.empty_like(weight)
        _multiply_each(of_products.T.split(counts, 1), inputs.split(counts), of_weight.unbind(1))
        of_table = None
        if ctx.needs_input_grad[0]:
            of_inputs = torch.empty_like(inputs)
            _multiply_each(of_products.split(counts), weight.unbind(1), of_inputs.split(counts))
            of_table = grad.new_zeros(ctx.table_shape)
            add_rows(of_table.numpy(), rows, of_inputs.numpy())
        return of_table, of_weight, grad.sum(0), None, None, None


def _multiply_each(lefts: Sequence[Tensor], rights: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    for left, right, output in zip(lefts, rights, outputs, strict=True):
        torch.mm(left, right, out=output)
