"""One step of gradient descent: the gradient, its clipping, the schedule and the rule."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import field, replace
from typing import Any

import torch
from torch import Tensor

from rlzoo import team
from rlzoo.optim.schedule import Schedule
from rlzoo.progress import Progress
from rlzoo.schema import NonNegative, Positive, settings
from rlzoo.unroll import Metrics, Unroll

Loss = Callable[[Tensor], Metrics]
PIECE_STEPS = 512  # whose activations stay near the cache


@settings
class OptimizerConfig:
    lr: Positive = 3e-4  # the learning rate
    schedule: Schedule = field(default_factory=Schedule)  # of `lr`
    max_grad_norm: Positive | None = 0.5  # a clip on the length of the whole gradient
    weight_decay: NonNegative = 0.0  # an L2 penalty, added to the gradient after its clip


class Optimizer:
    """What the `optimizer` group registers. A subclass supplies the rule.

    With several `threads`, each takes a share of the batch through the whole forward and backward pass. That is
    faster than torch's threads within each operation, which also spin on the cores that actors need next.
    """

    Config: type = OptimizerConfig
    keeps_learners_apart = False  # whether each of several learners has weights of its own
    feed_forward_only = False

    def __init__(
        self, config: Any, parameters: Iterable[Tensor], progress: Progress | None = None, threads: int = 1
    ) -> None:
        self.config, self.progress, self.threads = config, progress or Progress(), threads
        self._all_parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._train(self._all_parameters)
        self._pool = ThreadPoolExecutor(max(1, threads - 1), "rlzoo-learner", torch.set_num_threads, (1,))
        self.rule = self.make_rule(self.parameters)
        # A group that was given no rate holds the very object that is the rule's default.
        default = self.rule.defaults.get("lr")
        self._group_rates = [None if group.get("lr") is default else group["lr"] for group in self.rule.param_groups]
        self.divides_batches = team.size() > 1
        self.watched = False  # whether to keep the latest loss, and with it its batch, for `term_norms`
        self.siblings: dict[str, Optimizer] = {}

    def restrict(self, parameters: Iterable[Tensor]) -> None:
        """Move only these of its parameters. Weight decay would wear away those that its loss does not reach."""
        wanted = set(parameters)
        self._train([parameter for parameter in self._all_parameters if parameter in wanted])

    def _train(self, parameters: list[Tensor]) -> None:
        self.parameters = parameters
        sizes = [parameter.numel() for parameter in parameters]
        # A row for each thread. The first collects their sum, and each `grad` is a view of it.
        self._gradients = parameters[0].new_zeros(self.threads, sum(sizes)).unbind()
        self._views = [
            [flat.view_as(parameter) for flat, parameter in zip(row.split(sizes), parameters, strict=True)]
            for row in self._gradients
        ]
        self.gradients = self._views[0]

    def sibling(self, name: str, parameters: Iterable[Tensor], lr: float | None = None) -> "Optimizer":
        """Return another optimiser of this kind, with moments of its own. It is saved and closed with this one."""
        config = replace(self.config, lr=lr or self.config.lr)
        self.siblings[name] = type(self)(config, parameters, self.progress, self.threads)
        return self.siblings[name]

    def spread(self, batch: Unroll, function: Callable[[Unroll], Tensor]) -> Tensor:
        """Return `function`'s [T, B, ...] for a batch without gradients, in pieces that the threads share."""
        pieces = -(-batch.steps // (self.threads * PIECE_STEPS)) * self.threads if batch.reward.is_cpu else 1
        indices = torch.arange(batch.width).tensor_split(min(pieces, batch.width))

        @torch.no_grad()
        def work(row: int) -> list[Tensor]:
            return [function(batch.part(index)) for index in indices[row :: self.threads]]

        others = [self._pool.submit(work, row) for row in range(1, self.threads)]
        rows = [work(0), *(other.result() for other in others)]
        return torch.cat([rows[number % self.threads][number // self.threads] for number in range(len(indices))], 1)

    def study(self, policy: Any, batch: Unroll) -> None:
        """Look at the policy on a batch, ahead of the steps on it."""

    def make_rule(self, parameters: list[Tensor]) -> torch.optim.Optimizer:
        """Return a torch optimiser. This one cannot step, and only holds the state of a subclass's own `descend`."""
        return torch.optim.Optimizer(parameters, {})

    @property
    def lr(self) -> float:
        return self.config.lr * self.config.schedule.factor(self.progress)

    def step(self, loss: Loss, index: Tensor, scale: float = 1.0) -> Metrics:
        """Descend once on `scale` times the loss over the items in `index`, and return its metrics.

        Args:
            loss: takes any part of `index` and returns means over that part, the one to minimise as "loss".
            index: the items of the batch, which must not affect one another's losses.
        """
        if self.watched:
            self._latest = loss, index
        own = team.share(len(index)) if self.divides_batches else range(len(index))
        # A learner with no items of its own takes one at no weight, to learn the metrics' names.
        mine = index if len(own) == len(index) else index[own.start : max(own.stop, own.start + 1)]
        parts = mine.tensor_split(min(self.threads, len(mine))) if self.threads > 1 else (mine,)
        shares, part_of_all = [len(part) / len(mine) for part in parts], len(own) / len(index)
        others = [
            self._pool.submit(self._differentiate, loss, parts[row], shares[row] * part_of_all * scale, row)
            for row in range(1, len(parts))
        ]
        metrics, gradient = self._differentiate(loss, parts[0], shares[0] * part_of_all * scale, 0), self._gradients[0]
        for row, other in enumerate(others, 1):
            weight = shares[row] / sum(shares[: row + 1])
            metrics = {name: metrics[name].lerp(value, weight) for name, value in other.result().items()}
            gradient.add_(self._gradients[row])
        if self.divides_batches:
            if self.keeps_learners_apart:
                gradient.mul_(team.size())  # so that it stands for the whole batch
            else:
                team.add_up(gradient)
            metrics = dict(zip(metrics, team.add_up(torch.stack(list(metrics.values())) * part_of_all), strict=True))

        metrics["grad_norm"] = norm = gradient.dot(gradient).sqrt()
        if self.config.max_grad_norm is not None:
            gradient.div_(norm.clamp(min=self.config.max_grad_norm).div_(self.config.max_grad_norm))
        with torch.no_grad():
            self.descend()
        return metrics

    def descend(self) -> None:
        """Apply the rule to `gradients`."""
        for parameter in self._all_parameters:
            parameter.grad = None  # another optimiser may have left one on a parameter that this one does not move
        for parameter, gradient in zip(self.parameters, self.gradients, strict=True):
            parameter.grad = gradient
        factor = self.config.schedule.factor(self.progress)
        for group, own_rate in zip(self.rule.param_groups, self._group_rates, strict=True):
            group["lr"] = self.lr if own_rate is None else own_rate * factor
        self.rule.step()

    def term_norms(self) -> Metrics:
        """Return the length of the gradient of each term of the latest loss, unweighted, at the present weights."""
        loss, index = self._latest
        terms = {name: term for name, term in loss(index).items() if term.requires_grad}
        slopes = (
            torch.autograd.grad(x, self.parameters, retain_graph=True, materialize_grads=True) for x in terms.values()
        )
        return dict(zip(terms, map(torch.nn.utils.get_total_norm, slopes), strict=True))

    def _differentiate(self, loss: Loss, part: Tensor, weight: float, row: int) -> Metrics:
        metrics = loss(part)
        seed = torch.full_like(metrics["loss"], weight)
        gradients = torch.autograd.grad(metrics["loss"], self.parameters, seed, materialize_grads=True)
        torch._foreach_copy_(self._views[row], list(gradients))
        return {name: value.detach() for name, value in metrics.items()}

    def state_dict(self) -> dict[str, Any]:
        return {
            "state": self.rule.state_dict()["state"],
            "siblings": {name: sibling.state_dict() for name, sibling in self.siblings.items()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the rule's memory. Its settings stay those of this config."""
        own = self.rule.state_dict()
        self.rule.load_state_dict(own | {"state": own["state"] | state["state"]})
        for name in self.siblings.keys() & state["siblings"].keys():
            self.siblings[name].load_state_dict(state["siblings"][name])

    def close(self) -> None:
        self._pool.shutdown()
        for sibling in self.siblings.values():
            sibling.close()
