"""Picking rows of a table on the CPU, with gradients that are sooner than those of torch's indexing."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


def gather(table: Tensor, index: np.ndarray) -> Tensor:
    return _Gather.apply(table, index)


def gather_sums(table: Tensor, index: np.ndarray) -> Tensor:
    """Return `table[index].sum(1)` for [N, K] indices."""
    return _GatherSums.apply(table, index)


class _Gather(torch.autograd.Function):
    """`table[index]`. Thousands of gradients meet in a background row, so they are never summed in bf16."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, index: np.ndarray) -> Tensor:
        ctx.index = index
        ctx.shape = table.shape
        return table.index_select(0, torch.from_numpy(index.view(np.int32)))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        from rlzoo.networks.patch_kernels import add_rows

        rows = grad.contiguous()
        total = torch.zeros(ctx.shape, dtype=torch.promote_types(grad.dtype, torch.float32))
        add_rows(total.numpy(), ctx.index, (rows.view(torch.uint16) if grad.dtype == torch.bfloat16 else rows).numpy())
        return total.to(grad.dtype), None


class _GatherSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, index: np.ndarray) -> Tensor:
        from rlzoo.networks.patch_kernels import sum_rows

        ctx.index = index
        ctx.shape = table.shape
        sums = table.new_zeros(len(index), table.shape[1])
        sum_rows(sums.numpy(), index, table.detach().numpy())
        return sums

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        from rlzoo.networks.patch_kernels import spread_rows

        total = grad.new_zeros(ctx.shape)
        spread_rows(total.numpy(), ctx.index, grad.contiguous().numpy())
        return total, None
