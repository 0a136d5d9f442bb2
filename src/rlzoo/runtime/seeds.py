"""Independent random streams from a run's one seed."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import numpy as np
import torch


class Stream(IntEnum):
    """What random numbers are for. Renumbering one would change every run."""

    LEARNER = 0
    ENVS = 1
    ACTIONS = 2
    TEST_ENVS = 3
    TEST_ACTIONS = 4
    WORKERS = 5
    CURRICULUM = 6
    TEACHER = 7
    GLOBALS_AT_RESET = 8
    GLOBALS_IN_UNROLL = 9


def derive(seed: int, stream: Stream, count: int = 1, index: int = 0) -> np.ndarray:
    """Return `count` seeds that fit int32, as ALE needs. Counting up from `seed` would let runs share streams."""
    words = np.random.SeedSequence(seed, spawn_key=(stream, index)).generate_state(count)
    return (words >> 1).astype(np.int64)


def env_uniforms(seed: int, index: int, env_indices: range, size: int) -> np.ndarray:
    """Return `size` numbers in (0, 1) for each environment, for unroll `index`. They are the same in any actor."""
    bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(Stream.ACTIONS, index)))
    bits.advance(env_indices.start * size)
    return open_uniforms(np.random.Generator(bits), len(env_indices), size)


def open_uniforms(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Return uniform numbers that are never 0, so that their logarithms are finite."""
    return rng.random(shape).clip(min=2.0**-53)


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed torch's, NumPy's and Python's global generators, and put their states back afterwards."""
    with _globals_restored():
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def _globals_restored() -> Iterator[None]:
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    torch_state = torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        torch.set_rng_state(torch_state)


def global_states(device: torch.device | None = None) -> dict[str, Any]:
    """Return the states of the global generators, in a form that a checkpoint can hold."""
    name, key, *rest = np.random.get_state()
    states = {
        "torch": torch.get_rng_state(),
        "python": random.getstate(),
        "numpy": [name, np.asarray(key).tolist(), *rest],
    }
    if device and device.type == "cuda":
        states["cuda"] = torch.cuda.get_rng_state(device)
    return states


def set_global_states(states: dict[str, Any], device: torch.device) -> None:
    torch.set_rng_state(states["torch"])
    random.setstate(states["python"])
    np.random.set_state(tuple(states["numpy"]))
    if device.type == "cuda" and "cuda" in states:
        torch.cuda.set_rng_state(states["cuda"], device)
