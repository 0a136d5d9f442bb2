"""Clipping and scaling of rewards."""

from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor

from rlzoo.networks.moments import RunningMoments, without_outliers
from rlzoo.registry import register
from rlzoo.returns import running_sums
from rlzoo.schema import Fraction, Positive, settings
from rlzoo.transforms.transform import Transform
from rlzoo.unroll import Unroll

LARGEST_MEAN = 5  # of the scaled rewards: half of the default clip
OUTLIER_WIDTHS = 1e6  # far more than for observations, since a sparse reward is rare and large by nature


@settings
class ClipRewardConfig:
    # How a reward is clipped: to its sign, to between -1 and 1, or by IMPALA's tanh, which makes little of penalties.
    method: Literal["sign", "clamp", "soft_asymmetric"] = "sign"


@register("preprocess", "clip_reward")
class ClipReward(Transform):
    Config = ClipRewardConfig
    config: ClipRewardConfig
    traceable = True

    def forward(self, unroll: Unroll) -> Unroll:
        reward = unroll.reward
        match self.config.method:
            case "sign":
                clipped = reward.sign()
            case "clamp":
                clipped = reward.clamp(-1, 1)
            case "soft_asymmetric":
                squashed = (reward / 5).tanh()
                clipped = torch.where(reward < 0, 1.5 * squashed, 5 * squashed)
        return replace(unroll, reward=clipped)


@settings
class NormalizeRewardConfig:
    gamma: Fraction | None = None  # the discount of the running sum of rewards; null takes the algorithm's
    clip: Positive = 10.0  # the largest size that a scaled reward may have
    epsilon: Positive = 1e-8  # a small number that is added to the variance


@register("preprocess", "normalize_reward")
class NormalizeReward(Transform):
    """Divides rewards by the running deviation of each environment's discounted sum of past rewards.

    If the rewards have an offset that dwarfs that deviation, all of them would be clipped to one value. So the divisor
    is large enough to bring their mean within `LARGEST_MEAN`.
    """

    Config = NormalizeRewardConfig
    config: NormalizeRewardConfig
    running_return: Tensor
    traceable = True

    def __init__(self, config: NormalizeRewardConfig, *, num_envs: int, gamma: float) -> None:
        super().__init__(config, num_envs=num_envs, gamma=gamma)
        self.gamma = gamma if config.gamma is None else config.gamma
        self.moments = RunningMoments()  # of the discounted sums
        self.reward_moments = RunningMoments()
        self.register_buffer("running_return", torch.zeros(num_envs, dtype=torch.float64))

    def fit(self, unroll: Unroll) -> None:
        least_width = self.moments.variance.sqrt().clamp(min=1)
        rewards = without_outliers(unroll.reward.flatten(), least_width, OUTLIER_WIDTHS)
        counted = slice(None) if unroll.valid is None else unroll.valid_steps.to(rewards.device, non_blocking=True)
        if not len(rewards[counted]):
            return
        self.reward_moments.update(rewards[counted])
        rewards = rewards.view_as(unroll.reward)
        returns = running_sums(rewards, self.gamma, ~unroll.ended, self.running_return, unroll.env_indices)
        self.moments.update(returns.flatten()[counted])

    def restart(self) -> None:
        self.running_return.zero_()

    def forward(self, unroll: Unroll) -> Unroll:
        scaled = unroll.reward / self._deviation()
        return replace(unroll, reward=scaled.clamp_(-self.config.clip, self.config.clip))

    @property
    def reward_scale(self) -> float:
        return float(self._deviation())

    def _deviation(self) -> Tensor:
        deviation = (self.moments.variance + self.config.epsilon).sqrt()
        return torch.maximum(deviation, self.reward_moments.mean.abs() / LARGEST_MEAN)
