"""Synchronous advantage actor-critic (Mnih et al., arXiv:1602.01783)."""

from torch import Tensor

from rlzoo.algos.actor_critic import ActorCritic, ActorCriticConfig
from rlzoo.algos.samples import Samples
from rlzoo.registry import register
from rlzoo.schema import Fraction, settings
from rlzoo.unroll import Metrics


@settings
class A2CConfig(ActorCriticConfig):
    lam: Fraction = 1.0


@register("algo", "a2c")
class A2C(ActorCritic):
    Config = A2CConfig
    config: A2CConfig
    corrects_for_replay = True  # through a ratio to the policy that acted, truncated at 1

    def policy_loss(self, log_prob: Tensor, samples: Samples) -> Metrics:
        advantage = samples.advantage
        if samples.replayed is not None:
            log_ratio = (log_prob.detach() - samples.log_prob).clamp(max=0)
            advantage = advantage * (log_ratio * samples.replayed).exp()
        return {"policy_loss": -(advantage * log_prob).mean()}
