"""What replay's rules cost: priorities by the buffer's size, and ranked sampling beside its forward passes."""

import timeit
from contextlib import closing

import numpy as np
import torch

import rlzoo
from rlzoo.assembly.build import build_trainer
from rlzoo.config.composition import typed
from rlzoo.replay.buffer import Buffer
from rlzoo.replay.config import BufferConfig
from rlzoo.runtime import process
from rlzoo.unroll import Unroll

BATCH = 64


def seconds(action, number: int) -> float:
    return min(timeit.repeat(action, number=number, repeat=3)) / number


def time_priorities(size: int) -> str:
    buffer, rng = (
        Buffer(BufferConfig(insertion="priority", sampling="proportional"), size, None),
        np.random.default_rng(0),
    )
    buffer.insert([b""] * size, rng.random(size).tolist())
    actions = {
        "draw": lambda: buffer.order(BATCH),
        "draw and update": lambda: buffer.prioritize(buffer.order(BATCH).tickets, rng.random(BATCH)),
        "evict and insert": lambda: buffer.insert([b""] * BATCH, rng.random(BATCH).tolist()),
    }
    return ", ".join(f"{name} {seconds(action, 50) / BATCH * 1e6:.1f} µs" for name, action in actions.items())


def time_ranking(rule: str) -> str:
    overrides = ["algo=vtrace", "env=seaquest", f"replay={rule}", "backend=inline", "warmup_steps=0", "threads=1"]
    with closing(build_trainer(typed(rlzoo.compose(*overrides)))) as trainer:
        player, collector = trainer.player, trainer.collector
        collector.publish(player.policy)
        for unroll in (unrolls := [collector.collect() for _ in range(8)]):
            player.replay.add(unroll, unroll)
        lens, candidates = player.replay.pools["main"].lens, Unroll.join(unrolls[2:5])
        draw, passes = (
            seconds(lambda: player.replay._draw("main", 16), 5),
            seconds(lambda: lens.features(candidates), 5),
        )
    return f"16 of 48 trajectories in {draw * 1e3:.0f} ms, where the forward passes alone take {passes * 1e3:.0f} ms"


if __name__ == "__main__":
    process.tune()
    torch.set_num_threads(1)
    for size in (10_000, 1_000_000):
        print(f"{size:,} entries, for each trajectory: {time_priorities(size)}", flush=True)
    for rule in ("elite", "attentive"):
        print(f"{rule}: {time_ranking(rule)}")
