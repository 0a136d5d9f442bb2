"""Writing a trained policy as a file that acts without rlzoo."""

from pathlib import Path
from typing import Any

import torch

from rlzoo import schema
from rlzoo.config.run import RunConfig, choose_entries
from rlzoo.envs.atari.config import AtariFrames
from rlzoo.envs.wrapper import Wrapper
from rlzoo.errors import ConfigError
from rlzoo.inference.agent import Agent
from rlzoo.inference.loading import Request, Source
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


def export(run: Source, *overrides: str, **options: Any) -> Path:
    """Write an agent as a `torch.export` program, or as an ONNX model if `output` says so, and return its path.

    Args:
        run: a run, its folder, one checkpoint, or an `Agent`. Its environment is not needed.
        options: those of `ExportConfig`, and of `load`.
    """
    request, own_options = Request.parse(run, ["device=cpu", *overrides], options)
    settings = schema.parse(ExportConfig, own_options | {"player": request.player})
    is_onnx = settings.output is not None and settings.output.suffix.lower() == ".onnx"

    config, agent = _opened(request.within(defaults=["precision=fp32"]) if is_onnx else request)
    if config.precision == "auto" and agent.policy.trunk_dtype != torch.float32:
        # That was chosen for this machine, and the file will run on others.
        config, agent = _opened(request.within(forced=["precision=fp32"]))
    policy = agent.policy
    if is_onnx and (policy.trunk_dtype != torch.float32 or policy.device.type != "cpu"):
        raise ConfigError(
            "An ONNX model is in fp32, and its runtime chooses the device. Leave out precision and device."
        )
    path = new_file(request.folder, settings.output, "policy", *FORMATS)
    _write(path, policy, _notes(config, agent))
    return path


def _opened(request: Request) -> tuple[RunConfig, Agent]:
    with request.opened(plays=False) as opened:
        return opened


def _write(path: Path, policy: Acting, notes: dict[str, Any]) -> None:
    try:
        with replacing(path) as file:
            file.write(FORMATS[path.suffix.lower()](policy, notes))
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from error


def _notes(config: RunConfig, agent: Agent) -> dict[str, Any]:
    """Return what must be done outside the file, and what wrote it."""
    entries = choose_entries(config.preprocess).items()
    outside = [key for key, entry in entries if issubclass(entry.part, Wrapper | AtariFrames)]
    settings = agent.origin.config if agent.origin else config.resolved()
    return {
        "env": settings["env"],
        "wrappers": {key: settings["preprocess"][key] for key in outside},
        "versions": {"rlzoo": __version__, "torch": torch.__version__},
    }
