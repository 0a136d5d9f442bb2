"""Actor-critics that make epochs of shuffled minibatches on GAE's targets."""

import math
from abc import abstractmethod
from dataclasses import field, replace
from functools import partial
from typing import Annotated, Any, Literal

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from rlzoo.algos.algorithm import Algorithm, AlgorithmConfig, Prediction, Targets, average
from rlzoo.algos.samples import Samples
from rlzoo.errors import ConfigError
from rlzoo.networks.policy import Policy
from rlzoo.optim.optimizer import Optimizer
from rlzoo.optim.schedule import Schedule
from rlzoo.schema import Count, Fraction, NonNegative, Positive, settings
from rlzoo.unroll import Metrics, Unroll

RESERVED_METRICS = frozenset({"loss", "value_loss", "entropy", "constraint", "grad_norm", "lr"})


@settings
class ActorCriticConfig(AlgorithmConfig):
    lam: Fraction = 0.95  # GAE's trace decay; 1 gives plain returns
    epochs: Count = 1  # passes over each batch
    minibatches: Count = 1  # in each pass; whole environments for a recurrent network
    reduction: Literal["mean", "sum"] = "mean"  # over a minibatch's steps
    normalize_advantage: bool = False  # once over the whole batch
    runtime_advantage: bool = False  # take the baseline from the training pass, not from the recorded value
    value_loss: Literal["squared", "huber"] = "squared"  # each is half the square for small errors
    value_clip: Positive | None = None  # hold the value within this distance of the recorded one
    value_clip_schedule: Schedule = field(default_factory=Schedule)  # of `value_clip`
    value_weight: NonNegative = 0.5  # of half the squared error
    entropy_weight: NonNegative = 0.01  # of the entropy bonus
    critic_lr: Positive | None = None  # step the value loss apart, by a second optimiser with this rate
    popart: bool = False  # learn values in units of the targets' running deviation
    popart_decay: Annotated[float, Field(gt=0, lt=1)] = 0.99999  # of those statistics, for each minibatch
    # For replayed steps:
    refresh_values: bool = True  # compute their values anew; the recorded ones are stale
    critic_on_replay: bool = True  # train the value on them
    constraint_weight: NonNegative = 0.0  # of a loss that holds the policy to the actions that were taken


