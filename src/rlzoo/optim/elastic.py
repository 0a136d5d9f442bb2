"""Elastic averaging (Zhang et al., arXiv:1412.6651)."""

from collections.abc import Iterable
from dataclasses import field
from typing import Annotated, Any

from torch import Tensor

from rlzoo import registry, schema, team
from rlzoo.errors import ConfigError
from rlzoo.optim.optimizer import Optimizer, OptimizerConfig
from rlzoo.progress import Progress
from rlzoo.schema import Count, PartOf, Positive, settings


@settings
class ElasticConfig(OptimizerConfig):
    # An optimiser's name and own settings.
    inner: Annotated[dict[str, Any], PartOf("optimizer")] = field(default_factory=lambda: {"name": "adam"})
    period: Count = 10  # updates between exchanges with the centre
    moving_rate: Positive = 0.9  # in all, over a period

    def __post_init__(self) -> None:
        if "max_grad_norm" in self.inner:
            raise ValueError(
                "inner.max_grad_norm cannot act, since the gradient is clipped once. Set optimizer.max_grad_norm"
            )


@registry.register("optimizer", "elastic_average")
class ElasticAverage(Optimizer):
    """Another rule, with the weights tied by a spring to a centre that follows them slowly.

    Each of several learners descends on its own share of a batch, and they meet only in the centre.
    """

    Config = ElasticConfig
    keeps_learners_apart = True

    def __init__(self, config: Any, parameters: Iterable[Tensor], progress: Progress | None = None, threads: int = 1):
        super().__init__(config, parameters, progress, threads)
        own = {key: value for key, value in config.inner.items() if key != "name"}
        shared = {key: schema.plain(getattr(config, key)) for key in schema.keys(OptimizerConfig)}
        part = registry.lookup("optimizer", config.inner.get("name", "adam"))
        if part.study is not Optimizer.study:
            raise ConfigError(f"optimizer.inner cannot be {config.inner['name']}, which needs more than gradients.")
        inner = part(schema.parse(part.Config, shared | own, "optimizer.inner."), self.parameters, self.progress)
        inner.gradients = self.gradients
        self.siblings["inner"] = inner

    def restrict(self, parameters: Iterable[Tensor]) -> None:
        super().restrict(parameters)
        self.siblings["inner"].restrict(self.parameters)
        self.siblings["inner"].gradients = self.gradients

    def descend(self) -> None:
        states = [self.rule.state[weight] for weight in self.parameters]
        pull = self.config.moving_rate / (self.config.period * team.size())
        for weight, gradient, state in zip(self.parameters, self.gradients, states, strict=True):
            if not state:
                state.update(centre=weight.detach().clone(), step=0)
            gradient.add_(weight - state["centre"], alpha=pull / self.config.lr)
        self.siblings["inner"].descend()
        for weight, state in zip(self.parameters, states, strict=True):
            state["step"] += 1
            if state["step"] % self.config.period == 0:
                exchange = pull * (weight - state["centre"])
                weight -= exchange
                state["centre"] += team.add_up(exchange)
