"""Functions of a reward, by name. A config never holds code."""

import math
from collections.abc import Sequence
from dataclasses import field, replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator
from torch import Tensor

from rlzoo.registry import register
from rlzoo.schema import settings
from rlzoo.transforms.transform import Transform
from rlzoo.unroll import Unroll


@settings
class RewardFunction:
    # Which function is applied. In a list, a bare name stands for the function with its defaults.
    name: Literal["identity", "clip", "sign", "affine", "tanh", "symlog"]
    low: float = -1.0  # the lowest reward that `clip` lets through
    high: float = 1.0  # the highest reward that `clip` lets through
    scale: float = 1.0  # what `affine` multiplies the reward by
    shift: float = 0.0  # what `affine` adds to the reward, after scaling it

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError(f"low={self.low} is above high={self.high}")

    def __call__(self, reward: Tensor) -> Tensor:
        match self.name:
            case "clip":
                return reward.clamp(self.low, self.high)
            case "affine":
                return self.scale * reward + self.shift
            case "symlog":
                return reward.sign() * reward.abs().log1p()
            case "sign":
                return reward.sign()
            case "tanh":
                return reward.tanh()
        return reward


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


RewardFunctions = list[Annotated[RewardFunction, BeforeValidator(_named)]]


def apply_all(functions: Sequence[RewardFunction], reward: Tensor) -> Tensor:
    for function in functions:
        reward = function(reward)
    return reward


@settings
class ShapeRewardConfig:
    # The functions that are applied to each reward, in order.
    functions: RewardFunctions = field(default_factory=lambda: [RewardFunction(name="clip")])


@register("preprocess", "shape_reward")
class ShapeReward(Transform):
    Config = ShapeRewardConfig
    config: ShapeRewardConfig

    def forward(self, unroll: Unroll) -> Unroll:
        return replace(unroll, reward=apply_all(self.config.functions, unroll.reward))

    @property
    def reward_scale(self) -> float:
        affine = [function for function in self.config.functions if function.name == "affine"]
        if any(function.shift or not function.scale for function in affine):
            return math.nan  # what a shift adds to a value depends on how long the episode will last
        return math.prod(1 / function.scale for function in affine)
