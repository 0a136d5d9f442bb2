"""What a policy is shown of RND's predictor (Sovrano, arXiv:1905.07579)."""

from typing import Literal

import torch
from torch import Tensor, nn

from rlzoo.networks.layers import MLP, Init


class PredictorSummary(nn.Module):
    """One vector for all samples, made from a copy of the predictor's last layer.

    Each of the layer's rows, or columns, passes through one shared unit, and the results are joined with its biases.
    """

    weight: Tensor
    bias: Tensor

    def __init__(self, kind: Literal["rows", "columns"], shape: tuple[int, int], init: Init) -> None:
        super().__init__()
        self.by_rows = kind == "rows"
        self.register_buffer("weight", torch.zeros(shape))
        self.register_buffer("bias", torch.zeros(shape[0]))
        count, length = shape if self.by_rows else shape[::-1]
        self.unit = MLP(length, [1], "relu", init)
        self.dense = MLP(count + shape[0], [64] * self.by_rows, "relu", init)
        self.size = self.dense.size

    def forward(self, count: int, dtype: torch.dtype) -> Tensor:
        reduced = self.unit.forward((self.weight if self.by_rows else self.weight.T).to(dtype))
        return self.dense.forward(torch.cat([reduced.T, self.bias[None].to(dtype)], 1)).expand(count, -1)
