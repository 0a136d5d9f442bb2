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
from rlzoo.networks.value import ValueHead
from rlzoo.optim.losses import Loss
from rlzoo.optim.optimizer import Optimizer
from rlzoo.optim.schedule import Schedule, Scheduled
from rlzoo.runtime.capturing.captured import Capture
from rlzoo.schema import Count, Fraction, NonNegative, Positive, settings
from rlzoo.unroll import Metrics, Unroll

RESERVED_METRICS = frozenset({"loss", "value_loss", "entropy", "constraint", "grad_norm", "lr"})


@settings
class ActorCriticConfig(AlgorithmConfig):
    lam: Fraction = 0.95  # GAE's trace decay; 1 gives plain returns
    epochs: Count = 1  # passes over each batch
    minibatches: Count = 1  # the parts of each pass, which for a recurrent network are whole trajectories
    reduction: Literal["mean", "sum"] = "mean"  # how the loss is reduced over a minibatch's steps
    normalize_advantage: bool = False  # standardise the advantages, once over the whole batch
    runtime_advantage: bool = False  # take the baseline from the training pass, not from the recorded value
    value_loss: Literal["squared", "huber"] = (
        "squared"  # the form of the value's loss; each is half the square for small errors
    )
    value_clip: Positive | None = None  # hold the value within this distance of the recorded one
    value_clip_schedule: Schedule = field(default_factory=Schedule)  # how `value_clip` changes over the run
    value_weight: NonNegative = 0.5  # the weight of the value's loss, which is half the squared error
    entropy_weight: NonNegative = 0.01  # the weight of the entropy bonus
    critic_lr: Positive | None = None  # step the value loss apart, by a second optimiser with this rate
    popart: bool = False  # learn values in units of the targets' running deviation
    popart_decay: Annotated[float, Field(gt=0, lt=1)] = 0.99999  # the decay of PopArt's statistics, for each minibatch
    refresh_values: bool = True  # compute the values of replayed steps anew, since the recorded ones are stale
    critic_on_replay: bool = True  # train the value on replayed steps too
    constraint_weight: NonNegative = 0.0  # the weight of a loss that holds the policy to replayed steps' actions


