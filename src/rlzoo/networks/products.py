"""A layer on distinct patches, with each product of a row and a slice of the weights computed once.

Two windows that differ in one corner agree in the rest. A window's output is a sum over its positions, of the row there
times that position's weights. So only the distinct pairs of a position and a row are multiplied, which on game frames
is about half the work of multiplying the distinct windows. A dense layer is one window that covers the feature map.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from rlzoo.networks.gathering import gather, gather_sums
from rlzoo.networks.layers import Dense

MIN_CHANNELS = 32  # with fewer, adding the products up costs more than it saves
MOST_PRODUCTS = 0.7  # the fraction of the dense form's products above which its one large multiplication is sooner


def suits(layer: Dense, table: Tensor) -> bool:
    """`grouped_mm` needs rows of whole 16-byte words. In bf16, oneDNN would compile a kernel for each group's size."""
    channels = table.shape[1]
    return table.dtype == torch.float32 and channels >= MIN_CHANNELS and channels % 4 == len(layer.weight) % 4 == 0


def apply_layer(layer: Dense, table: Tensor, windows: np.ndarray, dense_windows: int) -> Tensor | None:
    """Return the layer's [N, F] outputs, or None if the dense form is cheaper.

    Args:
        table: [rows, C].
        windows: [N, positions] rows of the table.
        dense_windows: how many windows the dense form would multiply.
    """
    from rlzoo.networks.patch_kernels import name_pairs

    pairs, rows, ends = name_pairs(windows, len(table))
    if len(rows) > MOST_PRODUCTS * dense_windows * len(ends):
        return None
    by_position = layer.weight.view(len(layer.weight), len(ends), -1).permute(1, 2, 0)
    # One call for all positions, since the learner's threads would contend for the GIL between separate ones.
    products = F.grouped_mm(gather(table, rows), by_position, offs=torch.from_numpy(ends))
    return gather_sums(products, pairs).add_(layer.bias)
