"""Update rules that torch lacks, in TensorFlow 1's forms."""

import math
from abc import abstractmethod
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from rlzoo.optim.optimizer import Optimizer, OptimizerConfig
from rlzoo.optim.rules import AdagradConfig, AdamConfig, Decay
from rlzoo.registry import register
from rlzoo.schema import NonNegative, Positive, settings

State = dict[str, Tensor]


class Elementwise(Optimizer):
    """A rule written for one tensor."""

    shared: list[Tensor] | None = None  # Hogwild's weights, of which the parameters are then a copy

    def start(self, weight: Tensor) -> State:
        return {}

    @abstractmethod
    def move(self, weight: Tensor, gradient: Tensor, state: State, count: int) -> None:
        """Change `weight` and `state` in place, for the update whose number, from 1, is `count`."""

    def memory(self) -> list[Tensor]:
        """Return every tensor of the rule's state, started if it has not been."""
        states = [self._state_of(weight) for weight in self.parameters]
        return [x for state in states for key, x in sorted(state.items()) if key != "step"]

    def _state_of(self, weight: Tensor) -> dict[str, Any]:
        if not self.rule.state[weight]:
            self.rule.state[weight] = {**self.start(weight), "step": 0}
        return self.rule.state[weight]

    def descend(self) -> None:
        for weight, moved, gradient in zip(
            self.parameters, self.shared or self.parameters, self.gradients, strict=True
        ):
            state = self._state_of(weight)
            state["step"] += 1
            if self.config.weight_decay:
                gradient.add_(weight, alpha=self.config.weight_decay)
            self.move(moved, gradient, state, state["step"])
        self.refresh()

    @torch.no_grad()
    def refresh(self) -> None:
        if self.shared:
            torch._foreach_copy_(self.parameters, self.shared)


@register("optimizer", "nadam")
class Nadam(Elementwise):
    """Adam with Nesterov's momentum. Torch's NAdam adds a schedule to the momentum."""

    Config = AdamConfig
    config: AdamConfig

    def start(self, weight: Tensor) -> State:
        return {"mean": torch.zeros_like(weight), "square": torch.zeros_like(weight)}

    def move(self, weight: Tensor, gradient: Tensor, state: State, count: int) -> None:
        mean_decay, square_decay = self.config.betas
        ahead = state["mean"].lerp_(gradient, 1 - mean_decay).lerp(gradient, 1 - mean_decay)
        root = state["square"].lerp_(gradient.square(), 1 - square_decay).sqrt().add_(self.config.eps)
        weight.addcdiv_(ahead, root, value=-self.lr * math.sqrt(1 - square_decay**count) / (1 - mean_decay**count))


@settings
class TensorFlowRMSpropConfig(OptimizerConfig):
    alpha: Decay = 0.9  # the decay of the mean square
    eps: Positive = 1e-10  # what is added to the mean square, inside its root


@register("optimizer", "rmsprop_tf")
class TensorFlowRMSprop(Elementwise):
    """Its mean square starts at 1."""

    Config = TensorFlowRMSpropConfig
    config: TensorFlowRMSpropConfig

    def start(self, weight: Tensor) -> State:
        return {"square": torch.ones_like(weight)}

    def move(self, weight: Tensor, gradient: Tensor, state: State, count: int) -> None:
        square = state["square"].mul_(self.config.alpha).addcmul_(gradient, gradient, value=1 - self.config.alpha)
        weight.addcdiv_(gradient, (square + self.config.eps).sqrt_(), value=-self.lr)


@settings
class SignConfig(OptimizerConfig):
    beta: Decay = 0.9  # the decay of the gradient's average


@register("optimizer", "add_sign")
class AddSign(Elementwise):
    """Steps further where the gradient agrees in sign with its average (Bello et al., arXiv:1709.07417)."""

    Config = SignConfig
    config: SignConfig

    def start(self, weight: Tensor) -> State:
        return {"mean": torch.zeros_like(weight)}

    def gain(self, agreement: Tensor) -> Tensor:
        return 1 + agreement

    def move(self, weight: Tensor, gradient: Tensor, state: State, count: int) -> None:
        agreement = gradient.sign() * state["mean"].lerp_(gradient, 1 - self.config.beta).sign()
        weight.addcmul_(self.gain(agreement), gradient, value=-self.lr)


@register("optimizer", "power_sign")
class PowerSign(AddSign):
    def gain(self, agreement: Tensor) -> Tensor:
        return agreement.exp()


@settings
class ProximalConfig(OptimizerConfig):
    l1: NonNegative = 0.0  # the weight of the L1 penalty
    l2: NonNegative = 0.0  # the weight of the L2 penalty


@settings
class AdaptiveProximalConfig(ProximalConfig, AdagradConfig):
    pass


@register("optimizer", "proximal_sgd")
class ProximalSGD(Elementwise):
    Config: type = ProximalConfig
    config: ProximalConfig

    def rate(self, gradient: Tensor, state: State) -> Tensor | float:
        return self.lr

    def move(self, weight: Tensor, gradient: Tensor, state: State, count: int) -> None:
        rate = self.rate(gradient, state)
        moved = weight - rate * gradient
        weight.copy_(moved.sign() * (moved.abs() - rate * self.config.l1).clamp(min=0) / (1 + rate * self.config.l2))


@register("optimizer", "proximal_adagrad")
class ProximalAdagrad(ProximalSGD):
    Config = AdaptiveProximalConfig
    config: AdaptiveProximalConfig

    def start(self, weight: Tensor) -> State:
        return {"squares": torch.full_like(weight, self.config.initial_accumulator)}

    def rate(self, gradient: Tensor, state: State) -> Tensor:
        return self.lr * state["squares"].addcmul_(gradient, gradient).rsqrt()


@register("optimizer", "adagrad_da")
class AdagradDualAveraging(Elementwise):
    """It rebuilds each weight from sums (Duchi et al., 2011), here about its first value, which is thus not erased."""

    Config = AdaptiveProximalConfig
    config: AdaptiveProximalConfig

    def start(self, weight: Tensor) -> State:
        squares = torch.full_like(weight, self.config.initial_accumulator)
        return {"origin": weight.detach().clone(), "total": torch.zeros_like(weight), "squares": squares}

    def move(self, weight: Tensor, gradient: Tensor, state: State, count: int) -> None:
        total = state["total"].add_(gradient)
        root = state["squares"].addcmul_(gradient, gradient).sqrt()
        shrunk = F.softshrink(total, self.config.l1 * count)
        weight.copy_(state["origin"] - self.lr * shrunk / (self.lr * self.config.l2 * count + root))


@register("optimizer", "ftrl")
class Ftrl(Elementwise):
    """Follow the regularised leader (McMahan et al., 2013), from a sum that gives back the first weights.

    The sum is kept multiplied by the rate, so that the weights do not shrink when a schedule lowers that.
    """

    Config = AdaptiveProximalConfig
    config: AdaptiveProximalConfig

    def start(self, weight: Tensor) -> State:
        first = self.config.initial_accumulator
        return {"squares": torch.full_like(weight, first), "linear": -math.sqrt(first) * weight.detach()}

    def move(self, weight: Tensor, gradient: Tensor, state: State, count: int) -> None:
        before = state["squares"].sqrt()
        lr = self.lr
        root = state["squares"].addcmul_(gradient, gradient).sqrt()
        linear = state["linear"].add_(lr * gradient - (root - before) * weight)
        weight.copy_(-F.softshrink(linear, lr * self.config.l1) / (root + 2 * lr * self.config.l2))
