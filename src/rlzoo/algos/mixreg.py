"""Mixture regularisation (Wang et al., arXiv:2010.10814): PPO on blends of two steps."""

from dataclasses import replace

import torch
from gymnasium.spaces import Box
from torch import Tensor

from rlzoo.algos.ppo import PPO, PPOConfig
from rlzoo.algos.samples import Samples
from rlzoo.registry import register
from rlzoo.schema import Positive, settings


@settings
class MixregConfig(PPOConfig):
    mix_alpha: Positive = 0.2  # blends are weighted by Beta(alpha, alpha); a small one leaves most steps nearly pure


@register("algo", "mixreg")
class Mixreg(PPO):
    """As in the authors' code, old probabilities are blended as logarithms, and the action is the heavier step's."""

    Config = MixregConfig
    config: MixregConfig
    feed_forward_only = True

    def minibatch(self, samples: Samples, index: Tensor) -> tuple[Samples, Tensor]:
        own = samples.select(index)
        partners = torch.randperm(len(index)).to(samples.action.device, non_blocking=True)
        draws = torch.distributions.Beta(self.config.mix_alpha, self.config.mix_alpha).sample((len(index),))
        weight = torch.minimum(draws, 1 - draws).to(own.value, non_blocking=True)  # the partner's

        def blend(x: Tensor) -> Tensor:
            """Pixels are rounded, so that they stay bytes."""
            mine = x[0]
            theirs = x[0].index_select(0, partners)
            dtype = x.dtype if x.is_floating_point() else torch.float32
            mixed = mine.to(dtype).lerp(theirs.to(dtype), weight.to(dtype).view(-1, *[1] * (mine.ndim - 1)))
            return (mixed if x.is_floating_point() else mixed.round_().to(x.dtype))[None]

        # Categories and masks cannot be blended, and stay those of the heavier step.
        boxes = {name for name, space in self.policy.obs_spaces.items() if isinstance(space, Box)} - {
            self.policy.mask_key
        }
        obs = {name: blend(x) if name in boxes else x for name, x in own.obs.items()}
        numbers = {name: blend(getattr(own, name)) for name in ("log_prob", "value", "target", "advantage")}
        return replace(own, obs=obs, **numbers), torch.arange(len(index))  # type: ignore[arg-type]
