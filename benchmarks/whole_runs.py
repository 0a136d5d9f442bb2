"""Time whole runs of rlzoo and its peers in turn, from the command's start to its exit. Run nothing else meanwhile.

A cold run starts with no compiled code, and the warm run after it finds what that one left.
"""

import compileall
import math
import statistics
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from compare import argument_parser
from contestants import Command, SetUp, describe_machine, jax_cache, our_command, run
from search import Search
from workloads import WORKLOADS, Workload

import rlzoo

TIMEOUT = 3600
NEVER_COMPILES = {"sb3"}


class Seconds(NamedTuple):
    cold: float
    warm: float


def time_whole(command: Command, steps: int, *, compiles: bool = True) -> Seconds:
    with TemporaryDirectory() as folder:
        # Inductor keeps its precompiled headers under TMPDIR, wherever its cache is.
        caches = {name: f"{folder}/{name}" for name in ("RLZOO_CACHE", "TORCHINDUCTOR_CACHE_DIR", "NUMBA_CACHE_DIR")}
        variables = caches | jax_cache(Path(folder, "jax")) | {"TMPDIR": folder}

        def once() -> float:
            summary, seconds = run(command, TIMEOUT, variables)
            if summary["steps"] < steps:
                raise RuntimeError(f"{command} ended after {summary['steps']:,} steps of {steps:,}.")
            return seconds

        cold = once()
        return Seconds(cold, once() if compiles else cold)


def time_peers(work: Workload, steps: int, ranking: list[tuple[SetUp, float]]) -> dict[str, Seconds]:
    """A slower peer may still finish first if it starts sooner, so only those that cannot are left out."""
    results: dict[str, Seconds] = {}
    for set_up, steps_per_second in ranking:
        if steps / steps_per_second < min((seconds.cold for seconds in results.values()), default=math.inf):
            command = set_up.command(work, steps=steps)
            results[set_up.peer] = time_whole(command, steps, compiles=set_up.peer not in NEVER_COMPILES)
    return results


def main() -> None:
    parser = argument_parser(__doc__, [name for name, work in WORKLOADS.items() if work.budget], rounds=1)
    parser.add_argument("--steps", type=int, help="in place of each workload's budget")
    args = parser.parse_args()
    search = Search(args.seconds / 2, remember=args.remember)
    compileall.compile_dir(Path(rlzoo.__file__).parent, quiet=1)  # as pip does for an installed package
    print(f"{describe_machine()}\n")
    print("| Work | Steps | Cache | rlzoo, s | First peer to finish, s | Times as fast (range) |")
    print("|---|---|---|---|---|---|")
    for name in chain(*args.workloads):
        work = WORKLOADS[name]
        steps = args.steps or work.budget
        ranking = search.ranking(work)
        command = our_command(*work.overrides(), f"total_steps={steps}", *args.set)
        rounds = [(time_peers(work, steps, ranking), time_whole(command, steps)) for _ in range(args.rounds)]
        for cache in Seconds._fields:
            ours = [getattr(own, cache) for _, own in rounds]
            firsts = [min((getattr(times, cache), peer) for peer, times in peers.items()) for peers, _ in rounds]
            theirs, winners = zip(*firsts, strict=True)
            ratios = [other / own for other, own in zip(theirs, ours, strict=True)]
            cells = [
                *(name, f"{steps:,}", cache, f"{statistics.median(ours):.1f}"),
                f"{' or '.join(sorted(set(winners)))} {statistics.median(theirs):.1f}",
                f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
