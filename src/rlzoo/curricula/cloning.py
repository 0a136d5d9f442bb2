"""Students that imitate one another (Mediratta et al., arXiv:2308.10797)."""

import torch
from torch import Tensor

from rlzoo.algos.algorithm import LossTerm, Prediction
from rlzoo.errors import ConfigError
from rlzoo.networks.acting import Acting
from rlzoo.networks.policy import Policy
from rlzoo.schema import Count, Positive, settings


@settings
class CloningConfig:
    weight: Positive = 0.01  # the weight of the loss KL(other student || this student)
    every: Count = 5  # the cloning loss is added in one of every so many of the students' updates
    mutual: bool = True  # whether the antagonist imitates the agent too


def require_imitable(policy: Acting) -> Policy:
    if not isinstance(policy, Policy):
        raise ConfigError(
            f"Cloning compares actor-critics' action distributions, and {type(policy).__name__} is no actor-critic. "
            "Set curriculum.cloning=null."
        )
    return policy


def imitation(model: Policy, weight: float) -> LossTerm:
    """Return a loss that draws a learner towards what `model` would do on the learner's own steps."""

    def term(prediction: Prediction) -> Tensor:
        with torch.no_grad():
            target, _ = model(prediction.obs, torch.zeros_like(prediction.state), prediction.resets)
        return weight * prediction.mean(model.actions.kl(target, prediction.distribution))

    return term
