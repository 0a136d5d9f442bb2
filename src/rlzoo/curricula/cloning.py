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
    weight: Positive = 0.01  # of KL(other || self)
    every: Count = 5  # of the students' updates
    mutual: bool = True  # false: only the agent imitates


def imitation(model: Acting, weight: float) -> LossTerm:
    """Return a loss that draws a learner towards what `model` would do on the learner's own steps."""
    if not isinstance(model, Policy):
        raise ConfigError(f"Cloning compares actor-critics' distributions, and {type(model).__name__} has none.")

    def term(prediction: Prediction) -> Tensor:
        with torch.no_grad():
            wanted, _ = model(prediction.obs, torch.zeros_like(prediction.state), prediction.resets)
        return weight * prediction.mean(model.actions.kl(wanted, prediction.distribution))

    return term
