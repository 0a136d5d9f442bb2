"""Natural gradients with Kronecker-factored curvature and a trust region, as in ACKTR (Wu et al., arXiv:1708.05144).

A layer's block of the Fisher matrix is taken as the Kronecker product of the second moments of its inputs and of the
gradients at its outputs (Martens and Grosse, arXiv:1503.05671; for convolutions, arXiv:1602.01407).
"""

from collections.abc import Iterable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from rlzoo.errors import ConfigError
from rlzoo.networks.acting import Acting
from rlzoo.networks.fisher import score_gradients
from rlzoo.networks.policy import Policy
from rlzoo.optim.optimizer import Optimizer, OptimizerConfig, Rule
from rlzoo.optim.rules import Adam, AdamConfig, Decay
from rlzoo.registry import register
from rlzoo.schema import Count, Positive, settings
from rlzoo.unroll import Unroll

MOST_ROWS = 1024  # of a convolution's windows that are taken into its moments at a time
WIDEST = 5000  # an eigendecomposition of that size already takes many seconds on a CPU
SIDES = ("inputs", "outputs")


@settings
class KFACConfig(OptimizerConfig):
    lr: Positive = 0.25  # the longest step, as a multiple of the natural gradient
    max_grad_norm: Positive | None = None  # a clip on the gradient, which the trust region makes needless
    trust_region: Positive = 0.001  # the bound on each step's squared length under the Fisher matrix
    damping: Positive = 0.01  # what is added to the Fisher matrix's eigenvalues
    momentum: Decay = 0.9  # the decay of the steps' running mean
    decay: Decay = 0.99  # the decay of the moments' running means
    period: Count = 10  # batches between eigendecompositions
    samples: Count = 128  # steps of each batch that the moments are taken from
    value_deviation: Positive = 0.5  # the deviation of the Gaussian about the value, as in the authors' code


@register("optimizer", "kfac")
class KFAC(Optimizer):
    """Weights outside dense and convolutional layers, such as a Gaussian's spread, take their plain gradient."""

    Config = KFACConfig
    config: KFACConfig
    feed_forward_only = True

    def make_rule(self, parameters: list[Tensor]) -> Rule:
        if (widest := max(max(weight.shape, default=0) for weight in parameters)) > WIDEST:
            raise ConfigError(
                f"K-FAC takes layers of up to {WIDEST:,} inputs or outputs, and this network has one of {widest:,}. "
                "Use convolutions with longer strides or fewer filters."
            )
        self.biases: dict[Tensor, Tensor] = {}  # by weight, for each layer that has been studied
        return super().make_rule(parameters)

    def sibling(self, name: str, parameters: Iterable[Tensor], lr: float | None = None) -> Optimizer:
        """Return Adam, since the curvature is that of the policy and says nothing of another loss."""
        config = AdamConfig(schedule=self.config.schedule, lr=lr or AdamConfig().lr)
        self.siblings[name] = Adam(config, parameters, self.progress, self.shards.threads)
        self.siblings[name].use(self.capture)
        return self.siblings[name]

    def study(self, policy: Acting, batch: Unroll) -> None:
        if not isinstance(policy, Policy):
            raise ConfigError(
                f"K-FAC takes its curvature from an actor-critic, and {type(policy).__name__} is not one."
            )
        steps = batch.valid_steps
        steps = steps[torch.randperm(len(steps))[: self.config.samples]].to(policy.device, non_blocking=True)
        obs = {name: entry.flatten(0, 1).index_select(0, steps) for name, entry in batch.acted_obs.items()}
        moved = set(self.parameters)
        for layer, (inputs, gradients) in score_gradients(policy, obs, self.config.value_deviation).items():
            if layer.weight not in moved:
                continue
            self.biases[layer.weight] = layer.bias
            self._absorb(self.rule.state[layer.weight], inputs, gradients, len(steps))

    @torch.no_grad()
    def _absorb(self, state: dict[str, Any], inputs: Tensor, gradients: Tensor, samples: int) -> None:
        inputs = inputs.flatten(0, -2)
        gradients = gradients.flatten(0, -2)
        dtype = self.parameters[0].dtype
        rows_per_sample = len(inputs) / samples
        if len(inputs) > max(samples, MOST_ROWS):
            rows = torch.randint(len(inputs), (MOST_ROWS,)).to(inputs.device, non_blocking=True)
            inputs = inputs.index_select(0, rows)
            gradients = gradients.index_select(0, rows)
        count = state["step"] = int(state.get("step", 0)) + 1
        rate = max(1 - self.config.decay, 1 / count)  # a plain mean at first
        factors = F.pad(inputs.to(dtype), (0, 1), value=1), gradients.to(dtype) * rows_per_sample**0.5
        for side, x in zip(SIDES, factors, strict=True):
            if side not in state:
                state[side] = x.new_zeros(x.shape[1], x.shape[1])
            state[side].addmm_(x.T, x, beta=1 - rate, alpha=rate / len(x))
        is_early_power_of_two = count <= self.config.period and count.bit_count() == 1
        if is_early_power_of_two or count % self.config.period == 0:
            scales, bases = zip(*(_eigen(state[side]) for side in SIDES), strict=True)
            state.update(input_basis=bases[0], output_basis=bases[1], curvature=torch.outer(scales[1], scales[0]))

    def descend(self) -> None:
        if not self.biases:
            raise ConfigError("K-FAC has no curvature yet. Call optimizer.study(policy, batch) before a step.")
        config = self.config
        gradients = dict(zip(self.parameters, self.gradients, strict=True))
        if config.weight_decay:
            torch._foreach_add_(self.gradients, self.parameters, alpha=config.weight_decay)
        natural = dict(gradients)
        for weight, bias in self.biases.items():
            state = self.rule.state[weight]
            gradient = torch.column_stack([gradients[weight], gradients[bias]])
            right = state["input_basis"]
            left = state["output_basis"]
            solved = left @ (left.T @ gradient @ right).div_(state["curvature"] + config.damping) @ right.T
            natural[weight] = solved[:, :-1]
            natural[bias] = solved[:, -1]
        length = self.lr**2 * sum((natural[weight] * gradient).sum() for weight, gradient in gradients.items())
        shortening = (config.trust_region / torch.as_tensor(length).clamp(min=config.trust_region)).sqrt()
        for weight, step in natural.items():
            state = self.rule.state[weight]
            if "velocity" not in state:
                state["velocity"] = torch.zeros_like(weight)
            weight.sub_(state["velocity"].lerp_(step * shortening, 1 - config.momentum), alpha=self.lr)


def _eigen(moments: Tensor) -> tuple[Tensor, Tensor]:
    """A little is added to the diagonal, as dead units leave rows of zeros on which the solver may not converge."""
    floor = 1e-6 * moments.diagonal().mean().clamp(min=1e-12)
    values, vectors = torch.linalg.eigh(
        moments + floor * torch.eye(len(moments), dtype=moments.dtype, device=moments.device)
    )
    return (values - floor).clamp_(min=0), vectors.contiguous()
