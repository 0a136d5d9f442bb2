"""Dividing one machine between the jobs of a sweep that run at the same time."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import torch
from omegaconf import DictConfig

from rlzoo.runs.locks import try_lock
from rlzoo.runtime import machine, system
from rlzoo.runtime.gpus import VISIBLE_GPUS

POLL_SECONDS = 0.2
STOP = "stop"  # the file that tells the jobs yet to start that the sweep is ending


def jobs_at_once(hydra: DictConfig, jobs: int) -> int:
    """Return how many of a sweep's jobs the launcher may run on this machine at the same time."""
    if not hydra.launcher._target_.endswith(("JoblibLauncher", "LocalLauncher")):
        return 1
    limits = [jobs, hydra.sweeper.get("n_jobs"), hydra.sweeper.get("max_batch_size"), hydra.launcher.get("n_jobs")]
    return min(limit for limit in limits if limit and limit > 0)


def is_joblib(launcher: DictConfig) -> bool:
    return launcher._target_.endswith("JoblibLauncher")


@contextmanager
def one_partition(folder: Path, jobs: int, *, with_gpu: bool = True) -> Iterator[None]:
    """Wait for one of the partitions that so many jobs can have, and keep to its cores and, `with_gpu`, its GPU.

    A partition is held by a lock on a file in `folder`, so a job that is killed gives its partition back.
    """
    partitions = min(jobs, machine.cores())
    cores_each = machine.cores() // partitions
    allowed = system.allowed_cores()
    for number in cycle(range(partitions)):
        if lock := try_lock(folder / f"partition_{number}"):
            break
        time.sleep(POLL_SECONDS / partitions)
    assert lock is not None
    try:
        system.keep_to_cores(allowed[number * cores_each : (number + 1) * cores_each])
        if with_gpu and torch.cuda.is_available():
            torch.cuda.set_device(number % torch.cuda.device_count())
        yield
    finally:
        system.keep_to_cores(allowed)
        lock.release()


def stop_and_wait(folder: Path, jobs: int) -> None:
    """Keep further jobs from starting, and wait until those that hold a partition have ended."""
    (folder / STOP).touch()
    for number in range(jobs):
        while not (lock := try_lock(folder / f"partition_{number}")):
            time.sleep(POLL_SECONDS)
        lock.release()


def is_stopping(folder: Path) -> bool:
    return (folder / STOP).exists()


@contextmanager
def leaving_jobs_to_save(folder: Path) -> Iterator[None]:
    """Let a first Ctrl-C only stop further jobs. Joblib would answer it by killing those that are saving."""

    def handle(_number: int, _frame: object) -> None:
        (folder / STOP).touch()
        signal.signal(signal.SIGINT, before)

    before = signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if is_stopping(folder):
        raise KeyboardInterrupt


def restore_gpus(launcher: DictConfig, visible: str | None) -> None:
    """Show a job of `submitit_local` the GPUs of its sweep, whose CUDA_VISIBLE_DEVICES was `visible`.

    The launcher overwrites the variable with the first `gpus_per_node` numbers, which by default is none.
    """
    if not launcher._target_.endswith("LocalLauncher"):
        return
    if visible is not None:
        os.environ[VISIBLE_GPUS] = ",".join(visible.split(",")[: launcher.gpus_per_node])
    elif launcher.gpus_per_node is None:
        os.environ.pop(VISIBLE_GPUS, None)
