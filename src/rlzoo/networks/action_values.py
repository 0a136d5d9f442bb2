"""The two forms of Q(s, a) in ACER (Wang et al., arXiv:1611.01224)."""

import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from rlzoo.networks.actions import Actions, Categorical
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.layers import MLP, Dense, cast, head_weight


class Table(Dense):
    """A last layer with a value for each action and stream."""

    def __init__(self, config: NetworkConfig, inputs: int, actions: int, streams: int) -> None:
        super().__init__(head_weight(actions * streams, inputs, config.init, config.value_gain))
        self.shape = (actions, streams)

    @staticmethod
    def suits(space: Space) -> bool:
        return isinstance(space, spaces.Discrete)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).unflatten(-1, self.shape)


class Duelling(nn.Module):
    """A(s, a), for actions too many to list. Q is V + A, less the mean of A over a few actions from the policy."""

    def __init__(self, config: NetworkConfig, inputs: int, actions: Actions, streams: int) -> None:
        super().__init__()
        self.categories = actions.noise_shape[1] if isinstance(actions, Categorical) else 0
        activation = config.tower_activation or config.activation
        self.tower = MLP(
            inputs + actions.noise_shape[0] * (self.categories or 1), config.towers or [64], activation, config.init
        )
        self.head = Dense(head_weight(streams, self.tower.size, config.init, config.policy_gain))

    def forward(self, features: Tensor, action: Tensor, dtype: torch.dtype) -> Tensor:
        features = features[:, None].expand(-1, action.shape[1], -1)
        if self.categories:
            action = (action[..., None] == torch.arange(self.categories, device=action.device)).flatten(2)
        inputs = torch.cat([features, action.to(features.dtype)], -1).flatten(0, 1)
        return self.head.forward(cast(self.tower.forward(inputs), dtype)).unflatten(0, action.shape[:2])


ActionValues = Table | Duelling
