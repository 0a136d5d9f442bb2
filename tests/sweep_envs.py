"""Toy tasks that sweeps' jobs import in processes of their own, as `env.id=sweep_envs:NAME-v0`."""

import os
import signal
from pathlib import Path

import gymnasium

from toy_envs import Counter


class Surroundings(Counter):
    """Reports how many cores its process may use, and names its GPUs in a file in the working directory."""

    def step(self, action):
        Path("was_here").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", "unset"))
        return *super().step(action)[:4], {"cores": len(os.sched_getaffinity(0))}


class Signalling(Surroundings):
    """Sends its own process a signal, at the first step that finds the file `armed`."""

    def __init__(self, sends=None, **kwargs):
        super().__init__(**kwargs)
        self.sends = sends

    def step(self, action):
        if self.sends and Path("armed").exists():
            Path("armed").unlink()
            signal.raise_signal(signal.Signals[self.sends])
        return super().step(action)


gymnasium.register("Surroundings-v0", Surroundings)
gymnasium.register("SweepSignal-v0", Signalling)
