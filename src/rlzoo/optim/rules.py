"""Torch's update rules, as parts."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from rlzoo.optim.optimizer import Optimizer, OptimizerConfig
from rlzoo.registry import register
from rlzoo.schema import Fixed, Positive, settings

Decay = Annotated[float, Field(ge=0, lt=1)]


@settings
class AdamConfig(OptimizerConfig):
    betas: tuple[Decay, Decay] = (0.9, 0.999)  # the decays of the mean and of the mean square
    eps: Positive = 1e-5  # what is added to the root of the mean square


@register("optimizer", "adam")
class Adam(Optimizer):
    Config = AdamConfig
    config: AdamConfig

    def make_rule(self, parameters: list[Tensor]) -> torch.optim.Optimizer:
        config = self.config
        fused = not parameters[0].is_meta
        return torch.optim.Adam(parameters, config.lr, config.betas, config.eps, config.weight_decay, fused=fused)

    def descend(self) -> None:
        """Call torch's kernel directly. For a small network the Python around it costs five times as much."""
        config = self.config
        states = [self.rule.state.get(parameter, {}) for parameter in self.parameters]
        is_plain = type(self).make_rule is Adam.make_rule and self.rule.defaults["fused"]
        if not is_plain or not all(states):
            super().descend()
            return
        count = states[0]["step"].add_(1)
        for state in states:
            state["step"] = count
        torch._fused_adam_(
            self.parameters,
            self.gradients,
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            [],
            [count] * len(states),
            lr=self.lr,
            beta1=config.betas[0],
            beta2=config.betas[1],
            weight_decay=config.weight_decay,
            eps=config.eps,
            amsgrad=False,
            maximize=False,
        )


@settings
class RMSpropConfig(OptimizerConfig):
    alpha: Decay = 0.99  # the decay of the mean square
    eps: Positive = 1e-5  # what is added to the root of the mean square
    momentum: Fixed[Decay] = 0.0  # the decay of a sum of past steps; 0 keeps none
    centered: Fixed[bool] = False  # divide by the deviation, not the root mean square


@register("optimizer", "rmsprop")
class RMSprop(Optimizer):
    Config = RMSpropConfig
    config: RMSpropConfig

    def make_rule(self, parameters: list[Tensor]) -> torch.optim.Optimizer:
        config = self.config
        return torch.optim.RMSprop(
            parameters, config.lr, config.alpha, config.eps, config.weight_decay, config.momentum, config.centered
        )


@settings
class SGDConfig(OptimizerConfig):
    momentum: Fixed[Decay] = 0.0  # the decay of a sum of past gradients; 0 keeps none


@register("optimizer", "sgd")
class SGD(Optimizer):
    Config = SGDConfig
    config: SGDConfig

    def make_rule(self, parameters: list[Tensor]) -> torch.optim.Optimizer:
        config = self.config
        return torch.optim.SGD(parameters, config.lr, config.momentum, weight_decay=config.weight_decay)


@settings
class AdadeltaConfig(OptimizerConfig):
    rho: Decay = 0.95  # the decay of both mean squares
    eps: Positive = 1e-8  # what is added to both mean squares, inside their roots


@register("optimizer", "adadelta")
class Adadelta(Optimizer):
    Config = AdadeltaConfig
    config: AdadeltaConfig

    def make_rule(self, parameters: list[Tensor]) -> torch.optim.Optimizer:
        config = self.config
        return torch.optim.Adadelta(parameters, config.lr, config.rho, config.eps, config.weight_decay)


@settings
class AdagradConfig(OptimizerConfig):
    initial_accumulator: Positive = 0.1  # where the sum of squared gradients starts


@register("optimizer", "adagrad")
class Adagrad(Optimizer):
    Config = AdagradConfig
    config: AdagradConfig

    def make_rule(self, parameters: list[Tensor]) -> torch.optim.Optimizer:
        config = self.config
        return torch.optim.Adagrad(parameters, config.lr, 0, config.weight_decay, config.initial_accumulator, eps=0)
