"""What the formats of an export share: tracing a policy, and describing what it takes and gives."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from rlzoo.errors import ConfigError
from rlzoo.networks.acting import Acting
from rlzoo.runtime import machine
from rlzoo.spaces import allocate, map_leaves, named_leaves, shape_of
from rlzoo.unroll import Obs

DESCRIPTION = "rlzoo.json"  # the name under which an exported file holds its description
EXAMPLE_ROWS = 2  # tracing takes a size of 0 or 1 for a constant


def example_obs(policy: Acting) -> Obs:
    arrays = allocate(policy.acting_spaces, EXAMPLE_ROWS)
    return {name: torch.from_numpy(np.zeros_like(array)).to(policy.device) for name, array in arrays.items()}


def trace(module: nn.Module, inputs: tuple[Obs | Tensor, ...]) -> ExportedProgram:
    """Return `module` as a graph that takes any size on the first axis of its inputs."""
    batch = Dim("batch")
    shapes = map_leaves(lambda _: {0: batch}, inputs)
    # Without `whole_fp32`, tracing fails where the user has set cuDNN's precision.
    with machine.whole_fp32(), running_exporter("torch.export cannot trace this network"):
        # Only the strict tracer keeps the networks' `len(x)` variable.
        return torch.export.export(module, inputs, dynamic_shapes=shapes, strict=True)


@contextmanager
def running_exporter(what_failed: str) -> Iterator[None]:
    """Hide an exporter's remarks on its own workings, and cut its error, of any type and length, to the cause."""
    disabled_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        start = " ".join(line.strip() for line in str(cause).strip().splitlines()[:2])
        raise ConfigError(f"{what_failed}: {type(cause).__name__}: {start}") from error
    finally:
        logging.disable(disabled_level)


def action_parts(space: Space) -> dict[str, Space]:
    """Return an action's parts by name: `action`, or `action/PATH` for each part of a Dict or Tuple."""
    parts = [(f"action{path}", part) for path, part in named_leaves(space)]
    if len(dict(parts)) < len(parts):
        raise ConfigError("Two parts of the action have the same path. Rename the key that holds a slash.")
    return dict(parts)


def describe_space(space: Space) -> dict[str, Any]:
    return {"shape": shape_of(space), "dtype": np.dtype(space.dtype).name, "space": str(space)}


def describe_state(policy: Acting) -> dict[str, Any]:
    return {"shape": [policy.state_size], "dtype": str(policy.dtype).removeprefix("torch.")}
