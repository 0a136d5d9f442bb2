"""The usual update rules. Adam and RMSprop are written out, so that they can be captured, and the rest are torch's."""

import math
from collections.abc import Sequence
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from rlzoo.optim.flat import Flat, Number
from rlzoo.optim.optimizer import Optimizer, OptimizerConfig
from rlzoo.registry import register
from rlzoo.schema import Fixed, Positive, settings

Decay = Annotated[float, Field(ge=0, lt=1)]


@settings
class AdamConfig(OptimizerConfig):
    betas: tuple[Decay, Decay] = (0.9, 0.999)  # the decays of the mean and of the mean square
    eps: Positive = 1e-5  # what is added to the root of the mean square


@register("optimizer", "adam")
class Adam(Flat):
    """Kingma and Ba, arXiv:1412.6980."""

    Config = AdamConfig
    config: AdamConfig

    def moments(self) -> list[str]:
        return ["exp_avg", "exp_avg_sq"]

    def numbers(self, count: int) -> Sequence[float]:
        """Both corrections of the moments' bias are folded into the rate and epsilon."""
        mean_decay, square_decay = self.config.betas
        root = math.sqrt(1 - square_decay**count)
        return [self.lr * root / (1 - mean_decay**count), self.config.eps * root]

    def change(self, gradient: Tensor, moments: dict[str, Tensor], *numbers: Number) -> Tensor:
        rate, eps = numbers
        mean_decay, square_decay = self.config.betas
        mean = moments["exp_avg"].lerp_(gradient, 1 - mean_decay)
        square = moments["exp_avg_sq"].mul_(square_decay).addcmul_(gradient, gradient, value=1 - square_decay)
        root = square.sqrt().add_(eps)
        return torch.div(mean, root, out=root).mul_(rate)


@settings
class RMSpropConfig(OptimizerConfig):
    alpha: Decay = 0.99  # the decay of the mean square
    eps: Positive = 1e-5  # what is added to the root of the mean square
    momentum: Fixed[Decay] = 0.0  # the decay of a sum of past steps; 0 keeps none
    centered: Fixed[bool] = False  # divide by the deviation, not the root mean square


@register("optimizer", "rmsprop")
class RMSprop(Flat):
    Config = RMSpropConfig
    config: RMSpropConfig

    def moments(self) -> list[str]:
        wanted = {"square_avg": True, "grad_avg": self.config.centered, "momentum_buffer": self.config.momentum}
        return [name for name, is_wanted in wanted.items() if is_wanted]

    def change(self, gradient: Tensor, moments: dict[str, Tensor], *numbers: Number) -> Tensor:
        (rate,) = numbers
        config = self.config
        square = moments["square_avg"].mul_(config.alpha).addcmul_(gradient, gradient, value=1 - config.alpha)
        if config.centered:
            mean = moments["grad_avg"].lerp_(gradient, 1 - config.alpha)
            square = square.addcmul(mean, mean, value=-1)
        root = square.sqrt().add_(config.eps)
        if config.momentum:
            return moments["momentum_buffer"].mul_(config.momentum).addcdiv_(gradient, root) * rate
        return torch.div(gradient, root, out=root).mul_(rate)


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
