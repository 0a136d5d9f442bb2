"""Writing a trained policy as a file that acts without rlzoo."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from rlzoo import schema
from rlzoo.config.run import RunConfig, choose_entries
from rlzoo.envs.atari.config import AtariFrames
from rlzoo.envs.wrapper import Wrapper
from rlzoo.errors import ConfigError
from rlzoo.inference.loading import open_run
from rlzoo.inference.onnx_model import as_onnx_model
from rlzoo.inference.torch_program import as_torch_program
from rlzoo.networks.acting import Acting
from rlzoo.player import AGENT
from rlzoo.runs.writing import new_file, replacing
from rlzoo.version import __version__

FORMATS = {".pt2": as_torch_program, ".onnx": as_onnx_model}  # the first is the default


@schema.settings
class ExportConfig:
    player: str = AGENT  # which of a curriculum's students to export
    output: Path | None = None  # the .pt2 or .onnx to write, which must not exist; null is a .pt2 in the run's folder


def export(
    run: str | Path,
    *overrides: str,
    checkpoint: str | Path | None = None,
    trust: bool = False,
    config_dirs: Sequence[str | Path] = (),
    **options: Any,
) -> Path:
    """Write a saved agent as a `torch.export` program, or as an ONNX model if `output` says so, and return its path.

    Args:
        run, overrides, checkpoint, trust, config_dirs: as for `load`.
        options: those of `ExportConfig`.
    """
    settings = schema.parse(ExportConfig, options)
    is_onnx = settings.output is not None and settings.output.suffix.lower() == ".onnx"

    def opened(*lines: str) -> tuple[RunConfig, Acting]:
        lines = ("device=cpu", f"trust={trust}", *lines)
        config, agent = open_run(run, lines, checkpoint, settings.player, config_dirs)
        return config, agent.policy

    config, policy = opened("precision=fp32", *overrides) if is_onnx else opened(*overrides)
    if config.precision == "auto" and policy.trunk_dtype != torch.float32:
        # That was chosen for this machine, and the file will run on others.
        config, policy = opened(*overrides, "precision=fp32")
    if is_onnx and (policy.trunk_dtype != torch.float32 or policy.device.type != "cpu"):
        raise ConfigError(
            "An ONNX model is in fp32, and its runtime chooses the device. Leave out precision and device."
        )
    path = new_file(run, settings.output, "policy", *FORMATS)
    _write(path, policy, _notes(config))
    return path


def _write(path: Path, policy: Acting, notes: dict[str, Any]) -> None:
    try:
        with replacing(path) as file:
            file.write(FORMATS[path.suffix.lower()](policy, notes))
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from error


def _notes(config: RunConfig) -> dict[str, Any]:
    """Return what must be done outside the file, and what wrote it."""
    entries = choose_entries(config.preprocess).items()
    outside = [key for key, entry in entries if issubclass(entry.part, Wrapper | AtariFrames)]
    settings = config.resolved()
    return {
        "env": settings["env"],
        "wrappers": {key: settings["preprocess"][key] for key in outside},
        "versions": {"rlzoo": __version__, "torch": torch.__version__},
    }
