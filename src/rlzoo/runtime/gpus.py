"""Naming one of several GPUs, and keeping work on it.

CUDA has a current GPU for each thread, at first number 0. Streams, graphs and seeds belong to that one, and using it
takes hundreds of megabytes there for a context.
"""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, Any

import torch
from pydantic import Field

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"

DeviceName = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]


def gpu_number(name: str) -> int | None:
    """Return the N of `cuda:N`, or None for any other name."""
    _, _, number = name.partition(":")
    return int(number) if number else None


def using(device: torch.device) -> AbstractContextManager[Any]:
    """Within this, a GPU is this thread's current one. Leaving makes no context on the one before, as of CUDA 12."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


def showing_only(device: torch.device) -> dict[str, str]:
    """Return the environment variables with which a child process sees no other GPU, and knows this one as `cuda`."""
    if device.type != "cuda":
        return {}
    visible = os.environ.get(VISIBLE_GPUS)
    return {VISIBLE_GPUS: visible.split(",")[device.index].strip() if visible else str(device.index)}
