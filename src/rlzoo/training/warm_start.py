"""Starting a new run from the weights of another."""

import logging
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from rlzoo.config.resuming import part_changes
from rlzoo.config.run import RunConfig
from rlzoo.errors import ConfigError
from rlzoo.player import AGENT, Player
from rlzoo.runs import checkpoints

log = logging.getLogger(__name__)

Tensors = dict[str, Tensor]
Shapes = dict[str, list[int]]  # of a layer's tensors, by name


@dataclass
class Fit:
    """A saved network's layers beside this run's. A layer fits if all its tensors have the same names and shapes."""

    saved: dict[str, Shapes]
    own: dict[str, Shapes]

    @property
    def is_whole(self) -> bool:
        return self.saved == self.own

    @property
    def taken(self) -> list[str]:
        return [layer for layer, shapes in self.own.items() if self.saved.get(layer) == shapes]

    def fresh(self) -> list[str]:
        """Return each of this run's layers that gets nothing, with the reason."""
        return [f"{layer} ({self._difference(layer)})" for layer in self.own if layer not in self.taken]

    def unused(self) -> list[str]:
        """Return the saved layers that this run does not have."""
        return [layer for layer in self.saved if layer not in self.own]

    def misfits(self) -> str:
        layers = [*self.fresh(), *(f"{layer} (only there)" for layer in self.unused())]
        return f"These differ: {', '.join(layers)}."

    def _difference(self, layer: str) -> str:
        if layer not in self.saved:
            return "only here"
        saved = self.saved[layer]
        own = self.own[layer]
        name = next(name for name in own | saved if saved.get(name) != own.get(name))
        return f"{saved.get(name, 'none')} there, {own.get(name, 'none')} here"


def start_from(source: str, config: RunConfig, player: Player) -> None:
    """Take another run's weights, and perhaps its optimiser's state."""
    state = checkpoints.read(checkpoints.find(source, name=None))
    saved = state["players"][AGENT]
    policy_fit = _compare(saved["policy"], player.policy.state_dict())
    if policy_fit.is_whole:
        player.start_from(saved)
    else:
        _check_may_take_a_part(policy_fit, config, player.policy)
        _take_what_fits(saved, player)
    _check_computes_alike(state["config"], config)
    if config.init_optimizer:
        if "optimizer" not in saved:
            raise ConfigError(f"init_optimizer=true needs a whole checkpoint, and {source} holds only an agent.")
        changes = part_changes("optimizer", state["config"]["optimizer"], config.optimizer, "optimizer")
        if change := next(changes, None):
            raise ConfigError(f"init_optimizer=true needs {change.key}={change.saved}, as in that run.")
        player.optimizer.load_state_dict(saved["optimizer"])


def _check_may_take_a_part(fit: Fit, config: RunConfig, policy: nn.Module) -> None:
    trained_layers = {_layer_of(name) for name, _ in policy.named_parameters()}
    if not trained_layers & set(fit.taken):
        raise ConfigError(f"The saved weights do not fit this network and environment in any layer. {fit.misfits()}")
    if not config.init_partial:
        raise ConfigError(
            f"The saved weights do not fit this network and environment. {fit.misfits()} "
            "To take just the layers that fit, add init_partial=true."
        )
    if config.init_optimizer:
        raise ConfigError(
            f"init_optimizer=true needs every layer to fit, as the optimiser's state is for them all. {fit.misfits()}"
        )


def _take_what_fits(saved: dict[str, Any], player: Player) -> None:
    """Load whole layers into the policy, the learner's models and the transforms, and log the rest."""
    modules = {"policy": player.policy, "models": player.algorithm.models, "transforms": player.transforms}
    for part, module in modules.items():
        own = module.state_dict()
        theirs = _without_episodes(saved[part])
        fit = _compare(theirs, _without_episodes(own))
        module.load_state_dict(own | {name: x for name, x in theirs.items() if _layer_of(name) in fit.taken})
        lists = {"Taken": fit.taken, "Left fresh": fit.fresh(), "Saved but unused": fit.unused()}
        for title, layers in lists.items():
            if layers:
                log.info("%s in the %s: %s.", title, part, ", ".join(layers))


def _check_computes_alike(saved: dict[str, Any], config: RunConfig) -> None:
    """Check the settings that change what the weights compute, though no shape shows it."""
    for key in ("activation", "tower_activation", "image_layer_activation"):
        theirs = saved["network"].get(key)
        if theirs != config.network.get(key):
            raise ConfigError(f"These weights were trained with network.{key}={theirs or 'null'}. Set that too.")
    their_entries = list(saved["preprocess"])
    if their_entries != list(config.preprocess):
        log.warning("These weights were trained with other preprocess entries: %s.", ", ".join(their_entries))


def _compare(saved: Tensors, own: Tensors) -> Fit:
    return Fit(_shapes_by_layer(saved), _shapes_by_layer(own))


def _shapes_by_layer(tensors: Tensors) -> dict[str, Shapes]:
    layers: dict[str, Shapes] = {}
    for name, tensor in tensors.items():
        layers.setdefault(_layer_of(name), {})[name] = list(tensor.shape)
    return layers


def _layer_of(name: str) -> str:
    """Return the module that a tensor belongs to. A standardiser's running moments count as its own."""
    module = name.rpartition(".")[0] or name
    return module.removesuffix(".moments") if module.endswith("standardizer.moments") else module


def _without_episodes(tensors: Tensors) -> Tensors:
    """Leave out the returns of the episodes in progress, of which there is one for each environment."""
    return {name: tensor for name, tensor in tensors.items() if not name.endswith(".running_return")}
