"""What the hardware offers, and how torch is set up to use it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch

from rlzoo.errors import ConfigError, RunError
from rlzoo.runtime import cgroups, distributed, gpus, system

CACHE_LINE = 64  # bytes


def cores() -> int:
    """Return the number of cores that this process may use, within its job's quota and beside other learners."""
    within_quota = math.ceil(min(len(system.allowed_cores()), cgroups.cpu_quota()))
    return max(1, within_quota // distributed.local_world_size())


def free_memory() -> int:
    """Return the bytes that this process could still take, within its container's or its job's limit."""
    within_limit = cgroups.free_memory(own_bytes=psutil.Process().memory_info().rss)
    return int(min(psutil.virtual_memory().available, within_limit))


def aligned(size: int) -> int:
    """Round a number of bytes up to whole cache lines."""
    return (size + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE


def pick_device(name: str, key: str = "device") -> torch.device:
    """Return the device that `name` means here. A GPU always has its number. An error names the setting `key`."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "no CUDA GPU is visible" if torch.version.cuda else "this build of torch has no CUDA support"
        raise ConfigError(f"{key}={name} needs a GPU, but {cause}. Use {key}=cpu.")
    number = gpus.gpu_number(name)
    if number is None:
        return torch.device("cuda", torch.cuda.current_device())
    count = torch.cuda.device_count()
    if number >= count:
        visible = "1 GPU is visible, cuda:0" if count == 1 else f"{count} GPUs are visible, cuda:0 to cuda:{count - 1}"
        raise ConfigError(f"{key}={name} does not exist: {visible}.")
    return torch.device("cuda", number)


def has_fast_bf16(device: torch.device) -> bool:
    """Return whether bf16 runs on instructions of its own. Emulated bf16 is far slower than fp32."""
    if device.type == "cuda":
        # `is_bf16_supported` asks only about the current GPU. A machine whose actors are on a cluster may have none.
        return torch.cuda.is_available() and torch.cuda.get_device_capability(device) >= (8, 0)
    abilities = torch.cpu.get_capabilities()
    in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"  # ATEN_CPU_CAPABILITY can hold torch below it
    return in_use and bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def gpu_kernels(*, deterministic: bool) -> Iterator[None]:
    """Use kernels that give the same bits every time, or else the fastest that cuDNN can find."""
    benchmark = torch.backends.cudnn.benchmark
    mode = torch.get_deterministic_debug_mode()
    torch.backends.cudnn.benchmark = not deterministic
    if deterministic:
        torch.set_deterministic_debug_mode("warn")
    try:
        with whole_fp32():
            yield
    finally:
        torch.backends.cudnn.benchmark = benchmark
        torch.set_deterministic_debug_mode(mode)


@contextmanager
def whole_fp32() -> Iterator[None]:
    """Stop cuDNN from computing fp32 convolutions and recurrences in TF32, which keeps 10 of the 23 bits."""
    cudnn: Any = torch.backends.cudnn
    before = cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision
    _set_cudnn_precision("ieee", "ieee")
    try:
        yield
    finally:
        _set_cudnn_precision(*before)


def _set_cudnn_precision(convolutions: str, recurrences: str) -> None:
    cudnn: Any = torch.backends.cudnn
    # Reading this older flag raises unless it agrees with the newer ones, and other code may still read it.
    cudnn.allow_tf32 = convolutions == "tf32"
    cudnn.conv.fp32_precision = convolutions
    cudnn.rnn.fp32_precision = recurrences


@contextmanager
def naming_memory_errors() -> Iterator[None]:
    """Stop with a clear error. Carrying on with a smaller batch would change what is learnt."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and "can't allocate memory" not in str(error):
            raise
        raise RunError(
            "Out of memory. Use a smaller network, num_envs or unroll_length, or more minibatches."
        ) from error
