"""The layers that policy and value each have to themselves."""

import torch
from torch import Tensor, nn

from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.layers import MLP, Dense, head_weight


class Residual(nn.Module):
    """h + relu(W h), as in RND's network (Burda et al., arXiv:1810.12894)."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.layer = Dense(head_weight(size, size, "orthogonal", 0.1))

    def forward(self, x: Tensor) -> Tensor:
        return x + torch.relu(self.layer.forward(x))


def make_tower(config: NetworkConfig, inputs: int) -> MLP | Residual:
    if config.residual_towers:
        return Residual(inputs)
    return MLP(inputs, config.towers, config.tower_activation or config.activation, config.init)
