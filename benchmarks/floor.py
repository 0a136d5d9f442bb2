"""The speed of a trainer that spent time only on the emulator and on dense matrix products."""

import time
from collections.abc import Callable

import numpy as np
import torch
from workloads import Workload

from rlzoo.envs.atari.source import Atari, AtariConfig
from rlzoo.runtime import machine

ACT_FLOP, LEARN_FLOP = 18.7e6, 49.5e6  # the Nature network, for each step


def steps_per_second(work: Workload) -> float:
    envs, rng = Atari(AtariConfig(game=work.env))(8), np.random.default_rng(0)
    envs.reset(range(8))
    emulator = _seconds(lambda: envs.step(rng.integers(envs.action_count, size=8))) / 8
    envs.close()
    matrix = torch.randn(1024, 1024).to(torch.bfloat16 if machine.has_fast_bf16(torch.device("cpu")) else torch.float32)
    with machine.torch_threads(1):
        seconds_per_flop = _seconds(lambda: matrix @ matrix) / (2 * 1024**3)
    return machine.cores() / (emulator + (ACT_FLOP + work.epochs * LEARN_FLOP) * seconds_per_flop)


def _seconds(call: Callable[[], object]) -> float:
    call()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < 0.4:
        call()
        calls += 1
    return (time.perf_counter() - start) / calls
