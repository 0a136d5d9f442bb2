"""How a run's work is spread over this machine. None of it changes what is learnt, beyond rounding."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch

from rlzoo.backends.collector import BackendConfig
from rlzoo.config.run import RunConfig
from rlzoo.environment import Envs
from rlzoo.errors import ConfigError
from rlzoo.networks.acting import Acting
from rlzoo.networks.encoder import Encoder
from rlzoo.networks.policy import Policy
from rlzoo.runtime import distributed, gpus, machine
from rlzoo.runtime.capturing import libraries
from rlzoo.runtime.capturing.captured import Capture
from rlzoo.spaces import bytes_per_obs

PRECISIONS = {"bf16": torch.bfloat16, "fp32": torch.float32, "fp64": torch.float64}
# Below this many weights an update is mostly Python, which neither bf16 nor more threads can speed up.
LARGE_NETWORK = 200_000
LARGE_MINIBATCH = 4096  # steps, with which even a small network's update is mostly arithmetic
MOST_THREADS = 8  # each makes a whole gradient, a cost that does not shrink with its shard of the batch


def learner_device(config: RunConfig) -> torch.device:
    if gpus.gpu_number(config.device) is not None and distributed.world_size() > 1:
        raise ConfigError(
            f"device={config.device} names one GPU, but each of several learners takes that of its LOCAL_RANK. "
            f"Use device=cuda, and choose their GPUs with {gpus.VISIBLE_GPUS}."
        )
    in_workers = config.choice("backend").part.learns_in_workers
    device = machine.pick_device("cpu" if in_workers and config.device == "auto" else config.device)
    if config.cuda_graphs is True and device.type != "cuda":
        raise ConfigError("cuda_graphs=true needs a GPU and device=cuda.")
    return device


@contextmanager
def on_learners_gpu(config: RunConfig) -> Iterator[None]:
    """Within this, the GPU that `device=cuda:N` names is the current one. Otherwise the current one stays."""
    is_named = gpus.gpu_number(config.device) is not None
    with gpus.using(learner_device(config) if is_named else torch.device("cpu")):
        yield


def actor_device(config: RunConfig, policy: Acting) -> torch.device:
    backend = config.choice("backend").config
    if (fraction := getattr(backend, "gpus", None)) is not None:  # they are the cluster's, whatever this machine has
        if gpus.gpu_number(backend.device) is not None:
            raise ConfigError(
                f"backend.device={backend.device} names a GPU, but Ray chooses each actor's. Use backend.gpus."
            )
        if backend.device == "cuda" and not fraction:
            raise ConfigError(
                "backend.device=cuda needs backend.gpus, the fraction of a GPU that Ray gives each actor."
            )
        return torch.device("cuda" if fraction and backend.device != "cpu" else "cpu")
    asked = backend.device
    if asked == "auto":  # a small network acts sooner than a GPU can be reached
        asked = policy.device.type if policy.sees_images else "cpu"
    if asked == policy.device.type:
        return policy.device
    return machine.pick_device(asked, "backend.device")


def backend_for(config: RunConfig, probe: Envs) -> BackendConfig:
    """Return the backend's settings, with so many actors that each has whole vector environments, if that matters."""
    backend = config.choice("backend").config
    if not probe.own_size or probe.num_envs == 1:
        return backend
    copies, rest = divmod(config.num_envs, probe.own_size * distributed.world_size())
    if rest or copies % (backend.workers or 1):
        raise ConfigError(
            f"Each actor needs whole copies of this VectorEnv of {probe.own_size}, which num_envs={config.num_envs} "
            "and backend.workers do not allow. Change those, or give its factory an argument called num_envs."
        )
    most = max(count for count in range(1, machine.cores() + 1) if copies % count == 0)
    return replace(backend, workers=backend.workers or most)


def capture_for(config: RunConfig, policy: Acting, device: torch.device, calls: float) -> Capture:
    """Return how to run functions on `device` that the whole run calls so often. No timing has a say."""
    homes = {type(module).__module__ for module in policy.modules()}  # a learner may bring a head of its own
    is_built_in = (
        type(policy) is Policy and not config.encoder and all(x.startswith(("rlzoo.", "torch.")) for x in homes)
    )
    if device.type == "cuda":  # a graph replays a network's kernels without its Python, and cannot check that
        return Capture(cuda_graphs=is_built_in if config.cuda_graphs == "auto" else bool(config.cuda_graphs))
    if device.type != "cpu" or config.compile is False:
        return Capture()
    if config.compile == "auto":
        return Capture(calls if libraries.compiler() else 0, trusted=is_built_in)
    if not libraries.compiler():
        raise ConfigError("compile=true needs a C++ compiler. Install g++, name one in CXX, or set compile=auto.")
    return Capture(math.inf, trusted=is_built_in)


def beside_images(capture: Capture, policy: Acting) -> Capture:
    """Return the capture for a cycle's small functions, which are not worth a wait where convolutions take the time."""
    return replace(capture, calls=0) if policy.sees_images else capture


def acting_capture(config: RunConfig, policy: Acting, device: torch.device) -> Capture:
    """On a CPU, an actor's convolutions compute only what changed since the last frame, which no graph could."""
    if policy.sees_images and device.type == "cpu":
        return Capture()
    return capture_for(config, policy, device, config.total_steps / config.num_envs)


def trunk_dtype(config: RunConfig, policy: Acting, device: torch.device) -> torch.dtype:
    if config.precision != "auto":
        return PRECISIONS[config.precision]
    gains = _is_large(policy) and bool(policy.sees_images or policy.state_size)
    # Pixels and categories are exact in bf16, and standardised numbers nearly so. Raw ones can need more bits.
    safe = not policy.reads_raw_numbers and isinstance(policy.encoder, Encoder)  # nothing is known of any other
    return torch.bfloat16 if gains and safe and machine.has_fast_bf16(device) else torch.float32


def learner_threads(config: RunConfig, policy: Acting) -> int:
    if policy.device.type != "cpu":
        return 1
    # Threads would take dropout's random numbers in an order that timing decides.
    drops_out = any("Dropout" in type(module).__name__ for module in policy.modules())
    minibatch = config.num_envs * config.unroll_length // config.algo.get("minibatches", 1)
    if config.threads or drops_out or not (_is_large(policy) or minibatch >= LARGE_MINIBATCH):
        return config.threads or 1
    # Actors that run ahead are busy during the update, and keep half of the cores.
    cores = machine.cores() // 2 if config.choice("backend").config.max_lag else machine.cores()
    return max(1, min(MOST_THREADS, cores))


def check_memory(config: RunConfig, policy: Acting) -> None:
    step = bytes_per_obs(policy.obs_spaces) + 16 * math.prod(policy.noise_shape) + 64
    copies = config.choice("backend").config.max_lag + 4  # in the actors, on the way, and in the learner
    need = (config.unroll_length + 1) * config.num_envs * step * copies
    free = machine.free_memory()
    if need > free:
        raise ConfigError(
            f"num_envs={config.num_envs} and unroll_length={config.unroll_length} need {need / 1e6:,.0f} MB "
            f"for unrolls, but {free / 1e6:,.0f} MB of memory is free."
        )


def _is_large(policy: Acting) -> bool:
    return sum(weight.numel() for weight in policy.parameters()) >= LARGE_NETWORK
