"""IMPALA's learner (Espeholt et al., arXiv:1802.01561), made fit for replay.

CLEAR's cloning losses (Rolnick et al., arXiv:1811.11682) hold the policy and value near what they were on replayed
steps. LASER's mask (Schmitt et al., arXiv:1909.11583) leaves out steps from a policy too unlike the present one.
"""

import math
from typing import Literal

import torch
from torch import Tensor

from rlzoo.algos.algorithm import Algorithm, AlgorithmConfig, Prediction, Targets
from rlzoo.errors import ConfigError
from rlzoo.networks.actions import Categorical
from rlzoo.networks.policy import Policy
from rlzoo.registry import register
from rlzoo.returns import vtrace
from rlzoo.schema import Fraction, NonNegative, Positive, settings
from rlzoo.unroll import Metrics, Unroll


@settings
class VTraceConfig(AlgorithmConfig):
    lam: Fraction = 1.0  # the trace's decay
    rho_bar: Positive = 1.0  # the clip on the probability ratio in the temporal difference
    c_bar: Positive = 1.0  # the clip on the ratio in the trace
    pg_rho_bar: Positive | None = None  # the clip on the ratio in the advantage; null for rho_bar
    reduction: Literal["sum", "mean"] = "sum"  # how steps' losses are joined; IMPALA's clip and eps assume the sum
    policy_weight: NonNegative = 1.0  # the weight of the policy gradient's loss
    value_weight: NonNegative = 0.5  # the weight of the value's loss, which is half the squared error
    entropy_weight: NonNegative = 0.01  # the weight of the entropy bonus
    policy_cloning_weight: NonNegative = 0.01  # the weight of KL(actor || learner), on replayed steps
    value_cloning_weight: NonNegative = 0.005  # the weight of the value's squared change, on replayed steps
    mask: Literal["none", "behaviour", "implied"] = "none"  # which policy's divergence from the learner's is judged
    mask_threshold: Positive = 0.3  # the divergence at which a step is left out


@register("algo", "vtrace")
class VTrace(Algorithm):
    Config = VTraceConfig
    config: VTraceConfig
    policy: Policy
    corrects_for_replay = True

    def update(self, batch: Unroll) -> Metrics:
        scale: float = batch.steps if self.config.reduction == "sum" else 1
        if batch.valid is not None and self.config.reduction == "mean":
            scale = batch.steps / int(batch.valid.sum())
        loss = self.bound(self._loss, self.policy.with_final_values(batch), varies=batch.valid is not None)
        return self.optimizer.step(loss, torch.arange(batch.width), scale)

    @torch.no_grad()
    def targets(self, unroll: Unroll) -> Targets:
        unroll = self.policy.with_final_values(unroll)
        distribution, value = self.policy(unroll.obs, unroll.state, unroll.resets)
        log_prob = self.policy.actions.log_prob(distribution[:-1], unroll.action)
        return self._targets(unroll, log_prob, value, self._trusted(distribution[:-1], unroll.behaviour))

    def check(self, length: int, width: int) -> None:
        actions = self.policy.actions
        if self.config.mask == "implied" and not (isinstance(actions, Categorical) and actions.noise_shape[0] == 1):
            raise ConfigError("algo.mask=implied sums over every action, so it needs a Discrete action space.")

    def _loss(self, batch: Unroll, index: Tensor) -> Metrics:
        config = self.config
        actions = self.policy.actions
        part = batch.part(index)
        distributions, values = self.policy(part.obs, part.state, part.resets)
        distribution = distributions[:-1]
        value = values[:-1]
        log_prob = actions.log_prob(distribution, part.action)
        trusted = self._trusted(distribution.detach(), part.behaviour)
        if part.valid is not None:
            trusted &= part.valid.to(trusted.device, non_blocking=True)
        target, advantage, _ = self._targets(part, log_prob, values, trusted)
        replayed = trusted & part.replayed
        terms = {
            "policy_loss": (config.policy_weight, -advantage * log_prob),
            "value_loss": (config.value_weight, 0.5 * (target - value).square().sum(2)),  # 0 for a rejected step
            "entropy": (-config.entropy_weight, trusted * actions.entropy(distribution)),
            "policy_cloning": (config.policy_cloning_weight, replayed * actions.kl(part.behaviour, distribution)),
            "value_cloning": (config.value_cloning_weight, replayed * (value - part.value).square().sum(2)),
        }
        means = {name: term.mean() for name, (_, term) in terms.items()}
        loss = torch.stack([weight * means[name] for name, (weight, _) in terms.items()]).sum()
        prediction = Prediction(part.acted_obs, part.state, part.resets, part.action, distribution, value, part.valid)
        return self.total(loss, prediction, trusted=trusted.mean(dtype=loss.dtype), **means)

    @torch.no_grad()
    def _targets(self, unroll: Unroll, log_prob: Tensor, values: Tensor, trusted: Tensor) -> Targets:
        config = self.config
        policy = self.policy
        value = values[:-1]
        log_ratio = log_prob - policy.actions.log_prob(unroll.behaviour, unroll.action)
        target, advantage = vtrace(
            log_ratio=log_ratio[..., None].expand_as(value),
            value=value,
            next_value=policy.reached_values(values, unroll),
            **policy.streams.terms(unroll, config.gamma),
            rho_bar=config.rho_bar,
            c_bar=config.c_bar,
            pg_rho_bar=config.pg_rho_bar or config.rho_bar,
            lam=config.lam,
            trusted=trusted[..., None],
        )
        return Targets(target, policy.streams.mix(advantage), value)

    def _trusted(self, distribution: Tensor, behaviour: Tensor) -> Tensor:
        """Return LASER's mask, [T, B]."""
        if self.config.mask == "none":
            return distribution.new_ones(distribution.shape[:2], dtype=torch.bool)
        if self.config.mask == "implied":  # the policy whose value V-trace's fixed point is
            behaviour = torch.minimum(behaviour + math.log(self.config.rho_bar), distribution).log_softmax(-1)
        return self.policy.actions.kl(distribution, behaviour) < self.config.mask_threshold
