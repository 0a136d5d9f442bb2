"""The learners that torchrun starts. Without it, there is one and none of this does anything.

Each learner plays its shard of the environments, and all of them get the whole unroll. So their normalisers, replay and
random streams agree by construction, and only the gradient's work is divided.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def local_world_size() -> int:
    """Return how many learners share this machine."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def launcher() -> int | None:
    """Return the id of this learner's parent if torchrun started it. That changes when torchrun dies."""
    return os.getppid() if "TORCHELASTIC_RUN_ID" in os.environ else None


def backend_for(gpu_count: int) -> str:
    """NCCL refuses two learners on one GPU. Gloo takes their tensors too, by way of the host."""
    return "cpu:gloo,cuda:nccl" if local_world_size() <= gpu_count else "gloo"


@contextmanager
def joined() -> Iterator[None]:
    """Within this, the learners can reach one another."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or dist.is_initialized():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    # Optimisers import this later, and its default arguments would then keep the group and its threads alive. One of
    # those aborts the process if it frees a tensor while Python exits.
    import_module("torch.distributed.nn")
    dist.init_process_group(backend_for(torch.cuda.device_count()))
    try:
        yield
    finally:
        dist.destroy_process_group()


class Meeting:
    """Where learners wait for one that has long work of its own. Any other exchange gives up after half an hour.

    A learner that dies is still noticed at once, as its connections close.
    """

    def __init__(self) -> None:
        self._group = dist.new_group(backend="gloo", timeout=timedelta(days=365)) if world_size() > 1 else None

    def wait(self) -> None:
        if self._group:
            dist.barrier(self._group)

    def close(self) -> None:
        if self._group:
            dist.destroy_process_group(self._group)
            self._group = None


def shard(count: int) -> range:
    """Return this learner's part of so many items."""
    return range(count * rank() // world_size(), count * (rank() + 1) // world_size())


def all_gather(value: T) -> list[T]:
    """Return every learner's value, in the order of their ranks."""
    if world_size() == 1:
        return [value]
    values: list[Any] = [None] * world_size()
    dist.all_gather_object(values, value)
    return values


def all_reduce(tensor: Tensor) -> Tensor:
    """Replace a tensor by its sum over the learners, and return it."""
    if world_size() > 1:
        dist.all_reduce(tensor)
    return tensor
