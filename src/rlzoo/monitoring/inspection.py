"""A look inside a player's latest update, for debugging."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import get_total_norm

from rlzoo.networks.layers import tapped
from rlzoo.networks.policy import Policy
from rlzoo.optim.losses import Loss
from rlzoo.player import Player
from rlzoo.unroll import Metrics, Unroll


class Snapshot(NamedTuple):
    batch: dict[str, np.ndarray]  # what the network was shown, and what it was trained on
    layers: dict[str, np.ndarray]  # weights, outputs, clipped gradients and the optimiser's state
    figures: dict[str, float]


class Inspector:
    """Holds on to a player's latest batch and loss, which would otherwise be freed."""

    def __init__(self, player: Player) -> None:
        self.player = player
        self.batch: Unroll | None = None  # the trainer sets it
        player.optimizer.on_step = self._keep_loss

    def _keep_loss(self, loss: Loss, index: Tensor) -> None:
        self._loss = loss
        self._index = index

    def snapshot(self) -> Snapshot | None:
        """Return None until the player has made an update. It draws on no random stream of the run."""
        if (batch := self.batch) is None:
            return None
        policy = self.player.policy
        shown = {f"obs/{name}": entry for name, entry in batch.acted_obs.items()}
        shown |= {"action": batch.action, "reward": batch.reward}
        layers = self._weights_and_gradients()
        figures = {}
        with torch.random.fork_rng(devices=[policy.device] if policy.device.type == "cuda" else []):
            if isinstance(policy, Policy):
                with torch.no_grad():
                    targets = self.player.algorithm.targets(batch)
                layers |= _outputs(policy, batch)
                shown["target"] = targets.value
                figures = {"value": targets.baseline[..., 0].mean(), "advantage": targets.advantage.mean()}
            figures |= {f"grad_norm/{name}": norm for name, norm in self._term_norms().items()}
        figures["grad_norm/clipped"] = get_total_norm(self.player.optimizer.gradients)
        return Snapshot(
            {name: x.cpu().numpy() for name, x in shown.items()},
            {name: x.detach().float().cpu().numpy() for name, x in layers.items()},
            {name: float(x) for name, x in figures.items()},
        )

    def _weights_and_gradients(self) -> dict[str, Tensor]:
        optimizer = self.player.optimizer
        named = (*self.player.algorithm.models.named_parameters(), *self.player.policy.named_parameters())
        names: dict[Tensor, str] = {weight: name for name, weight in named}
        layers = {}
        for weight, gradient in zip(optimizer.parameters, optimizer.gradients, strict=True):
            memory = {key: x for key, x in optimizer.rule.state.get(weight, {}).items() if key != "step"}
            for kind, x in ({"weights": weight, "gradients": gradient} | memory).items():
                layers[f"{kind}/{names[weight]}"] = x
        return layers

    def _term_norms(self) -> Metrics:
        """Return the length of the gradient of each term of the latest loss, unweighted, at the present weights."""
        parameters = self.player.optimizer.parameters
        return {
            name: get_total_norm(torch.autograd.grad(term, parameters, retain_graph=True, materialize_grads=True))
            for name, term in self._loss(self._index).items()
            if term.requires_grad
        }


@torch.no_grad()
def _outputs(policy: Policy, batch: Unroll) -> dict[str, Tensor]:
    with tapped(policy) as seen:
        policy(batch.acted_obs, batch.state, batch.resets)
    return {f"outputs/{name}": seen[layer][1] for name, layer in policy.named_modules() if layer in seen}
