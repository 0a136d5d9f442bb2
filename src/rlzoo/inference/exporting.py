"""A trained policy as a `torch.export` program, which needs only torch to act."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from rlzoo import schema
from rlzoo.config.run import RunConfig, choose_entries
from rlzoo.envs.atari.config import AtariFrames
from rlzoo.envs.wrapper import Wrapper
from rlzoo.errors import ConfigError
from rlzoo.inference.loading import open_run
from rlzoo.networks.acting import Acting
from rlzoo.player import AGENT
from rlzoo.runs.writing import new_file, replacing
from rlzoo.runtime import machine
from rlzoo.spaces import allocate, shape_of
from rlzoo.unroll import Obs
from rlzoo.version import __version__

DESCRIPTION = "rlzoo.json"  # among the program's extra files
EXAMPLE_ROWS = 2  # tracing takes a size of 0 or 1 for a constant


@schema.settings
class ExportConfig:
    player: str = AGENT  # which of a curriculum's students to export
    output: Path | None = None  # the .pt2 file to write, which must not exist; null makes one in the run's folder


def export(
    run: str | Path,
    *overrides: str,
    checkpoint: str | Path | None = None,
    trust: bool = False,
    config_dirs: Sequence[str | Path] = (),
    **options: Any,
) -> Path:
    """Write a saved agent as a program, `action, state = program(obs, state, uniform)`, and return its path.

    Args:
        run, overrides, checkpoint, trust, config_dirs: as for `load`.
        options: those of `ExportConfig`.
    """
    settings = schema.parse(ExportConfig, options)
    lines = ["device=cpu", f"trust={trust}", *overrides]
    config, agent = open_run(run, lines, checkpoint, settings.player, config_dirs)
    if config.precision == "auto" and agent.policy.trunk_dtype != torch.float32:
        # That was chosen for this machine, and the program will run on others.
        config, agent = open_run(run, [*lines, "precision=fp32"], checkpoint, settings.player, config_dirs)
    path = new_file(run, settings.output, "policy", ".pt2")
    with machine.whole_fp32():  # without it, tracing fails where the user has set cuDNN's precision
        program = _trace(agent.policy)
    description = json.dumps(_describe(config, agent.policy), indent=2)
    try:
        with replacing(path) as file:
            torch.export.save(program, file, extra_files={DESCRIPTION: description})
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from error
    return path


def _trace(policy: Acting) -> ExportedProgram:
    arrays = allocate(policy.acting_spaces, EXAMPLE_ROWS)
    obs = {name: torch.from_numpy(np.zeros_like(array)).to(policy.device) for name, array in arrays.items()}
    state = policy.initial_state(EXAMPLE_ROWS)
    uniform = torch.zeros(EXAMPLE_ROWS, *policy.noise_shape, dtype=torch.float64, device=policy.device)
    any_batch = {0: Dim("batch")}
    shapes = (dict.fromkeys(obs, any_batch), any_batch, any_batch)
    # Only the strict tracer keeps the networks' `len(x)` variable.
    return torch.export.export(_Program(policy), (obs, state, uniform), dynamic_shapes=shapes, strict=True)


class _Program(nn.Module):
    """Chooses an action of the environment's from numbers in (0, 1). A row of zeros gives the greedy one."""

    def __init__(self, policy: Acting) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, obs: Obs, state: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
        policy = self.policy
        for entry in obs.values():  # pixels are moved as raw words, so those of another type would be misread
            torch.ops.aten._assert_tensor_metadata(entry, dtype=entry.dtype)
        noise = torch.where(uniform > 0, policy.noise(uniform), 0).to(policy.dtype)
        action, _, next_state = policy.act(obs, state, noise)
        if not policy.zero_noise_is_greedy:
            is_greedy = (uniform == 0).flatten(1).all(1, keepdim=True)
            action = torch.where(is_greedy, policy.act(obs, state, noise, greedy=True).action, action)
        return policy.actions.to_env(action), next_state


def _describe(config: RunConfig, policy: Acting) -> dict[str, Any]:
    """Return the inputs and the action, each without its batch axis, and what must be done outside the program."""
    entries = choose_entries(config.preprocess).items()
    outside = [key for key, entry in entries if issubclass(entry.part, Wrapper | AtariFrames)]
    settings = config.resolved()
    return {
        "call": "action, state = program(obs, state, uniform)",
        "obs": {name: _describe_space(space) for name, space in policy.acting_spaces.items()},
        "state": {"shape": [policy.state_size], "dtype": str(policy.dtype).removeprefix("torch.")},
        "uniform": {"shape": policy.noise_shape, "dtype": "float64"},
        "action": _describe_space(policy.action_space),
        "device": policy.device.type,
        "env": settings["env"],
        "wrappers": {key: settings["preprocess"][key] for key in outside},
        "versions": {"rlzoo": __version__, "torch": torch.__version__},
    }


def _describe_space(space: Space) -> dict[str, Any]:
    return {"shape": shape_of(space), "dtype": np.dtype(space.dtype).name, "space": str(space)}