class ActorCritic(Algorithm):
    """A subclass supplies the policy loss."""

    Config: type = ActorCriticConfig

    def __init__(self, config: Any, policy: Policy, optimizer: Optimizer) -> None:
        super().__init__(config, policy, optimizer)
        assert policy.value_head, "an actor-critic needs a policy with a value head"
        self.value_head = policy.value_head
        self.critic_optimizer = None
        if config.critic_lr:
            self.critic_optimizer = optimizer.sibling("critic", policy.parameters(), config.critic_lr)
            self.critic_optimizer.restrict(policy.value_parameters())
            optimizer.restrict(policy.action_parameters())

    @classmethod
    def own_state(cls, config: Any) -> str | None:
        return "PopArt's statistics" if config.popart else None

    @abstractmethod
    def policy_loss(self, log_prob: Tensor, samples: Samples) -> Metrics:
        """Return means over the steps, by name. Each that carries a gradient is a term of the loss; all are logged."""

    @property
    def value_clip(self) -> float | None:
        config = self.config
        return config.value_clip and config.value_clip * config.value_clip_schedule.factor(self.optimizer.progress)

    def value_loss(self, value: Tensor, samples: Samples) -> Tensor:
        """Return the loss of each step and stream, [T, B, S]."""
        loss = self._value_error(value, samples.target)
        if self.value_clip is None:
            return loss
        reach = self.value_clip * self.value_head.deviation
        held = value.clamp(samples.value - reach, samples.value + reach)
        return torch.maximum(loss, self._value_error(held, samples.target))

    def _value_error(self, value: Tensor, target: Tensor) -> Tensor:
        if self.config.popart:
            value, target = value / self.value_head.deviation, target / self.value_head.deviation
        squared_up_to = 1 if self.config.value_loss == "huber" else math.inf
        return F.huber_loss(value, target, reduction="none", delta=squared_up_to)

    def targets(self, unroll: Unroll) -> Targets:
        return self.gae_targets(self._refreshed(unroll), self.config.lam)

    def update(self, batch: Unroll) -> Metrics:
        config, (whole, items), rows = self.config, self._samples(self._refreshed(batch)), []
        for _ in range(config.epochs):
            for chosen in items[torch.randperm(len(items))].tensor_split(min(config.minibatches, len(items))):
                samples, index = self.minibatch(whole, chosen)
                if config.popart:
                    self.value_head.adapt(samples.target[:, index].flatten(0, 1), config.popart_decay)
                scale = len(index) * samples.steps_per_column if config.reduction == "sum" else 1
                if self.critic_optimizer:
                    self.critic_optimizer.step(partial(self._critic_loss, samples), index, scale)
                rows.append(self.optimizer.step(partial(self._loss, samples), index, scale))
        return average(rows)

    def minibatch(self, samples: Samples, index: Tensor) -> tuple[Samples, Tensor]:
        """Return samples, and the columns of them to take a step on. Random changes belong here, ahead of threads."""
        return samples, index

    def check(self, length: int, width: int) -> None:
        items, what = (width, "environments") if self.policy.core else (length * width, "steps")
        if self.config.minibatches > items:
            raise ConfigError(
                f"algo.minibatches={self.config.minibatches} is more than the {items} {what} in a batch"
                + (", and a recurrent network's minibatches are whole environments." if self.policy.core else ".")
            )

    @torch.no_grad()
    def _refreshed(self, batch: Unroll) -> Unroll:
        if not self.config.refresh_values or batch.fresh.all():
            return batch
        value = self.optimizer.spread(batch, lambda part: self.policy(part.obs, part.state, part.resets)[1])
        next_value = self.policy.next_values(value, batch.final_obs, batch.final_state, batch.truncated)
        return replace(batch, value=value[:-1], next_value=next_value)

    def _samples(self, batch: Unroll) -> tuple[Samples, Tensor]:
        """Return the samples, and the columns of them to learn from."""
        config, target, scale = self.config, self.gae_targets(batch, self.config.lam).value, None
        advantage = self._advantage(target, batch.value)
        if config.normalize_advantage:
            counted = advantage if batch.valid is None else advantage.flatten()[batch.valid_steps]
            scale = 1 / (counted.std(correction=0) + 1e-5)
            advantage = (advantage - counted.mean()) * scale
        log_prob = self.policy.actions.log_prob(batch.behaviour, batch.action)
        samples = Samples.of(batch, log_prob, target, advantage, scale)
        if self.policy.core:
            return samples, torch.arange(batch.width)
        return samples.flattened(), batch.valid_steps

    def _advantage(self, target: Tensor, value: Tensor) -> Tensor:
        in_own_units = self.config.popart and not self.config.normalize_advantage
        return self.policy.streams.mix((target - value) / self.value_head.deviation if in_own_units else target - value)

    def _predict(self, samples: Samples, index: Tensor) -> tuple[Prediction, Samples, Tensor, Tensor]:
        """Return the prediction, then the samples, distributions and values of its valid steps alone."""
        part = samples.columns(index)
        distribution, value = self.policy(part.obs, part.state, part.resets)
        prediction = Prediction(part.obs, part.state, part.resets, part.action, distribution, value, part.valid)
        return prediction, *part.only_valid(distribution, value)

    def _mean_value_loss(self, value: Tensor, part: Samples) -> Tensor:
        loss = self.value_loss(value, part)
        if part.replayed is not None and not self.config.critic_on_replay:
            loss = loss * ~part.replayed[..., None]
        return loss.mean() if loss.shape[-1] == 1 else loss.sum(-1).mean()

    def _critic_loss(self, samples: Samples, index: Tensor) -> Metrics:
        _, part, _, value = self._predict(samples, index)
        return {"loss": self.config.value_weight * part.weight * self._mean_value_loss(value, part)}

    def _loss(self, samples: Samples, index: Tensor) -> Metrics:
        config, actions = self.config, self.policy.actions
        prediction, part, distribution, value = self._predict(samples, index)
        if config.runtime_advantage:
            change = self._advantage(part.value, value.detach())
            part.advantage = part.advantage + (change if part.scale is None else change * part.scale)
        metrics = _checked(self.policy_loss(actions.log_prob(distribution, part.action), part), value)
        first, *others = (term for term in metrics.values() if term.requires_grad)
        value_loss, entropy = self._mean_value_loss(value, part), actions.entropy(distribution).mean()
        loss = sum(others, first).sub(entropy, alpha=config.entropy_weight)
        if not self.critic_optimizer:
            loss = loss.add(value_loss, alpha=config.value_weight)
        if config.constraint_weight:
            gaps = actions.gap(distribution, part.action).square().flatten(2)
            gaps = gaps.sum(2) if config.reduction == "sum" else gaps.mean(2)
            metrics["constraint"] = 0.5 * (gaps * (False if part.replayed is None else part.replayed)).mean()
            loss = loss.add(metrics["constraint"], alpha=config.constraint_weight)
        loss = loss if part.weight == 1 else loss * part.weight
        return self.total(loss, prediction, value_loss=value_loss, entropy=entropy, **metrics)


def _checked(terms: Metrics, like: Tensor) -> Metrics:
    """Return what `policy_loss` gave as scalar tensors, or say what is wrong with it."""
    if not isinstance(terms, dict):
        raise ConfigError('policy_loss must return a dictionary, such as {"policy_loss": loss}.')
    for name, term in terms.items():
        if name in RESERVED_METRICS:
            raise ConfigError(f"policy_loss cannot return '{name}', which the learner logs itself. Use another name.")
        if not isinstance(term, Tensor):
            terms[name] = like.new_tensor(term)
        if terms[name].ndim:
            raise ConfigError(f"policy_loss must return means, but '{name}' has shape {list(terms[name].shape)}.")
    if not any(term.requires_grad for term in terms.values()):
        raise ConfigError("Nothing that policy_loss returned carries a gradient, so the policy would not learn.")
    return terms
