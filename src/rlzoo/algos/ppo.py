"""Proximal policy optimisation (Schulman et al., arXiv:1707.06347)."""

from dataclasses import field

import torch
from torch import Tensor

from rlzoo.algos.actor_critic import ActorCritic, ActorCriticConfig
from rlzoo.algos.samples import Samples
from rlzoo.networks.policy import Policy
from rlzoo.optim.optimizer import Optimizer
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
    clip_schedule: Schedule = field(default_factory=Schedule)  # how `clip` changes over the run
    clip_value: bool = False  # let `value_clip` follow `clip`


@register("algo", "ppo")
class PPO(ActorCritic):
    Config: type = PPOConfig
    config: PPOConfig
    corrects_for_replay = True  # through the ratio to the policy that acted

    def __init__(self, config: PPOConfig, policy: Policy, optimizer: Optimizer) -> None:
        super().__init__(config, policy, optimizer)
        self._clip = self.scheduled(config.clip, config.clip_schedule)

    @property
    def clip(self) -> float:
        return self._clip.value

    @property
    def value_clip(self) -> float | None:
        follows_clip = self.config.clip_value and not self.config.value_clip
        return self.clip if follows_clip else super().value_clip

    def policy_loss(self, log_prob: Tensor, samples: Samples) -> Metrics:
        clip = self.clip
        log_ratio = log_prob - samples.log_prob
        ratio = log_ratio.exp()
        clipped = ratio.detach().clamp(1 - clip, 1 + clip)
        gain = ratio * samples.advantage
        clipped_gain = clipped * samples.advantage
        lesser_gain = torch.where(gain <= clipped_gain, gain, clipped_gain)  # cheaper to differentiate than minimum
        return {
            "policy_loss": -lesser_gain.mean(),
            "approx_kl": 0.5 * log_ratio.detach().square().mean(),
            "clip_fraction": (clipped != ratio).mean(dtype=ratio.dtype),
        }
