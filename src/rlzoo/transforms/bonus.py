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
    keys: Fixed[list[str] | None] = None  # the entries of the observation that are judged; null for all
    scaling: Literal["none", "reward_std", "return_std"] = "return_std"  # the running deviation to divide by
    thinning: Fraction = 0.0  # keep only the largest bonus in each block of this share of an unroll
    functions: RewardFunctions = field(default_factory=list)  # applied last
    start_step: Whole = 0  # there is no bonus before it
    gamma: Fraction = 0.99  # the bonus's discount
    # With a value of its own. Otherwise the bonus is added to the reward, and the rest do not apply.
    own_value: Fixed[bool] = True
    weight: NonNegative = 1.0  # of its advantage
    episodic: bool = False  # whether its return stops at an episode's end
    extrinsic_weight: NonNegative = 2.0  # of the environment's advantage
    extrinsic_episodic: bool = True  # whether the environment's return stops there


class Bonus(Transform):
    """What the `intrinsic` group's entries share. A subclass says how novel the observations that steps reach are."""

    Config: type = BonusConfig
    running_return: Tensor

    def __init__(self, config: Any, *, num_envs: int, gamma: float, policy: Acting, optimizer: Optimizer) -> None:
        super().__init__(config, num_envs=num_envs, gamma=gamma)
        self.entries = {name: policy.obs_spaces[name] for name in matching(policy.obs_spaces, config.keys)}
        self.progress, self.moments = optimizer.progress, RunningMoments()
        self.register_buffer("running_return", torch.zeros(num_envs, dtype=torch.float64))

    @classmethod
    def policy_needs(cls, config: Any) -> dict[str, Any]:
        """Return the arguments that a policy needs to learn from this bonus."""
        extrinsic = RewardStream(weight=config.extrinsic_weight, episodic=config.extrinsic_episodic)
        intrinsic = RewardStream(INTRINSIC, config.weight, config.gamma, config.episodic)
        return {"streams": Streams([extrinsic, intrinsic] if config.own_value else [extrinsic._replace(weight=1.0)])}

    @abstractmethod
    def novelty(self, unroll: Unroll, *, fresh: bool) -> Tensor:
        """Return [T, B] for observations 1 to T. Each `fresh` unroll comes once. Learn from no other."""

    def take_in(self, unroll: Unroll) -> Unroll:
        novelty, config = self.novelty(unroll, fresh=True), self.config
        if not unroll.warm_up:
            sums = novelty.double()
            if config.scaling == "return_std":  # of a sum that no episode's end resets
                sums = running_sums(
                    sums, config.gamma, torch.ones_like(unroll.terminated), self.running_return, unroll.env_indices
                )
            self.moments.update(sums.flatten())
        self._novelty = novelty.mean()
        return self._rewarded(unroll, novelty)

    def forward(self, unroll: Unroll) -> Unroll:
        return self._rewarded(unroll, self.novelty(unroll, fresh=False))

    def learn(self, unroll: Unroll) -> Metrics:
        return {"novelty": self._novelty, "intrinsic_reward": unroll.extras["bonus"].mean()}

    def _rewarded(self, unroll: Unroll, novelty: Tensor) -> Unroll:
        config, bonus = self.config, novelty.to(unroll.reward.dtype)
        if config.scaling != "none":
            bonus = bonus / (self.moments.variance + 1e-16).sqrt()
        if (block := int(unroll.length * config.thinning)) > 1:
            blocks = F.pad(bonus, (0, 0, 0, -len(bonus) % block), value=-torch.inf).unflatten(0, (-1, block))
            largest, places = blocks.max(1, keepdim=True)
            bonus = torch.zeros_like(blocks).scatter_(1, places, largest).flatten(0, 1)[: len(bonus)]
        started = self.progress.steps >= config.start_step
        bonus, reward = bonus * started, apply_all(config.functions, bonus) * started
        extras = unroll.extras | {"bonus": bonus}  # before the functions, which is what replay's priorities go by
        if config.own_value:
            return replace(unroll, extras=extras | {INTRINSIC: reward})
        return replace(unroll, extras=extras, reward=unroll.reward + reward)
