"""A reward for novelty, as a stream beside the environment's."""

from abc import abstractmethod
from dataclasses import field, replace
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from rlzoo.networks.acting import Acting
from rlzoo.networks.moments import RunningMoments
from rlzoo.networks.streams import RewardStream, Streams
from rlzoo.optim.optimizer import Optimizer
from rlzoo.returns import running_sums
from rlzoo.schema import Fixed, Fraction, NonNegative, Whole, settings
from rlzoo.spaces import matching
from rlzoo.transforms.functions import RewardFunctions, apply_all
from rlzoo.transforms.transform import Transform
from rlzoo.unroll import Metrics, Unroll

INTRINSIC = "intrinsic"


@settings
class BonusConfig:
    keys: Fixed[list[str] | None] = None  # the entries of the observation whose novelty counts; null takes all
    # What the bonus is divided by: its own running standard deviation, or that of its discounted sum.
    scaling: Literal["none", "reward_std", "return_std"] = "return_std"
    thinning: Fraction = 0.0  # cut each unroll into blocks of this fraction, and keep only the largest bonus in each
    functions: RewardFunctions = field(default_factory=list)  # the functions applied to the bonus last, in order
    start_step: Whole = 0  # the step before which there is no bonus
    gamma: Fraction = 0.99  # the bonus's discount
    # Whether the bonus has a value estimate of its own. Otherwise it is added to the environment's reward.
    own_value: Fixed[bool] = True
    weight: NonNegative = 1.0  # the weight of the bonus's advantage, with `own_value`
    episodic: bool = False  # whether the bonus's return stops at an episode's end, with `own_value`
    extrinsic_weight: NonNegative = 2.0  # the weight of the environment's advantage, with `own_value`
    extrinsic_episodic: bool = True  # whether the environment's return stops at an episode's end


class Bonus(Transform):
    """The base of the `intrinsic` group. A subclass says how novel the observations that steps reach are."""

    Config: type = BonusConfig
    config: BonusConfig
    running_return: Tensor

    def __init__(
        self, config: BonusConfig, *, num_envs: int, gamma: float, policy: Acting, optimizer: Optimizer
    ) -> None:
        super().__init__(config, num_envs=num_envs, gamma=gamma)
        self.entries = {name: policy.obs_spaces[name] for name in matching(policy.obs_spaces, config.keys)}
        self.progress = optimizer.progress
        self.moments = RunningMoments()  # of what `scaling` names
        self.register_buffer("running_return", torch.zeros(num_envs, dtype=torch.float64))

    @classmethod
    def policy_needs(cls, config: Any) -> dict[str, Any]:
        """Return the arguments that a policy needs to learn from this bonus."""
        extrinsic = RewardStream(weight=config.extrinsic_weight, episodic=config.extrinsic_episodic)
        if not config.own_value:
            return {"streams": Streams([extrinsic._replace(weight=1.0)])}
        intrinsic = RewardStream(INTRINSIC, config.weight, config.gamma, config.episodic)
        return {"streams": Streams([extrinsic, intrinsic])}

    @abstractmethod
    def novelty(self, unroll: Unroll, *, fresh: bool) -> Tensor:
        """Return [T, B] for observations 1 to T. Each `fresh` unroll comes once. Learn from no other."""

    def take_in(self, unroll: Unroll) -> Unroll:
        novelty = self.novelty(unroll, fresh=True)
        if not unroll.warm_up:
            self._fit_scale(unroll, novelty.double())
        self._mean_novelty = novelty.mean()
        return self._rewarded(unroll, novelty)

    def _fit_scale(self, unroll: Unroll, novelty: Tensor) -> None:
        samples = novelty
        if self.config.scaling == "return_std":
            goes_on = torch.ones_like(unroll.terminated)  # no episode's end resets this sum
            samples = running_sums(novelty, self.config.gamma, goes_on, self.running_return, unroll.env_indices)
        self.moments.update(samples.flatten())

    def forward(self, unroll: Unroll) -> Unroll:
        return self._rewarded(unroll, self.novelty(unroll, fresh=False))

    def learn(self, unroll: Unroll) -> Metrics:
        return {"novelty": self._mean_novelty, "intrinsic_reward": unroll.extras["bonus"].mean()}

    def _rewarded(self, unroll: Unroll, novelty: Tensor) -> Unroll:
        config = self.config
        bonus = novelty.to(unroll.reward.dtype)
        if config.scaling != "none":
            bonus = bonus / (self.moments.variance + 1e-16).sqrt()
        block_length = int(unroll.length * config.thinning)
        if block_length > 1:
            bonus = _thinned(bonus, block_length)
        started = self.progress.steps >= config.start_step
        reward = apply_all(config.functions, bonus) * started
        extras = unroll.extras | {"bonus": bonus * started}  # replay's priorities go by this, without the functions
        if config.own_value:
            return replace(unroll, extras=extras | {INTRINSIC: reward})
        return replace(unroll, extras=extras, reward=unroll.reward + reward)


def _thinned(bonus: Tensor, block_length: int) -> Tensor:
    """Return [T, B] with only the largest bonus of each block of steps, and 0 elsewhere."""
    missing_steps = -len(bonus) % block_length
    padded = F.pad(bonus, (0, 0, 0, missing_steps), value=-torch.inf)
    blocks = padded.unflatten(0, (-1, block_length))
    largest, positions = blocks.max(1, keepdim=True)
    thinned = torch.zeros_like(blocks).scatter_(1, positions, largest)
    return thinned.flatten(0, 1)[: len(bonus)]
