"""Bringing checkpoints of earlier released formats up to the present one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlzoo.seeds import global_states, seeded_globals

State = dict[str, Any]

# The final factors and spans of format 2's tuned schedules that fall almost to nothing.
_TUNED_SCHEDULES = {
    (0.02, 200_000),
    (0.03, 200_000),
    (0.03, 300_000),
    (0.03, 1_000_000),
    (0.03, 30_000_000),
    (0.1, 1_500_000),
    (0.1, 10_000_000),
    (0.1, 20_000_000),
    (0.1, 30_000_000),
}


def _keep_the_networks_functions(state: State) -> None:
    """Format 2 padded no image, and used an encoder of the user's as it was."""
    config = state["config"]
    networks = [config["network"]]
    if teacher := config["curriculum"].get("teacher"):
        networks.append(teacher["network"])
    for network in networks:
        network["pad_images"] = False
        if network.get("name", "actor_critic") != "actor_critic":
            network["raw_encoder"] = True
    if "predictor_layers" in config["intrinsic"]:
        config["intrinsic"]["pad_images"] = False


def _let_tuned_schedules_stretch(state: State) -> None:
    """Only where that changes nothing within the run's present budget."""
    schedule = state["config"]["optimizer"].get("schedule", {})
    is_linear = schedule.get("shape") == "linear" and schedule["unit"] == "steps"
    is_tuned = is_linear and (schedule["final"], schedule["span"]) in _TUNED_SCHEDULES
    if is_tuned and state["config"]["total_steps"] <= schedule["span"]:
        schedule |= {"span": "auto", "min_span": schedule["span"]}


def _drop_settings_that_never_acted(state: State) -> None:
    """They are now refused."""
    if state["config"]["network"].get("continuous") == "beta":
        state["config"]["preprocess"].pop("rescale_action", None)
    state["config"]["optimizer"].get("inner", {}).pop("max_grad_norm", None)


def _add_the_other_generators(state: State) -> None:
    """Format 2 saved only torch's."""
    seed = int(np.random.SeedSequence([state["config"]["seed"], state["progress"]["steps"]]).generate_state(1)[0])
    with seeded_globals(seed):
        state["rng"] = global_states() | {"torch": state["rng"]}


# What turns each format into the next.
_UPGRADES: dict[int, list[Callable[[State], None]]] = {
    2: [
        _keep_the_networks_functions,
        _let_tuned_schedules_stretch,
        _drop_settings_that_never_acted,
        _add_the_other_generators,
    ],
}
OLDEST_FORMAT = min(_UPGRADES)
FORMAT = max(_UPGRADES) + 1


def upgrade(state: State) -> None:
    for number in range(state["format"], FORMAT):
        for change in _UPGRADES[number]:
            change(state)
    state["format"] = FORMAT
