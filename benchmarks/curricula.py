"""Where a curriculum's cycle goes, on the published maze workload with a full buffer, in one process."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
import torch

import rlzoo
from rlzoo.assembly.build import build_trainer
from rlzoo.config.composition import typed
from rlzoo.curricula.neighbours import History
from rlzoo.runtime import process

CYCLES = 6


def shares(*overrides: str) -> str:
    """Time the simulator, and the players' acting and learning. The rest is the curriculum's own."""
    seconds: Counter[str] = Counter()

    def timed(owner: Any, method: str, label: str) -> None:
        function: Callable = getattr(owner, method)

        def wrapper(*args: Any) -> Any:
            start, result = time.perf_counter(), function(*args)
            seconds[label] += time.perf_counter() - start
            return result

        setattr(owner, method, wrapper)

    def cycle() -> None:
        for turn in curriculum.cycle():
            batch = turn.player.take_in(turn.unroll)
            turn.observe(batch)
            if turn.learn:
                turn.player.learn(turn.unroll, batch)
        trainer.progress.cycles += 1

    with closing(build_trainer(typed(rlzoo.compose(*overrides, "backend=inline")))) as trainer:
        curriculum, rng = trainer.curriculum, np.random.default_rng(0)
        for buffer in (replay.buffer for replay in curriculum.scored.values()):
            for level in curriculum.family.sample(rng, buffer.config.capacity):
                buffer.admit(level, rng.normal(0, 0.01), -rng.integers(10_000))
        cycle()
        timed(trainer.collector.actors[0].envs, "step", "simulator")
        for collector in filter(None, (trainer.collector, getattr(curriculum.generator, "collector", None))):
            timed(collector, "collect", "players")
        for player in curriculum.players.values():
            timed(player, "learn", "players")
        start = time.perf_counter()
        for _ in range(CYCLES):
            cycle()
        total = time.perf_counter() - start
    return f"{total / CYCLES:.2f} s | {seconds['simulator'] / total:.1%} | {1 - seconds['players'] / total:.1%}"


def neighbour_search(dimensions: int, stored: int = 1_000_000, batch: int = 64, batches: int = 40) -> str:
    history, rng = History(dimensions), np.random.default_rng(0)
    history.extend(rng.random((stored, dimensions + 1)))
    history.add(rng.random((1, dimensions)), np.zeros(1))
    start = time.perf_counter()
    for _ in range(batches):
        history.add(rng.random((batch, dimensions)), np.zeros(batch))
    return f"{(time.perf_counter() - start) / (batch * batches) * 1e3:.2f} ms an episode"


if __name__ == "__main__":
    process.tune()
    torch.set_num_threads(1)
    print("| Work | A cycle | Simulator | Buffer and planning |\n|---|---|---|---|")
    for capacity in (4000, 40_000):
        work = shares("experiment=maze25_plr", f"curriculum.buffer.capacity={capacity}")
        print(f"| PLR, {capacity:,} levels | {work} |", flush=True)
    print(f"| PAIRED | {shares('experiment=maze25_paired', 'curriculum.teacher.network.core=none')} |")
    print(f"\nALP-GMM's search among a million tasks of 8 numbers: {neighbour_search(8)}")
