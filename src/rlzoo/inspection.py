"""A look inside a player's latest update, for debugging."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlzoo.networks.layers import tapped
from rlzoo.player import Player


class Snapshot(NamedTuple):
    batch: dict[str, np.ndarray]  # what the network was shown, and what it was trained on
    layers: dict[str, np.ndarray]  # weights, outputs, clipped gradients and the optimiser's state
    figures: dict[str, float]


def inspect(player: Player) -> Snapshot | None:
    """Return None until a player that is `watched` has made an update. It draws on no random stream of the run."""
    if player.latest is None:
        return None
    batch, policy, optimizer = player.latest, player.policy, player.optimizer
    layers: dict[str, Tensor] = {}
    names: dict[Tensor, str] = {weight: name for name, weight in policy.named_parameters()}
    for weight, gradient in zip(optimizer.parameters, optimizer.gradients, strict=True):
        state = {key: x for key, x in optimizer.rule.state.get(weight, {}).items() if key != "step"}
        layers |= {
            f"{kind}/{names[weight]}": x for kind, x in ({"weights": weight, "gradients": gradient} | state).items()
        }

    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        targets = player.algorithm.targets(batch)
        with tapped(policy) as seen:
            policy(batch.acted_obs, batch.state, batch.resets)
    layers |= {f"outputs/{name}": seen[layer][1] for name, layer in policy.named_modules() if layer in seen}
    shown = {f"obs/{name}": x for name, x in batch.acted_obs.items()}
    shown |= {"action": batch.action, "reward": batch.reward, "target": targets.value}
    figures = {"value": targets.baseline[..., 0].mean(), "advantage": targets.advantage.mean()}
    figures |= {f"grad_norm/{name}": norm for name, norm in optimizer.term_norms().items()}
    figures["grad_norm/clipped"] = torch.nn.utils.get_total_norm(optimizer.gradients)
    return Snapshot(
        {name: x.cpu().numpy() for name, x in shown.items()},
        {name: x.detach().float().cpu().numpy() for name, x in layers.items()},
        {name: float(x) for name, x in figures.items()},
    )
