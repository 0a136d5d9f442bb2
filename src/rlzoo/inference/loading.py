"""Opening a saved run as an agent."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import torch

from rlzoo.assembly.build import build_policy, build_transforms
from rlzoo.config.composition import reopen
from rlzoo.config.env_factories import envs_of
from rlzoo.config.resuming import with_moved_files
from rlzoo.config.run import RunConfig, choose
from rlzoo.errors import ConfigError, unknown
from rlzoo.inference.agent import Agent
from rlzoo.player import AGENT, load_weights
from rlzoo.runs import checkpoints
from rlzoo.runtime import machine

# The groups that only training uses, each with a built-in part that can stand in.
STAND_INS = {"optimizer": "adam", "replay": "none", "curriculum": "none", "backend": "inline", "tracker": "none"}


def load(
    run: str | Path,
    *overrides: str,
    checkpoint: str | Path | None = None,
    trust: bool = False,
    player: str = AGENT,
    config_dirs: Sequence[str | Path] = (),
) -> Agent:
    """Return the agent of a run folder's newest checkpoint, of the one named, or of a checkpoint file.

    It is on the CPU unless the overrides hold `device=cuda`. `trust` lets the saved config import its environment.
    `player` can name a curriculum's other student. `config_dirs` hold your own options, for the overrides to choose.
    """
    _, agent = open_run(run, ["device=cpu", f"trust={trust}", *overrides], checkpoint, player, config_dirs)
    return agent


def open_run(
    run: str | Path,
    overrides: Sequence[str],
    checkpoint: str | Path | None,
    player: str = AGENT,
    config_dirs: Sequence[str | Path] = (),
) -> tuple[RunConfig, Agent]:
    """Return a saved run's config with the overrides laid on it, and its agent."""
    file = checkpoints.find(run, checkpoint)
    state = checkpoints.read(file, lazily=True)
    if player not in state["students"]:
        raise unknown("student", player, state["students"])
    saved = _without_missing_parts(with_moved_files(state["config"], file))
    config = reopen(saved, ["device=auto", *overrides], config_dirs)
    # The first weights are thrown away, so they should not use up the caller's random numbers.
    with torch.random.fork_rng(devices=[]), closing(envs_of(config)(1)) as probe:
        policy = build_policy(config, probe, machine.pick_device(config.device))
        transforms = build_transforms(config)
    load_weights(policy, transforms, state["players"][player])
    return config, Agent(policy.for_acting(), reward_scale=transforms.reward_scale, seed=config.seed)


def _without_missing_parts(saved: dict[str, Any]) -> dict[str, Any]:
    """Let an agent act without the user's own classes that only trained it."""
    config = dict(saved)
    for group, stand_in in STAND_INS.items():
        try:
            choose(group, saved[group])
        except ConfigError:
            config[group] = {"name": stand_in}
    return config
