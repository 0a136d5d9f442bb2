"""Synchronous advantage actor-critic (Mnih et al., arXiv:1602.01783)."""

from torch import Tensor

from rlzoo.algos.actor_critic import ActorCritic, ActorCriticConfig, Samples
from rlzoo.registry import register
from rlzoo.schema import Fraction, settings
from rlzoo.unroll import Metrics


@settings
class A2CConfig(ActorCriticConfig):
    lam: Fraction = 1.0


@register("algo", "a2c")
class A2C(ActorCritic):
    Config = A2CConfig

    def policy_loss(self, log_prob: Tensor, samples: Samples) -> Metrics:
        return {"policy_loss": -(samples.advantage * log_prob).mean()}
