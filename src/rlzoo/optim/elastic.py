"""Elastic averaging (Zhang et al., arXiv:1412.6651)."""

from collections.abc import Iterable
from dataclasses import field
from typing import Annotated, Any

from torch import Tensor

from rlzoo import registry, schema
from rlzoo.errors import ConfigError
from rlzoo.optim.optimizer import Optimizer, OptimizerConfig, Rule
from rlzoo.runtime import distributed
from rlzoo.schema import Count, PartOf, Positive, settings


@settings
class ElasticConfig(OptimizerConfig):
    # The rule that descends: an optimiser's name, and its own settings.
    inner: Annotated[dict[str, Any], PartOf("optimizer")] = field(default_factory=lambda: {"name": "adam"})
    period: Count = 10  # updates between exchanges with the centre
    moving_rate: Positive = 0.9  # how far the weights and the centre move towards each other, over a period

    def __post_init__(self) -> None:
        if "max_grad_norm" in self.inner:
            raise ValueError(
                "inner.max_grad_norm cannot act, since the gradient is clipped once. Set optimizer.max_grad_norm"
            )


@registry.register("optimizer", "elastic_average")
class ElasticAverage(Optimizer):
    """Another rule, with the weights tied by a spring to a centre that follows them slowly.

    Each of several learners descends on its own shard of a batch, and they meet only in the centre.
    """

    Config = ElasticConfig
    config: ElasticConfig
    keeps_learners_apart = True

    def make_rule(self, parameters: list[Tensor]) -> Rule:
        config = self.config
        part = registry.lookup("optimizer", config.inner.get("name", "adam"))
        if part.study is not Optimizer.study:
            raise ConfigError(f"optimizer.inner cannot be {config.inner['name']}, which needs more than gradients.")
        inherited = {key: schema.plain(getattr(config, key)) for key in schema.keys(OptimizerConfig)}
        own = {key: value for key, value in config.inner.items() if key != "name"}
        inner_config = schema.parse(part.Config, inherited | own, "optimizer.inner.")
        self.siblings["inner"] = part(inner_config, parameters, self.progress)
        return super().make_rule(parameters)

    def restrict(self, parameters: Iterable[Tensor]) -> None:
        super().restrict(parameters)
        self.siblings["inner"].restrict(self.parameters)

    def descend(self) -> None:
        config = self.config
        inner = self.siblings["inner"]
        states = [self.rule.state[weight] for weight in self.parameters]
        pull = config.moving_rate / (config.period * distributed.world_size())
        for weight, gradient, state in zip(self.parameters, self.gradients, states, strict=True):
            if not state:
                state.update(centre=weight.detach().clone(), step=0)
            gradient.add_(weight - state["centre"], alpha=pull / config.lr)
        inner.shards.flat_gradient = self.shards.flat_gradient
        inner.begin_step()
        inner.descend()
        for weight, state in zip(self.parameters, states, strict=True):
            state["step"] += 1
            if state["step"] % config.period == 0:
                exchange = pull * (weight - state["centre"])
                weight -= exchange
                state["centre"] += distributed.all_reduce(exchange)
