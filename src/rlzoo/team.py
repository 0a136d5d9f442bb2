"""The learners that torchrun starts. Without it, a team has one member and none of this does anything.

Each learner plays its share of the environments, and all of them get the whole unroll. So their normalisers, replay and
random streams agree by construction, and only the gradient's work is divided.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module
from typing import Any, TypeVar

import torch
import torch.distributed as distributed
from torch import Tensor

T = TypeVar("T")


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def neighbours() -> int:
    """Return how many learners share this machine."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def launcher() -> int | None:
    """Return the id of this learner's parent if torchrun started it. That changes when torchrun dies."""
    return os.getppid() if "TORCHELASTIC_RUN_ID" in os.environ else None


@contextmanager
def joined() -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or distributed.is_initialized():
        yield
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    # Optimisers import this later, and its default arguments would then keep the group and its threads alive. One of
    # those aborts the process if it frees a tensor while Python exits.
    import_module("torch.distributed.nn")
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


class Meeting:
    """Where learners wait for one that has long work of its own. Any other exchange gives up after half an hour.

    A learner that dies is still noticed at once, as its connections close.
    """

    def __init__(self) -> None:
        self._group = distributed.new_group(backend="gloo", timeout=timedelta(days=365)) if size() > 1 else None

    def wait(self) -> None:
        if self._group:
            distributed.barrier(self._group)

    def close(self) -> None:
        if self._group:
            distributed.destroy_process_group(self._group)
            self._group = None


def share(count: int) -> range:
    """Return this learner's part of so many items."""
    return range(count * rank() // size(), count * (rank() + 1) // size())


def gather(value: T) -> list[T]:
    """Return every learner's value, in the order of their ranks."""
    if size() == 1:
        return [value]
    values: list[Any] = [None] * size()
    distributed.all_gather_object(values, value)
    return values


def add_up(tensor: Tensor) -> Tensor:
    """Replace a tensor by its sum over the learners, and return it."""
    if size() > 1:
        distributed.all_reduce(tensor)
    return tensor
