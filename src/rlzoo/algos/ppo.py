"""Proximal policy optimisation (Schulman et al., arXiv:1707.06347)."""

from dataclasses import field

import torch
from torch import Tensor

from rlzoo.algos.actor_critic import ActorCritic, ActorCriticConfig
from rlzoo.algos.samples import Samples
from rlzoo.optim.schedule import Schedule
from rlzoo.registry import register
from rlzoo.schema import Count, Positive, settings
from rlzoo.unroll import Metrics


@settings
class PPOConfig(ActorCriticConfig):
    epochs: Count = 4
    minibatches: Count = 4
    normalize_advantage: bool = True
    clip: Positive = 0.2  # how far the probability ratio may move from 1
    clip_schedule: Schedule = field(default_factory=Schedule)  # of `clip`
    clip_value: bool = False  # let `value_clip` follow `clip`


@register("algo", "ppo")
class PPO(ActorCritic):
    Config = PPOConfig
    corrects_for_replay = True  # through the ratio to the policy that acted

    @property
    def clip(self) -> float:
        return self.config.clip * self.config.clip_schedule.factor(self.optimizer.progress)

    @property
    def value_clip(self) -> float | None:
        return self.clip if self.config.clip_value and not self.config.value_clip else super().value_clip

    def policy_loss(self, log_prob: Tensor, samples: Samples) -> Metrics:
        log_ratio, clip = log_prob - samples.log_prob, self.clip
        ratio = log_ratio.exp()
        clipped = ratio.detach().clamp(1 - clip, 1 + clip)
        plain, held = ratio * samples.advantage, clipped * samples.advantage
        return {
            "policy_loss": -torch.where(plain <= held, plain, held).mean(),  # cheaper to differentiate than minimum
            "approx_kl": 0.5 * log_ratio.detach().square().mean(),
            "clip_fraction": (clipped != ratio).mean(dtype=ratio.dtype),
        }
