"""The two forms of Q(s, a) in ACER (Wang et al., arXiv:1611.01224)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from rlzoo.networks.actions import Actions
from rlzoo.networks.config import NetworkConfig
from rlzoo.networks.layers import MLP, Dense, cast, head_weight
from rlzoo.networks.value import CriticHead


class QTable(CriticHead):
    """A last layer with a value for each action and reward stream. A state's value is their mean under the policy."""

    def __init__(self, actions: int, config: NetworkConfig, inputs: int, streams: int) -> None:
        super().__init__(head_weight(actions * streams, inputs, config.init, config.value_gain))
        self.shape = (actions, streams)

    def action_values(self, x: Tensor) -> Tensor:
        """Return [..., actions, S]."""
        return self.forward(x).unflatten(-1, self.shape)

    def value(self, x: Tensor, distribution: Callable[[], Tensor]) -> Tensor:
        return (distribution().detach().exp().mT * self.action_values(x)).sum(-2)


class Duelling(nn.Module):
    """A(s, a), for actions too many to list. Q is V + A, less the mean of A over a few actions from the policy."""

    def __init__(self, config: NetworkConfig, inputs: int, actions: Actions, streams: int) -> None:
        super().__init__()
        self.as_features = actions.as_features  # only the method, or the policy's weights would be saved here too
        action_size = len(self.as_features(torch.zeros(actions.components)))
        activation = config.tower_activation or config.activation
        self.tower = MLP(inputs + action_size, config.towers or [64], activation, config.init)
        self.head = Dense(head_weight(streams, self.tower.size, config.init, config.policy_gain))

    def forward(self, features: Tensor, action: Tensor) -> Tensor:
        """Return [N, M, S] for [N] features and [N, M, D] actions."""
        features = features[:, None].expand(-1, action.shape[1], -1)
        inputs = torch.cat([features, self.as_features(action).to(features.dtype)], -1).flatten(0, 1)
        hidden = cast(self.tower.forward(inputs), self.head.weight.dtype)
        return self.head.forward(hidden).unflatten(0, action.shape[:2])
