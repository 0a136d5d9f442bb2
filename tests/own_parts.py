"""A network with an encoder of its own, written as release 0.1 needed it. A stored run was trained with it."""

from torch import nn

import rlzoo
from rlzoo.networks.policy import Policy


class Projection(nn.Linear):
    size, images, reads_raw_numbers = 3, {}, True

    def forward(self, obs, dtype):
        return super().forward(obs["obs"].to(dtype))

    def fit(self, obs):
        pass


@rlzoo.register("network", "projection")
class Projected(Policy):
    def make_encoder(self, config, normalize):
        return Projection(4, 3)


def layer_norm_encoder(space):
    return nn.Sequential(nn.Linear(space.shape[0], 8), nn.LayerNorm(8), nn.BatchNorm1d(8))
