"""One step of gradient descent: the clip, the schedule and the rule."""

from collections.abc import Callable, Iterable
from dataclasses import field, replace
from typing import Any

import torch
from torch import Tensor

from rlzoo.networks.acting import Acting
from rlzoo.optim.losses import Loss, run_captured
from rlzoo.optim.rule_state import RuleState
from rlzoo.optim.schedule import Schedule
from rlzoo.optim.shards import Shards
from rlzoo.progress import Progress
from rlzoo.runtime.capturing.captured import Capture, Captured
from rlzoo.schema import NonNegative, Positive, settings
from rlzoo.unroll import Metrics, Unroll

Rule = torch.optim.Optimizer | RuleState


@settings
class OptimizerConfig:
    lr: Positive = 3e-4  # the learning rate
    schedule: Schedule = field(default_factory=Schedule)  # how the learning rate changes over the run
    max_grad_norm: Positive | None = 0.5  # a clip on the length of the whole gradient
    weight_decay: NonNegative = 0.0  # an L2 penalty, added to the gradient after its clip


class Optimizer:
    """What the `optimizer` group registers: a rule and its state. A subclass supplies the rule.

    Args:
        progress: the counters that its schedule reads.
        threads: how many threads divide each batch.
    """

    Config: type = OptimizerConfig
    keeps_learners_apart = False  # whether each of several learners has weights of its own
    feed_forward_only = False

    def __init__(
        self, config: OptimizerConfig, parameters: Iterable[Tensor], progress: Progress | None = None, threads: int = 1
    ) -> None:
        self.config = config
        self.progress = progress or Progress()
        self.shards = Shards(threads, separate_learners=self.keeps_learners_apart)
        self.siblings: dict[str, Optimizer] = {}
        self.on_step: Callable[[Loss, Tensor], None] | None = None  # is shown each loss with its indices
        self.capture = Capture()
        self._all_parameters: list[Tensor] = []
        self.extend(parameters)

    def make_rule(self, parameters: list[Tensor]) -> Rule:
        """Return a torch optimiser. A subclass with a `descend` of its own needs only a place for its state."""
        return RuleState(parameters)

    def study(self, policy: Acting, batch: Unroll) -> None:
        """Look at the policy on a batch, ahead of the steps on it."""

    def step(self, loss: Loss, index: Tensor, scale: float = 1.0) -> Metrics:
        """Descend once on `scale` times the loss over the items in `index`, and return its metrics.

        Args:
            loss: takes any part of `index` and returns means over that part, the one to minimise as "loss".
            index: the items of the batch, which must not affect one another's losses.
        """
        if self.on_step:
            self.on_step(loss, index)
        self.begin_step()
        if self._captured_step:
            return run_captured(self._captured_step, loss, index, scale)
        return self._whole_step(loss, index, scale)

    def _whole_step(self, loss: Loss, index: Tensor, scale: float) -> Metrics:
        metrics = self.shards.differentiate(loss, index, scale)
        metrics["grad_norm"] = self._apply()
        return metrics

    @torch.no_grad()
    def _clip_and_descend(self) -> Tensor:
        gradient = self.shards.flat_gradient
        norm = gradient.dot(gradient).sqrt()
        if (limit := self.config.max_grad_norm) is not None:
            gradient.div_(norm.clamp(min=limit).div_(limit))
        self.descend()
        return norm

    def begin_step(self) -> None:
        """Do in Python what a `traceable` rule cannot do in `descend`, such as counting and reading the schedule."""

    @property
    def traceable(self) -> bool:
        """Whether `descend` only computes with tensors, so that it can be captured along with the gradient."""
        return False

    @property
    def gradients(self) -> list[Tensor]:
        return self.shards.by_parameter(self.shards.flat_gradient)

    def descend(self) -> None:
        """Apply the rule to `gradients`."""
        for parameter in self._all_parameters:
            parameter.grad = None  # another optimiser may have left one on a parameter that this one does not move
        for parameter, gradient in zip(self.parameters, self.gradients, strict=True):
            parameter.grad = gradient
        factor = self.config.schedule.factor(self.progress)
        for group, own_rate in zip(self.rule.param_groups, self._group_rates, strict=True):
            group["lr"] = self.lr if own_rate is None else own_rate * factor
        assert not isinstance(self.rule, RuleState), "an optimiser needs a `make_rule` or a `descend` of its own"
        self.rule.step()

    @property
    def lr(self) -> float:
        return self.config.lr * self.config.schedule.factor(self.progress)

    def extend(self, parameters: Iterable[Tensor]) -> None:
        """Move these parameters too, under the same clip. Call it before the first step."""
        self._all_parameters += [parameter for parameter in parameters if parameter.requires_grad]
        self._allocate(self._all_parameters)
        self.rule = self.make_rule(self.parameters)
        # A group that was given no rate holds the very object that is the rule's default.
        default = self.rule.defaults.get("lr")
        self._group_rates = [None if group.get("lr") is default else group["lr"] for group in self.rule.param_groups]

    def restrict(self, parameters: Iterable[Tensor]) -> None:
        """Move only these of its parameters. Weight decay would wear away those that its loss does not reach."""
        wanted = set(parameters)
        self._allocate([parameter for parameter in self._all_parameters if parameter in wanted])

    def _allocate(self, parameters: list[Tensor]) -> None:
        self.parameters = list(parameters)
        self.shards.allocate(self.parameters)
        self._capture_afresh()

    def sibling(self, name: str, parameters: Iterable[Tensor], lr: float | None = None) -> "Optimizer":
        """Return another optimiser of this kind, with moments of its own. It is saved and closed with this one."""
        config = replace(self.config, lr=lr or self.config.lr)
        self.siblings[name] = type(self)(config, parameters, self.progress, self.shards.threads)
        self.siblings[name].use(self.capture)
        return self.siblings[name]

    def use(self, capture: Capture) -> None:
        """Have this optimiser and its siblings capture their steps."""
        self.capture = capture
        self._capture_afresh()
        for sibling in self.siblings.values():
            sibling.use(capture)

    def _capture_afresh(self) -> None:
        """Where it can be, the whole step is one function. Otherwise the gradient is one, and the rule another."""
        capture = self.capture
        is_whole = capture.is_on and self.traceable and self.shards.is_one
        self._captured_step = Captured(self._whole_step, "the optimiser's step", capture) if is_whole else None
        self.shards.capture(capture, within_a_step=is_whole)
        # A rule is a few kernels, which a graph of their own would not speed up.
        of_the_rule = Capture(capture.calls if self.traceable else 0)
        self._apply = of_the_rule.of(self._clip_and_descend, "the optimiser's rule")

    def expire(self) -> None:
        """Say that another batch follows, for which a user's loss is checked again."""
        if self._captured_step:
            self._captured_step.expire()
        self.shards.expire()
        for sibling in self.siblings.values():
            sibling.expire()

    def state_dict(self) -> dict[str, Any]:
        return {
            "state": self.rule.state_dict()["state"],
            "siblings": {name: sibling.state_dict() for name, sibling in self.siblings.items()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the rule's memory. Its settings stay those of this config."""
        own = self.rule.state_dict()
        self.rule.load_state_dict(own | {"state": own["state"] | state["state"]})
        self._capture_afresh()  # the state is in new tensors
        for name in self.siblings.keys() & state["siblings"].keys():
            self.siblings[name].load_state_dict(state["siblings"][name])

    def close(self) -> None:
        self.shards.close()
        for sibling in self.siblings.values():
            sibling.close()
