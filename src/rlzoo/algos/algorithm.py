"""What every learner has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rlzoo.networks.policy import Policy
from rlzoo.optim.optimizer import Optimizer
from rlzoo.returns import gae
from rlzoo.schema import Fraction, settings
from rlzoo.unroll import Metrics, Obs, Unroll


class Targets(NamedTuple):
    value: Tensor  # [T, B, S]
    advantage: Tensor  # [T, B] the streams' weighted sum
    baseline: Tensor  # [T, B, S] the predicted values that those rest on


class Prediction(NamedTuple):
    """What the policy made of some steps, with gradients."""

    obs: Obs  # [T, B, ...]
    state: Tensor
    resets: Tensor
    action: Tensor
    distribution: Tensor
    value: Tensor
    valid: Tensor | None = None  # as in `Unroll`

    def mean(self, term: Tensor) -> Tensor:
        """Return the mean of [T, B] terms, in which steps outside their segments count as 0."""
        return (term if self.valid is None else term * self.valid.to(term.device, non_blocking=True)).mean()


# An addition to a learner's loss: a mean over the steps, already weighted.
LossTerm = Callable[[Prediction], Tensor]


@settings
class AlgorithmConfig:
    gamma: Fraction = 0.99  # the discount


class Algorithm(ABC):
    """What the `algo` group registers. It owns its returns, losses and epochs."""

    Config: type = AlgorithmConfig
    corrects_for_replay = False  # whether data from older policies is sound to learn from
    needs_action_values = False
    feed_forward_only = False

    def __init__(self, config: Any, policy: Policy, optimizer: Optimizer) -> None:
        self.config, self.policy, self.optimizer = config, policy, optimizer
        self.extra_losses: dict[str, LossTerm] = {}

    @classmethod
    def own_state(cls, config: Any) -> str | None:
        """Name whatever it would learn besides the weights. Workers that share only those could not use it."""
        return None

    @abstractmethod
    def update(self, batch: Unroll) -> Metrics:
        """Learn from a batch and return scalar tensors to log. Reading one on the host would stall a GPU."""

    def targets(self, unroll: Unroll) -> Targets:
        """Return what the values are trained towards. Here, discounted returns that end on the actor's values."""
        return self.gae_targets(unroll, lam=1)

    def gae_targets(self, unroll: Unroll, lam: float) -> Targets:
        streams = self.policy.streams
        terms = streams.terms(unroll, self.config.gamma)
        advantage = gae(value=unroll.value, next_value=unroll.next_value, lam=lam, **terms)
        return Targets(advantage + unroll.value, streams.mix(advantage), unroll.value)

    def value_errors(self, unroll: Unroll) -> Tensor:
        """Return each step's extrinsic target less its predicted value, [T, B]."""
        target, _, baseline = self.targets(unroll)
        return (target - baseline)[..., 0]

    def check(self, length: int, width: int) -> None:  # noqa: B027 - most learners take any batch
        """Raise `ConfigError` if batches of [length, width] steps cannot be learnt from."""

    def total(self, loss: Tensor, prediction: Prediction, **metrics: Tensor) -> Metrics:
        """Return what `Optimizer.step` takes: the loss with any extra terms added, beside the metrics."""
        extras = {name: term(prediction) for name, term in self.extra_losses.items()}
        return {"loss": sum(extras.values(), loss), **metrics, **extras}

    def state_dict(self) -> dict[str, Any]:
        """Return any state besides the policy's and the optimiser's."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027
        pass


def average(rows: Sequence[Metrics]) -> Metrics:
    return {name: torch.stack([row[name] for row in rows]).mean() for name in (rows[0] if rows else ())}