class ActorCritic(Algorithm):
    """A subclass supplies the policy loss."""

    Config: type = ActorCriticConfig
    config: ActorCriticConfig
    policy: Policy

    def __init__(self, config: ActorCriticConfig, policy: Policy, optimizer: Optimizer) -> None:
        super().__init__(config, policy, optimizer)
        assert isinstance(policy.value_head, ValueHead), "an actor-critic needs a policy that predicts state values"
        self.value_head = policy.value_head
        self._scheduled: list[Scheduled] = []
        self._value_clip = self.scheduled(config.value_clip, config.value_clip_schedule) if config.value_clip else None
        is_built_in = type(self).__module__.startswith("rlzoo.") and optimizer.capture.trusted
        is_worth_it = is_built_in and not policy.sees_images  # beside convolutions, its time is nothing
        of_an_update = optimizer.capture.times(1 / self.steps_per_update(config)) if is_worth_it else Capture()
        self._estimates = of_an_update.of(self._estimate, "the advantages")
        self.critic_optimizer = None
        if config.critic_lr:
            self.critic_optimizer = self.add_optimizer("critic", policy.parameters(), config.critic_lr)
            self.critic_optimizer.restrict(policy.value_parameters())
            optimizer.restrict(policy.action_parameters())

    def scheduled(self, start: float, schedule: Schedule) -> Scheduled:
        """Return a number that follows a schedule, and is brought up to date for each update."""
        like = self.value_head.weight if self.optimizer.capture.is_on else None
        self._scheduled.append(Scheduled(start, schedule, self.optimizer.progress, like))
        return self._scheduled[-1]

    @classmethod
    def own_state(cls, config: Any) -> str | None:
        return "PopArt's statistics" if config.popart else None

    @classmethod
    def steps_per_update(cls, config: Any) -> int:
        return config.epochs * config.minibatches

    @abstractmethod
    def policy_loss(self, log_prob: Tensor, samples: Samples) -> Metrics:
        """Return means over the steps, by name. Each that carries a gradient is a term of the loss; all are logged."""

    @property
    def value_clip(self) -> float | None:
        return self._value_clip.value if self._value_clip else None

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
            value = value / self.value_head.deviation
            target = target / self.value_head.deviation
        squared_up_to = 1 if self.config.value_loss == "huber" else math.inf
        return F.huber_loss(value, target, reduction="none", delta=squared_up_to)

    def targets(self, unroll: Unroll) -> Targets:
        return self.gae_targets(self._with_fresh_values(unroll), self.config.lam)

    def begin_update(self) -> None:
        for number in self._scheduled:
            number.refresh()

    def update(self, batch: Unroll) -> Metrics:
        config = self.config
        samples, learnable = self._samples(self._with_fresh_values(batch))
        bind = partial(self._losses, varies=batch.valid is not None)
        losses = bind(samples)  # once, as the optimiser need not look through the same loss again
        step_metrics = []
        for _ in range(config.epochs):
            shuffled = learnable.index_select(0, torch.randperm(len(learnable)))
            for index in shuffled.tensor_split(min(config.minibatches, len(learnable))):
                own, own_index = self.minibatch(samples, index)
                step_metrics.append(self._take_step(own, own_index, *(losses if own is samples else bind(own))))
        return average(step_metrics)

    def _losses(self, samples: Samples, *, varies: bool) -> tuple[Loss, Loss]:
        return self.bound(self._critic_loss, samples, varies=varies), self.bound(self._loss, samples, varies=varies)

    def minibatch(self, samples: Samples, index: Tensor) -> tuple[Samples, Tensor]:
        """Return samples, and which of their trajectories to step on. Random changes belong here, not in the loss."""
        return samples, index

    def _take_step(self, samples: Samples, index: Tensor, critic_loss: Loss, loss: Loss) -> Metrics:
        config = self.config
        if config.popart:
            self.value_head.adapt(samples.target[:, index].flatten(0, 1), config.popart_decay)
        scale = len(index) * samples.steps_per_trajectory if config.reduction == "sum" else 1
        if self.critic_optimizer:
            self.critic_optimizer.step(critic_loss, index, scale)
        return self.optimizer.step(loss, index, scale)

    def check(self, length: int, width: int) -> None:
        minibatches = self.config.minibatches
        if self.policy.core and minibatches > width:
            raise ConfigError(
                f"algo.minibatches={minibatches} is more than the {width} environments in a batch, "
                "and a recurrent network's minibatches are whole environments."
            )
        if minibatches > length * width:
            raise ConfigError(f"algo.minibatches={minibatches} is more than the {length * width} steps in a batch.")

    @torch.no_grad()
    def _with_fresh_values(self, batch: Unroll) -> Unroll:
        if not self.config.refresh_values or batch.fresh.all():
            return batch
        value = self.optimizer.shards.map(lambda part: self.policy(part.obs, part.state, part.resets)[1], batch)
        next_value = self.policy.next_values(value, batch.final_obs, batch.final_state, batch.truncated)
        return replace(batch, value=value[:-1], next_value=next_value)

    def _samples(self, batch: Unroll) -> tuple[Samples, Tensor]:
        """Return the samples, and the trajectories of them to learn from."""
        estimate = self._estimates if batch.valid is None else self._estimate  # the number of valid steps varies
        samples = Samples.of(batch, *estimate(batch.without_finals() if self.optimizer.capture.is_on else batch))
        if self.policy.core:
            return samples, torch.arange(batch.width)
        return samples.flattened(), batch.valid_steps

    def _estimate(self, batch: Unroll) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        """Return the actions' log probabilities, the targets, the advantages, and what those were multiplied by."""
        target = self.gae_targets(batch, self.config.lam).value
        advantage = self._advantage(target, batch.value)
        scale = None
        if self.config.normalize_advantage:
            counted = advantage if batch.valid is None else advantage.flatten()[batch.valid_steps]
            scale = 1 / (counted.std(correction=0) + 1e-5)
            advantage = (advantage - counted.mean()) * scale
        return self.policy.actions.log_prob(batch.behaviour, batch.action), target, advantage, scale

    def _advantage(self, target: Tensor, value: Tensor) -> Tensor:
        advantage = target - value
        if self.config.popart and not self.config.normalize_advantage:
            advantage = advantage / self.value_head.deviation
        return self.policy.streams.mix(advantage)

    def _predict(self, samples: Samples, index: Tensor) -> tuple[Prediction, Samples, Tensor, Tensor]:
        """Return the prediction, then the samples, distributions and values of its valid steps alone."""
        part = samples.select(index)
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
        config = self.config
        actions = self.policy.actions
        prediction, part, distribution, value = self._predict(samples, index)
        if config.runtime_advantage:
            change = self._advantage(part.value, value.detach())
            part.advantage = part.advantage + (change if part.scale is None else change * part.scale)

        metrics = _checked(self.policy_loss(actions.log_prob(distribution, part.action), part), like=value)
        first_term, *other_terms = (term for term in metrics.values() if term.requires_grad)
        value_loss = self._mean_value_loss(value, part)
        entropy = actions.entropy(distribution).mean()

        loss = sum(other_terms, first_term).sub(entropy, alpha=config.entropy_weight)
        if not self.critic_optimizer:
            loss = loss.add(value_loss, alpha=config.value_weight)
        if config.constraint_weight:
            metrics["constraint"] = self._constraint(distribution, part)
            loss = loss.add(metrics["constraint"], alpha=config.constraint_weight)
        if part.weight != 1:
            loss = loss * part.weight
        return self.total(loss, prediction, value_loss=value_loss, entropy=entropy, **metrics)

    def _constraint(self, distribution: Tensor, part: Samples) -> Tensor:
        """Return half the squared gap between the policy's mean and the actions of replayed steps."""
        squares = self.policy.actions.gap(distribution, part.action).square().flatten(2)
        gaps = squares.sum(2) if self.config.reduction == "sum" else squares.mean(2)
        replayed = False if part.replayed is None else part.replayed
        return 0.5 * (gaps * replayed).mean()


def _checked(terms: Metrics, like: Tensor) -> Metrics:
    """Return what `policy_loss` gave as scalar tensors, or say what is wrong with it."""
    if not isinstance(terms, dict):
        raise ConfigError('policy_loss must return a dictionary, such as {"policy_loss": loss}.')
    for name, term in terms.items():
        if name in RESERVED_METRICS:
            raise ConfigError(f"policy_loss cannot return '{name}', which the learner logs itself. Use another name.")
        if not isinstance(term, Tensor):
            terms[name] = like.new_full((), term)
        if terms[name].ndim:
            raise ConfigError(f"policy_loss must return means, but '{name}' has shape {list(terms[name].shape)}.")
    if not any(term.requires_grad for term in terms.values()):
        raise ConfigError("Nothing that policy_loss returned carries a gradient, so the policy would not learn.")
    return terms
