"""What every learner has in common."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from rlzoo.errors import ConfigError
from rlzoo.networks.acting import Acting
from rlzoo.networks.blueprint import Blueprint
from rlzoo.networks.policy import Policy
from rlzoo.optim.losses import Loss, StaticLoss, VaryingLoss
from rlzoo.optim.optimizer import Optimizer
from rlzoo.returns import gae
from rlzoo.schema import Fraction, settings
from rlzoo.unroll import Metrics, Obs, Unroll

PRIORITIES = "priorities"  # among an update's metrics: [B], a new priority for each trajectory of the batch

Model = TypeVar("Model", bound=nn.Module)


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
        if self.valid is None:
            return term.mean()
        return (term * self.valid.to(term.device, non_blocking=True)).mean()


# An addition to a learner's loss: a mean over the steps, already weighted.
LossTerm = Callable[[Prediction], Tensor]


@settings
class AlgorithmConfig:
    gamma: Fraction = 0.99  # the discount


class Algorithm(ABC):
    """What the `algo` group registers. It chooses its policy, and owns its returns, losses and epochs.

    Attributes:
        models: what only the learner has, such as critics and target networks. They are saved, and actors get none.
        optimizer: moves the policy's weights. `add_optimizer` makes others.
    """

    Config: type = AlgorithmConfig
    corrects_for_replay = False  # whether data from older policies is sound to learn from
    static_loss = False  # a subclass from elsewhere sets it to promise that what it gives `bound` is a `StaticLoss`
    feed_forward_only = False  # whether it takes steps one by one, which a recurrent core cannot

    def __init__(self, config: AlgorithmConfig, policy: Acting, optimizer: Optimizer) -> None:
        self.config = config
        self.policy = policy
        self.optimizer = optimizer
        self.models = nn.ModuleDict()
        self.extra_losses: dict[str, LossTerm] = {}

    @classmethod
    def make_policy(cls, config: AlgorithmConfig, blueprint: Blueprint) -> Acting:
        """Return the network that acts, which by default is an actor-critic."""
        return blueprint.build(Policy)

    def begin_update(self) -> None:  # noqa: B027 - most learners have nothing to prepare
        """Bring up to date whatever a captured loss reads in place of a Python number."""

    @abstractmethod
    def update(self, batch: Unroll) -> Metrics:
        """Learn from a batch, and return scalar tensors to log. Reading one on the host would stall a GPU.

        Under `PRIORITIES` it may also return [B] priorities, for a replay that keeps them.
        """

    @classmethod
    def steps_per_update(cls, config: Any) -> int:
        """Return how many steps of the optimiser an update takes, by which `compile=auto` decides."""
        return 1

    def add_model(self, name: str, model: Model) -> Model:
        """Keep a module among `models`, on the policy's device and in its precision, and return it."""
        self.models[name] = model.to(self.policy.device)
        return model.double() if self.policy.dtype == torch.float64 else model

    def add_optimizer(self, name: str, parameters: Iterable[Tensor], lr: float | None = None) -> Optimizer:
        """Return another optimiser with the run's rule and schedule, for these parameters. It is saved with the run."""
        return self.optimizer.sibling(name, parameters, lr)

    def check(self, length: int, width: int) -> None:  # noqa: B027 - most learners take any batch
        """Raise `ConfigError` if batches of [length, width] steps cannot be learnt from."""

    @classmethod
    def own_state(cls, config: Any) -> str | None:
        """Name whatever it would learn besides its weights and models. Hogwild's workers could not share that."""
        return None

    def state_dict(self) -> dict[str, Any]:
        """Return any state besides that of the policy, the models and the optimisers."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027
        pass

    def targets(self, unroll: Unroll) -> Targets:
        """Return what the values are trained towards. Here, discounted returns that end on the actor's values."""
        return self.gae_targets(unroll, lam=1)

    def gae_targets(self, unroll: Unroll, lam: float) -> Targets:
        if not self.policy.estimates_values:
            raise ConfigError(
                f"{type(self.policy).__name__} estimates no values, so nothing can be scored by their errors. "
                "Choose a replay and a curriculum that do without them."
            )
        streams = self.policy.streams
        terms = streams.terms(unroll, self.config.gamma)
        advantage = gae(value=unroll.value, next_value=unroll.next_value, lam=lam, **terms)
        return Targets(advantage + unroll.value, streams.mix(advantage), unroll.value)

    def value_errors(self, unroll: Unroll) -> Tensor:
        """Return each step's extrinsic target less its predicted value, [T, B]."""
        target, _, baseline = self.targets(unroll)
        return (target - baseline)[..., 0]

    def total(self, loss: Tensor, prediction: Prediction, **metrics: Tensor) -> Metrics:
        """Return what `Optimizer.step` takes: the loss with any extra terms added, beside the metrics."""
        extras = {name: term(prediction) for name, term in self.extra_losses.items()}
        return {"loss": sum(extras.values(), loss), **metrics, **extras}

    def bound(self, loss: Callable[..., Metrics], *batch: Any, varies: bool = False) -> Loss:
        """Return `loss` with its batch filled in, as a `StaticLoss` where it is known to be one.

        A subclass from elsewhere, or a term that another part has added, may read Python values that change.

        Args:
            varies: whether such batches differ in shape. A recurrent pass always does, by where its episodes end.
        """
        if varies or self.policy.state_size:
            return VaryingLoss(loss, *batch)
        is_built_in = type(self).__module__.startswith("rlzoo.")
        own_terms_only = all(getattr(term, "__self__", None) is self for term in self.extra_losses.values())
        is_static = (is_built_in or self.static_loss) and own_terms_only
        return StaticLoss(loss, *batch) if is_static else partial(loss, *batch)


def average(rows: Sequence[Metrics]) -> Metrics:
    """Return each metric's mean over the rows that have it. A delayed actor's loss, for one, is not in all."""
    by_name: dict[str, list[Tensor]] = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            by_name[name].append(value)
    if len(rows) > 1 and all(len(values) == len(rows) for values in by_name.values()):  # then one mean will do
        table = torch.stack([value for values in by_name.values() for value in values]).view(len(by_name), len(rows))
        return dict(zip(by_name, table.mean(1).unbind(), strict=True))
    return {name: torch.stack(values).mean() for name, values in by_name.items()}
