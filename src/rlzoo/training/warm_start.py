"""Starting a new run from the weights of another."""

import logging

from rlzoo.config.resuming import part_changes
from rlzoo.config.run import RunConfig
from rlzoo.errors import ConfigError
from rlzoo.player import AGENT, Player
from rlzoo.runs import checkpoints

log = logging.getLogger(__name__)


def start_from(source: str, config: RunConfig, player: Player) -> None:
    """Take another run's weights, and perhaps its optimiser's state."""
    state = checkpoints.read(checkpoints.find(source, name=None))
    player.start_from(state["players"][AGENT])
    theirs = state["config"]["network"]
    for key in ("activation", "tower_activation", "image_layer_activation"):  # no weight's shape would show it
        if theirs.get(key) != config.network.get(key):
            raise ConfigError(
                f"These weights were trained with network.{key}={theirs.get(key) or 'null'}. Set that too."
            )
    their_entries = list(state["config"]["preprocess"])
    if their_entries != list(config.preprocess):
        log.warning("These weights were trained with other preprocess entries: %s.", ", ".join(their_entries))
    if config.init_optimizer:
        changes = part_changes("optimizer", state["config"]["optimizer"], config.optimizer, "optimizer")
        if change := next(changes, None):
            raise ConfigError(f"init_optimizer=true needs {change.key}={change.saved}, as in that run.")
        player.optimizer.load_state_dict(state["players"][AGENT]["optimizer"])
