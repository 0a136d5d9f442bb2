"""Ray beside processes, A3C's workers, and the costs that docs/scaling.md's model is made of. All on Pong."""

import statistics
import sys
import timeit
from contextlib import closing

import torch
from contestants import measure

import rlzoo
from rlzoo.assembly.build import build_trainer
from rlzoo.config.composition import typed
from rlzoo.runtime import process
from rlzoo.runtime.codec import Codec

PAIRS = {
    "Ray over processes": (["algo=vtrace", "backend=processes"], ["algo=vtrace", "backend=ray"]),
    "Two A3C workers over one": (["algo=a3c", "backend.workers=1"], ["algo=a3c", "backend.workers=2"]),
}


def rate(overrides: list[str], seconds: float = 6) -> float:
    limits = [f"max_seconds={seconds}", "run_dir=run", "warmup_steps=0"]
    return measure([sys.executable, "-m", "rlzoo", "env=pong", *overrides, *limits], seconds)


def costs() -> None:
    overrides = ["algo=vtrace", "env=pong", "backend=inline", "backend.max_lag=0", "replay=none", "threads=1"]
    with closing(build_trainer(typed(rlzoo.compose(*overrides, "warmup_steps=0")))) as trainer:
        player, collector = trainer.player, trainer.collector
        collector.actors[0].envs = collector.job.make_envs(collector.job.num_envs)  # on one thread
        collector.publish(player.policy)
        unroll = [collector.collect() for _ in range(10)][-1]
        blocks = (codec := Codec(unroll)).encode(unroll)
        actions = {
            "acting": collector.collect,
            "compressing": lambda: codec.encode(unroll),
            "decompressing": lambda: codec.decode(blocks),
            "learning": lambda: player.learn(unroll, player.take_in(unroll)),
        }
        for name, action in actions.items():
            print(f"{name}: {min(timeit.repeat(action, number=3, repeat=4)) / 3 / unroll.steps * 1e6:.0f} µs a step")
        print(f"{sum(map(len, blocks)) / unroll.steps:.0f} bytes a step; weights {collector.block.size / 1e6:.1f} MB")


if __name__ == "__main__":
    process.tune()
    torch.set_num_threads(1)
    costs()
    for title, (first, second) in PAIRS.items():
        rounds = [(rate(first), rate(second)) for _ in range(2)]
        print(f"{title}: {statistics.fmean(b / a for a, b in rounds):.2f}, from {rounds}", flush=True)
