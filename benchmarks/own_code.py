"""What training from Python costs: an environment given as a function, an idle callback, and `rlzoo.train` itself.

All is PPO with its defaults on Gymnasium's CartPole-v1. The variants run in turn. Run nothing else meanwhile.
"""

import argparse
import statistics
import time
from contextlib import chdir
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
from contestants import describe_machine, measure, our_command

import rlzoo

BY_ID = ("env=gym", "env.id=CartPole-v1")
IDLE = [lambda status: None]


def train(*overrides: str, **objects: Any) -> dict[str, Any]:
    with TemporaryDirectory() as folder, chdir(folder):
        return rlzoo.train(*overrides, **objects).summary


def share_of_callback(*overrides: str) -> tuple[float, float]:
    """Return the seconds of a cycle, and those that the loop spends in it on calling an idle callback.

    Whole runs differ by more than a callback costs, so in a real run it is called between two that read the clock.
    """
    before, after = [], []
    summary = train(
        *overrides,
        callbacks=[lambda _: before.append(time.perf_counter()), *IDLE, lambda _: after.append(time.perf_counter())],
    )
    cycle = summary["steps"] / len(before) / summary["steps_per_second"]
    return cycle, statistics.fmean(end - start for start, end in zip(before, after, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--set", action="append", default=[], metavar="OVERRIDE", help="for every run")
    args = parser.parse_args()
    shared = ["algo=ppo", "total_steps=1e9", f"max_seconds={args.seconds}", "log.console=false", *args.set]
    variants = {
        "the command": lambda: measure(our_command(*shared, *BY_ID), args.seconds),
        "`rlzoo.train` by id": lambda: train(*shared, *BY_ID)["steps_per_second"],
        "`env=` a function": lambda: train(*shared, env=lambda: gymnasium.make("CartPole-v1"))["steps_per_second"],
        "an idle callback": lambda: train(*shared, *BY_ID, callbacks=IDLE)["steps_per_second"],
    }
    command, by_id, function, callback = variants
    speeds: dict[str, list[float]] = {name: [] for name in variants}
    for index in range(args.rounds):
        for name in reversed(variants) if index % 2 else variants:  # so that drift favours neither end
            speeds[name].append(variants[name]())

    print(f"{describe_machine()}\n")
    print("| Work | Steps/s | Compared with | Its steps/s | Median ratio (range) |\n|---|---|---|---|---|")
    for name, base in ((function, by_id), (callback, by_id), (by_id, command)):
        ratios = [own / other for own, other in zip(speeds[name], speeds[base], strict=True)]
        cells = [
            *(name, f"{statistics.median(speeds[name]):,.0f}", base, f"{statistics.median(speeds[base]):,.0f}"),
            f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    cycle, call = share_of_callback(*shared, *BY_ID)
    print(f"\nAn idle callback takes {call * 1e6:.1f} µs of a cycle's {cycle * 1e3:.1f} ms, or {call / cycle:.4%}.")


if __name__ == "__main__":
    main()
