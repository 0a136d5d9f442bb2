"""Actor-critic with experience replay (Wang et al., arXiv:1611.01224)."""

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rlzoo.algos.algorithm import Algorithm, AlgorithmConfig, Prediction, Targets
from rlzoo.networks.action_values import Table
from rlzoo.networks.actions import Categorical
from rlzoo.networks.policy import Policy
from rlzoo.optim.optimizer import Optimizer
from rlzoo.registry import register
from rlzoo.returns import retrace
from rlzoo.schema import Count, Fraction, NonNegative, Positive, settings
from rlzoo.unroll import Metrics, Unroll

EPSILON = 1e-6


@settings
class ACERConfig(AlgorithmConfig):
    lam: Fraction = 1.0  # Retrace's decay
    truncation: Positive = 10.0  # c, the clip on the probability ratio, beyond which the bias correction takes over
    trust_region: Positive | None = 1.0  # delta, the bound on the linearised divergence from the average policy
    average_decay: Fraction = 0.99  # of that policy's weights
    value_weight: NonNegative = 0.5  # of half the squared error
    entropy_weight: NonNegative = 0.01  # of the entropy bonus
    duelling_samples: Count = 5  # for actions that are not Discrete


class Critique(NamedTuple):
    """What the critic makes of a batch's steps."""

    distribution: Tensor
    value: Tensor  # [T, B, S]
    value_loss: Tensor  # [T, B]
    target: Tensor  # [T, B, S] Retrace's, for the action taken
    advantage: Tensor  # [T, B] of the action taken
    ratio: Tensor  # [T, B]
    others: Tensor  # [T, B, M, D] the actions that the bias correction ranges over
    corrections: Tensor  # [T, B, M] each one's weight times its advantage


