"""Actor-critic with experience replay (Wang et al., arXiv:1611.01224)."""

from functools import partial
from typing import Any, NamedTuple

import torch
from gymnasium.spaces import Discrete
from torch import Tensor

from rlzoo.algos.action_values import Duelling, QTable
from rlzoo.algos.algorithm import Algorithm, AlgorithmConfig, Prediction, Targets
from rlzoo.networks.blueprint import Blueprint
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
    average_decay: Fraction = 0.99  # the decay of the average policy's weights
    value_weight: NonNegative = 0.5  # the weight of the value's loss, which is half the squared error
    entropy_weight: NonNegative = 0.01  # the weight of the entropy bonus
    duelling_samples: Count = 5  # the actions that the advantage is centred on, where they are not Discrete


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


class ActionValues(NamedTuple):
    """What either form of Q gives."""

    values: Tensor  # [T + 1, B, S] of the states
    taken: Tensor  # [T, B, S] Q of the action taken
    others: Tensor  # [T, B, M, D] the actions that the bias correction ranges over
    of_others: Tensor  # [T, B, M, S] their Q
    weights: Tensor  # [T, B, M] their weights in the correction


@register("algo", "acer")
class ACER(Algorithm):
    Config = ACERConfig
    config: ACERConfig
    policy: Policy
    corrects_for_replay = True

    def __init__(self, config: ACERConfig, policy: Policy, optimizer: Optimizer) -> None:
        super().__init__(config, policy, optimizer)
        self.duelling = None
        if not isinstance(policy.value_head, QTable):
            duelling = Duelling(policy.config, policy.critic_size, policy.actions, len(policy.streams))
            self.duelling = self.add_model("duelling", duelling)
            optimizer.extend(duelling.parameters())
        # Its weights stay precise, or small steps towards the policy would round to none.
        self.average = self.add_model("average", policy.for_acting(policy.device, policy.dtype))
        self.average.trunk_dtype = policy.trunk_dtype
        self.started = False

    @classmethod
    def make_policy(cls, config: AlgorithmConfig, blueprint: Blueprint) -> Policy:
        if isinstance(blueprint.action_space, Discrete):
            return blueprint.build(Policy, make_value_head=partial(QTable, int(blueprint.action_space.n)))
        return blueprint.build(Policy)

    @classmethod
    def own_state(cls, config: ACERConfig) -> str | None:
        return "ACER's average policy" if config.trust_region else None

    def update(self, batch: Unroll) -> Metrics:
        if not self.started:  # the policy may have been given other weights since it was built
            self._move_average(1)
        inputs = self.policy.with_final_values(batch), self._noise(batch), batch.step_weights()
        loss = self.bound(self._loss, *inputs, varies=batch.valid is not None)
        metrics = self.optimizer.step(loss, torch.arange(batch.width))
        self._move_average(1 - self.config.average_decay)
        return metrics

    @torch.no_grad()
    def targets(self, unroll: Unroll) -> Targets:
        critique = self._critique(self.policy.with_final_values(unroll), self._noise(unroll))
        return Targets(critique.target, critique.advantage, critique.value)

    @torch.no_grad()
    def _move_average(self, rate: float) -> None:
        if self.config.trust_region:
            torch._foreach_lerp_(list(self.average.parameters()), list(self.policy.parameters()), rate)
            torch._foreach_copy_(list(self.average.buffers()), list(self.policy.buffers()))
        self.started = bool(self.config.trust_region)

    def _noise(self, batch: Unroll) -> Tensor:
        """Return [T, B, samples, ...], drawn ahead so that no result depends on the threads."""
        samples = self.config.duelling_samples + 1 if self.duelling else 0
        noise = self.policy.actions.draw_noise(batch.length, batch.width, samples)
        return noise.to(self.policy.device, self.policy.dtype, non_blocking=True)

    def _loss(self, batch: Unroll, noise: Tensor, weights: Tensor, index: Tensor) -> Metrics:
        config = self.config
        actions = self.policy.actions
        part = batch.part(index)
        on_device = index.to(noise.device, non_blocking=True)
        critique = self._critique(part, noise[:, on_device])
        weights = weights[:, on_device]

        statistics = actions.statistics(critique.distribution)
        leaf = statistics.detach().requires_grad_()
        current = actions.from_statistics(leaf)

        gain = critique.ratio.clamp(max=config.truncation) * critique.advantage * actions.log_prob(current, part.action)
        for_others = current[:, :, None].expand(-1, -1, critique.others.shape[2], -1, -1)
        correction = (critique.corrections * actions.log_prob(for_others, critique.others)).sum(2)
        entropy = actions.entropy(current)
        objective = gain + correction + config.entropy_weight * entropy
        (ascent,) = torch.autograd.grad(objective.sum(), leaf, retain_graph=True)

        terms = {"policy_loss": -(gain + correction), "value_loss": critique.value_loss, "entropy": entropy}
        if config.trust_region:
            terms["average_kl"] = actions.kl(self._average_distribution(part).view_as(current), current)
            (kl_gradient,) = torch.autograd.grad(terms["average_kl"].sum(), leaf)
            ascent = _projected(ascent, kl_gradient, config.trust_region)

        # Its value is minus the objective, and its gradient is that of the step just found.
        surrogate = (ascent * (leaf.detach() - statistics)).sum((2, 3)) - objective.detach()
        loss = (weights * (surrogate + config.value_weight * critique.value_loss)).mean()
        prediction = Prediction(
            part.acted_obs, part.state, part.resets, part.action, critique.distribution, critique.value, part.valid
        )
        return self.total(loss, prediction, **{name: (weights * x.detach()).mean() for name, x in terms.items()})

    @torch.no_grad()
    def _average_distribution(self, part: Unroll) -> Tensor:
        return self.average.distribution(self.average.features(part.acted_obs, part.state, part.resets))

    def _critique(self, part: Unroll, noise: Tensor) -> Critique:
        policy = self.policy
        features = policy.features(part.obs, part.state, part.resets)
        distributions = policy.distribution(features).unflatten(0, (part.length + 1, part.width))
        now = distributions[:-1].detach()
        log_ratio = policy.actions.log_prob(now, part.action) - policy.actions.log_prob(part.behaviour, part.action)
        if self.duelling:
            q = self._sampled_values(part, features, now, noise)
        else:
            q = self._listed_values(part, features, distributions.detach())

        value = q.values[:-1]
        baseline = value.detach()
        next_value = policy.reached_values(q.values, part)
        terms = policy.streams.terms(part, self.config.gamma)
        returns = partial(retrace, q=q.taken, next_value=next_value, lam=self.config.lam, **terms)
        stream_log_ratio = log_ratio[..., None].expand_as(q.taken)
        target = returns(log_ratio=stream_log_ratio / part.action.shape[2])
        value_loss = 0.5 * (target - q.taken).square()
        outcome = target
        if self.duelling:  # V is learnt apart, and the policy follows a return without importance weights
            value_target = baseline + stream_log_ratio.exp().clamp(max=1) * (target - q.taken.detach())
            value_loss = value_loss + 0.5 * (value_target - value).square()
            outcome = returns(log_ratio=torch.zeros_like(q.taken))
        return Critique(
            distribution=distributions[:-1],
            value=value,
            value_loss=value_loss.sum(2),
            target=target,
            advantage=policy.streams.mix(outcome - baseline),
            ratio=log_ratio.exp(),
            others=q.others,
            corrections=q.weights * policy.streams.mix(q.of_others - baseline[:, :, None]),
        )

    def _listed_values(self, part: Unroll, features: Tensor, distributions: Tensor) -> ActionValues:
        """With a value for every action, the bias correction is exact."""
        head = self.policy.value_head
        assert isinstance(head, QTable)
        table = head.action_values(self.policy.value_inputs(features)).unflatten(0, distributions.shape[:2])
        probabilities = distributions.exp()
        every_action = torch.arange(table.shape[2], device=table.device)
        excess = probabilities[:-1] - self.config.truncation * part.behaviour.exp()
        return ActionValues(
            values=(probabilities.mT * table.detach()).sum(2),
            taken=table[:-1].take_along_dim(part.action[..., None], 2)[:, :, 0],
            others=every_action.expand(part.length, part.width, -1)[..., None],
            of_others=table[:-1].detach(),
            weights=excess[:, :, 0].clamp(min=0),
        )

    def _sampled_values(self, part: Unroll, features: Tensor, now: Tensor, noise: Tensor) -> ActionValues:
        """The first action drawn serves the bias correction, and the advantage is centred on the rest."""
        assert self.duelling
        policy = self.policy
        values = policy.value(features).unflatten(0, (part.length + 1, part.width))
        drawn = policy.actions.sample(now[:, :, None], noise)
        tried = torch.cat([part.action[:, :, None], drawn], 2).flatten(0, 1)
        advantages = self.duelling.forward(policy.critic_features(features[: part.steps]), tried)
        advantages = advantages.unflatten(0, (part.length, part.width))
        q = values[:-1, :, None] + advantages[:, :, :2] - advantages[:, :, 2:].mean(2, keepdim=True)
        other = drawn[:, :, 0]
        inverse_ratio = (policy.actions.log_prob(part.behaviour, other) - policy.actions.log_prob(now, other)).exp()
        return ActionValues(
            values=values,
            taken=q[:, :, 0],
            others=drawn[:, :, :1],
            of_others=q[:, :, 1:].detach(),
            weights=(1 - self.config.truncation * inverse_ratio).clamp(min=0)[..., None],
        )

    def state_dict(self) -> dict[str, Any]:
        return {"started": self.started}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.started = state["started"]


def _projected(ascent: Tensor, kl_gradient: Tensor, bound: float) -> Tensor:
    """Return the nearest direction, [T, B, D, K], along which the divergence grows by at most `bound`."""
    excess = ((kl_gradient * ascent).sum((2, 3), keepdim=True) - bound).clamp(min=0)
    return ascent - excess / (kl_gradient.square().sum((2, 3), keepdim=True) + EPSILON) * kl_gradient
