"""UCB-DrAC (Raileanu et al., arXiv:2006.12862): PPO, held to the same policy and value on augmented images."""

from dataclasses import field, replace
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from rlzoo.algos.algorithm import Prediction
from rlzoo.algos.augmentations import AUGMENTATIONS, Name, augment
from rlzoo.algos.ppo import PPO, PPOConfig
from rlzoo.algos.samples import Samples
from rlzoo.errors import ConfigError
from rlzoo.networks.policy import Policy
from rlzoo.optim.optimizer import Optimizer
from rlzoo.registry import register
from rlzoo.schema import Count, Fixed, NonNegative, Positive, settings
from rlzoo.spaces import image_layout
from rlzoo.unroll import Metrics, Unroll

AUGMENTED = "augmented:"  # ahead of an image's name, for its changed copy among the observations


@settings
class DrACConfig(PPOConfig):
    # The augmentations that the bandit chooses among.
    augmentations: Fixed[Annotated[list[Name], Field(min_length=1)]] = field(default_factory=lambda: [*AUGMENTATIONS])
    augmentation_weight: Positive = 0.1  # the weight of the loss that holds the outputs together
    # What an augmentation is credited with: the gain in mean return that follows it, or as in the authors' code that
    # return itself. Untried arms count as 0, so positive returns then keep the bandit on its first arm for good.
    credit: Literal["gain", "return"] = "gain"
    exploration: NonNegative = 0.1  # the bandit's c in Q + c sqrt(ln t / N)
    window: Count = 10  # how many of an arm's latest credits its Q is the mean of


class Bandit:
    """Upper confidence bounds on each arm's recent credits. Counts start at 1, and means at 0."""

    def __init__(self, arms: int, exploration: float, window: int) -> None:
        self.exploration = exploration
        self.window = window
        self.credits: list[list[float]] = [[] for _ in range(arms)]
        self.counts = [1] * arms

    def choose(self) -> int:
        means = [np.mean(credits or 0) for credits in self.credits]
        time = sum(self.counts) - len(self.counts) + 1
        return int(np.argmax(means + self.exploration * np.sqrt(np.log(time) / self.counts)))

    def credit(self, arm: int, amount: float) -> None:
        self.credits[arm] = [*self.credits[arm], amount][-self.window :]
        self.counts[arm] += 1


@register("algo", "ucb_drac")
class UcbDrAC(PPO):
    Config = DrACConfig
    config: DrACConfig

    def __init__(self, config: DrACConfig, policy: Policy, optimizer: Optimizer) -> None:
        super().__init__(config, policy, optimizer)
        layouts = {name: image_layout(x) for name, x in policy.obs_spaces.items() if x.dtype == np.uint8}
        self.layouts = {name: layout for name, layout in layouts.items() if layout}
        if not self.layouts:
            raise ConfigError("algo=ucb_drac augments images, and the observation holds none of type uint8.")
        self.bandit = Bandit(len(config.augmentations), config.exploration, config.window)
        self.arm = 0
        self.last_return: float | None = None
        self.extra_losses["drac"] = self._regulariser
        optimizer.restrict(policy.parameters())  # that loss reaches the value too, even under `critic_lr`

    @classmethod
    def own_state(cls, config: DrACConfig) -> str | None:
        return "the bandit's credits" if len(config.augmentations) > 1 else super().own_state(config)

    def update(self, batch: Unroll) -> Metrics:
        # A fresh batch is the first that the last augmentation has had a hand in. Reading its return stalls a GPU.
        if batch.fresh.any() and len(self.config.augmentations) > 1:
            self._judge(float(self.gae_targets(batch, self.config.lam).value[:, batch.fresh, 0].mean()))
        metrics = super().update(batch)
        used = self.config.augmentations[self.arm]
        ones = torch.ones_like(metrics["loss"])
        return metrics | {f"augmentation/{name}": ones * (name == used) for name in self.config.augmentations}

    def _judge(self, mean_return: float) -> None:
        if self.last_return is not None:
            self.bandit.credit(self.arm, mean_return - (self.last_return if self.config.credit == "gain" else 0))
        self.arm = self.bandit.choose()
        self.last_return = mean_return

    def minibatch(self, samples: Samples, index: Tensor) -> tuple[Samples, Tensor]:
        own = samples.select(index)
        name = self.config.augmentations[self.arm]
        changed = {
            AUGMENTED + key: augment(name, own.obs[key].flatten(0, 1), layout).view_as(own.obs[key])
            for key, layout in self.layouts.items()
        }
        return replace(own, obs=own.obs | changed), torch.arange(len(index))

    def _regulariser(self, prediction: Prediction) -> Tensor:
        """The paper's -log p(a | f(s)), for an action drawn on the plain image, has this divergence's gradient."""
        obs = {name: prediction.obs.get(AUGMENTED + name, prediction.obs[name]) for name in self.policy.obs_spaces}
        distribution, value = self.policy(obs, prediction.state, prediction.resets)
        divergence = self.policy.actions.kl(prediction.distribution.detach(), distribution)
        value_gap = (value - prediction.value.detach()) / self.value_head.deviation
        return self.config.augmentation_weight * prediction.mean(divergence + 0.5 * value_gap.square().sum(2))

    def state_dict(self) -> dict[str, Any]:
        bandit = {"credits": self.bandit.credits, "counts": self.bandit.counts}
        return bandit | {"arm": self.arm, "last_return": self.last_return}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.bandit.credits = state["credits"]
        self.bandit.counts = state["counts"]
        self.arm = state["arm"]
        self.last_return = state["last_return"]
