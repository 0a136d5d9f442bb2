"""Torch's update rules, as parts."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from rlzoo.optim.optimizer import Optimizer, OptimizerConfig
from rlzoo.registry import register
from rlzoo.schema import Positive, settings

Decay = Annotated[float, Field(ge=0, lt=1)]


@settings
class AdamConfig(OptimizerConfig):
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    eps: Positive = 1e-5


@register("optimizer", "adam")
class Adam(Optimizer):
    Config = AdamConfig

    def make_rule(self, parameters: list[Tensor]) -> torch.optim.Optimizer:
        config, fused = self.config, not parameters[0].is_meta
        return torch.optim.Adam(parameters, config.lr, config.betas, config.eps, config.weight_decay, fused=fused)


@settings
class RMSpropConfig(OptimizerConfig):
    alpha: Decay = 0.99
    eps: Positive = 1e-5  # added outside the root
    momentum: Decay = 0.0
    centered: bool = False


@register("optimizer", "rmsprop")
class RMSprop(Optimizer):
    Config = RMSpropConfig

    def make_rule(self, parameters: list[Tensor]) -> torch.optim.Optimizer:
        config = self.config
        return torch.optim.RMSprop(
            parameters, config.lr, config.alpha, config.eps, config.weight_decay, config.momentum, config.centered
        )
