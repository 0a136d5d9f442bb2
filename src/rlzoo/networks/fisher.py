"""What K-FAC needs to know of an actor-critic's layers."""

import torch
from torch import Tensor

from rlzoo.networks.layers import Dense, tapped
from rlzoo.networks.policy import Policy
from rlzoo.unroll import Obs


def score_gradients(policy: Policy, obs: Obs, value_deviation: float) -> dict[Dense, tuple[Tensor, Tensor]]:
    """Return each layer's inputs for [B] observations, and the gradients at its outputs of a log likelihood.

    That is of an action drawn from the policy and a target drawn about the value, which gives Fisher information.
    """
    count = len(next(iter(obs.values())))
    actions = policy.actions
    with tapped(policy) as seen, torch.enable_grad():
        features, _ = policy.step(obs, policy.initial_state(count))
        distribution = policy.distribution(features)
        value_outputs = policy.value_head.forward(policy.value_inputs(features))
        action = actions.sample(distribution.detach(), actions.draw_noise(count).to(value_outputs, non_blocking=True))
        value_errors = torch.randn(value_outputs.shape).to(value_outputs, non_blocking=True) / value_deviation
        score = actions.log_prob(distribution, action).sum() + (value_errors * value_outputs).sum()
        gradients = torch.autograd.grad(score, [output for _, output in seen.values()])
    inputs = {layer: x.detach() for layer, (x, _) in seen.items()}
    return {layer: (x, gradient) for (layer, x), gradient in zip(inputs.items(), gradients, strict=True)}