@register("algo", "acer")
class ACER(Algorithm):
    Config = ACERConfig
    corrects_for_replay = needs_action_values = True

    def __init__(self, config: ACERConfig, policy: Policy, optimizer: Optimizer) -> None:
        super().__init__(config, policy, optimizer)
        self.average, self.started = policy.for_acting(policy.device, policy.dtype), False
        self.average.trunk_dtype = policy.trunk_dtype  # its weights stay precise, or small steps would round to none

    @classmethod
    def own_state(cls, config: Any) -> str | None:
        return "ACER's average policy" if config.trust_region else None

    def update(self, batch: Unroll) -> Metrics:
        if not self.started:  # the policy may have been given other weights since it was built
            self._follow(1)
        loss = partial(self._loss, batch, self._noise(batch), batch.step_weights())
        metrics = self.optimizer.step(loss, torch.arange(batch.width))
        self._follow(1 - self.config.average_decay)
        return metrics

    @torch.no_grad()
    def targets(self, unroll: Unroll) -> Targets:
        critique = self._critique(unroll, self._noise(unroll))
        return Targets(critique.target, critique.advantage, critique.value)

    @torch.no_grad()
    def _follow(self, rate: float) -> None:
        if self.config.trust_region:
            torch._foreach_lerp_(list(self.average.parameters()), list(self.policy.parameters()), rate)
            for ours, theirs in zip(self.average.buffers(), self.policy.buffers(), strict=True):
                ours.copy_(theirs)
        self.started = bool(self.config.trust_region)

    def _noise(self, batch: Unroll) -> Tensor:
        """Return [T, B, samples, ...], drawn ahead so that no result depends on the threads."""
        policy, samples = self.policy, self.config.duelling_samples + 1
        samples = 0 if isinstance(policy.action_values, Table) else samples
        noise = policy.actions.draw_noise(batch.length, batch.width, samples)
        return noise.to(policy.device, policy.dtype, non_blocking=True)

    def _loss(self, batch: Unroll, noise: Tensor, weights: Tensor, index: Tensor) -> Metrics:
        config, actions, part = self.config, self.policy.actions, batch.part(index)
        there = index.to(noise.device, non_blocking=True)
        critique, weights = self._critique(part, noise[:, there]), weights[:, there]

        # The trust region acts on the distribution's own numbers: probabilities, or a Gaussian's parameters.
        discrete = isinstance(actions, Categorical)
        statistics = critique.distribution.exp() if discrete else critique.distribution
        leaf = statistics.detach().requires_grad_()
        current = (leaf + EPSILON).log() if discrete else leaf
        gain = critique.ratio.clamp(max=config.truncation) * critique.advantage * actions.log_prob(current, part.action)
        every = current[:, :, None].expand(-1, -1, critique.others.shape[2], -1, -1)
        correction = (critique.corrections * actions.log_prob(every, critique.others)).sum(2)
        entropy = actions.entropy(current)
        objective = gain + correction + config.entropy_weight * entropy
        (ascent,) = torch.autograd.grad(objective.sum(), leaf, retain_graph=True)
        metrics = {"policy_loss": -(gain + correction), "value_loss": critique.value_loss, "entropy": entropy}
        if config.trust_region:
            with torch.no_grad():
                average = self.average.distribution(self.average.features(part.acted_obs, part.state, part.resets))
            metrics["average_kl"] = actions.kl(average.view_as(current), current)
            (slope,) = torch.autograd.grad(metrics["average_kl"].sum(), leaf)
            excess = ((slope * ascent).sum((2, 3), keepdim=True) - config.trust_region).clamp(min=0)
            ascent = ascent - excess / (slope.square().sum((2, 3), keepdim=True) + EPSILON) * slope

        # Its value is minus the objective, and its gradient is that of the step just found.
        surrogate = (ascent * (leaf.detach() - statistics)).sum((2, 3)) - objective.detach()
        loss = (weights * (surrogate + config.value_weight * critique.value_loss)).mean()
        prediction = Prediction(
            part.acted_obs, part.state, part.resets, part.action, critique.distribution, critique.value, part.valid
        )
        return self.total(loss, prediction, **{name: (weights * x.detach()).mean() for name, x in metrics.items()})

    def _critique(self, part: Unroll, noise: Tensor) -> Critique:
        policy, config, shape = self.policy, self.config, (part.length + 1, part.width)
        actions, mix, listed = policy.actions, policy.streams.mix, isinstance(policy.action_values, Table)
        features = policy.features(part.obs, part.state, part.resets)
        distributions = policy.distribution(features).unflatten(0, shape)
        now = distributions[:-1].detach()
        log_ratio = actions.log_prob(now, part.action) - actions.log_prob(part.behaviour, part.action)
        if listed:
            table = policy.table(features).unflatten(0, shape)
            values = (distributions.detach().exp().mT * table.detach()).sum(2)
            q = table[:-1].take_along_dim(part.action[..., None], 2)[:, :, 0]
            others = torch.arange(now.shape[3], device=now.device).expand(*log_ratio.shape, -1)[..., None]
            other_q = table[:-1].detach()
            other_weights = (now.exp() - config.truncation * part.behaviour.exp())[:, :, 0].clamp(min=0)
        else:
            values, drawn = policy.value(features).unflatten(0, shape), actions.sample(now[:, :, None], noise)
            tried = torch.cat([part.action[:, :, None], drawn], 2).flatten(0, 1)
            advantages = policy.advantage(features[: part.steps], tried).unflatten(0, log_ratio.shape)
            both = values[:-1, :, None] + advantages[:, :, :2] - advantages[:, :, 2:].mean(2, keepdim=True)
            q, other_q, others = both[:, :, 0], both[:, :, 1:].detach(), drawn[:, :, :1]
            inverse = (actions.log_prob(part.behaviour, others[:, :, 0]) - actions.log_prob(now, others[:, :, 0])).exp()
            other_weights = (1 - config.truncation * inverse).clamp(min=0)[..., None]

        value, next_value = values[:-1], policy.next_values(values, part.final_obs, part.final_state, part.truncated)
        returns = partial(
            retrace, q=q, next_value=next_value, lam=config.lam, **policy.streams.terms(part, config.gamma)
        )
        per_stream = log_ratio[..., None].expand_as(q)
        target = returns(log_ratio=per_stream / part.action.shape[2])
        value_loss = 0.5 * (target - q).square()
        if not listed:
            value_target = value.detach() + per_stream.exp().clamp(max=1) * (target - q.detach())
            value_loss = value_loss + 0.5 * (value_target - value).square()
        outcome, baseline = target if listed else returns(log_ratio=torch.zeros_like(q)), value.detach()
        corrections = other_weights * mix(other_q - baseline[:, :, None])
        return Critique(
            distributions[:-1],
            value,
            value_loss.sum(2),
            target,
            mix(outcome - baseline),
            log_ratio.exp(),
            others,
            corrections,
        )

    def state_dict(self) -> dict[str, Any]:
        return {"average": self.average.state_dict(), "started": self.started}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.average.load_state_dict(state["average"])
        self.started = state["started"]
