"""Bringing checkpoints of earlier released formats up to the present one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlzoo.runtime.seeds import global_states, seeded_globals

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


def _move_acers_networks(state: State) -> None:
    """Its table is now the policy's value head. Its duelling network and average policy are the learner's models."""
    for player in state["players"].values():
        duelling = _take_action_values(player["policy"])
        player["models"] = {f"duelling.{name}": x for name, x in duelling.items()}
        if player["algorithm"].keys() == {"average", "started"}:
            average = player["algorithm"].pop("average")
            _take_action_values(average)
            player["models"] |= {f"average.{name}": x for name, x in average.items()}


def _take_action_values(policy: State) -> State:
    """Rename a table's weights within `policy`, or remove a duelling network's and return them."""
    names = [name for name in policy if name.startswith("action_values.")]
    weights = {name.removeprefix("action_values."): policy.pop(name) for name in names}
    if "weight" not in weights:
        return weights
    policy |= {f"value_head.{name}": x for name, x in weights.items()}
    return {}


def _rename_slots(value: Any) -> None:
    """Format 2 called an environment's index its slot, in collectors and in the unrolls of independent actors."""
    if isinstance(value, dict):
        if "extras/slot" in value:
            value["extras/env_index"] = value.pop("extras/slot")
        if {"slots", "collected", "asked"} <= value.keys():
            value["envs"] = value.pop("slots")
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            _rename_slots(item)


def _add_no_tracker(state: State) -> None:
    state["config"]["tracker"] = {"name": "none"}


def _note_that_spaces_are_unknown(state: State) -> None:
    """They are then taken from the environment."""
    state["spaces"] = None


# What turns each format into the next.
_UPGRADES: dict[int, list[Callable[[State], None]]] = {
    2: [
        _keep_the_networks_functions,
        _let_tuned_schedules_stretch,
        _drop_settings_that_never_acted,
        _add_the_other_generators,
        _move_acers_networks,
        _rename_slots,
        _add_no_tracker,
        _note_that_spaces_are_unknown,
    ],
}
OLDEST_FORMAT = min(_UPGRADES)
FORMAT = max(_UPGRADES) + 1


def upgrade(state: State) -> None:
    for number in range(state["format"], FORMAT):
        for change in _UPGRADES[number]:
            change(state)
    state["format"] = FORMAT
