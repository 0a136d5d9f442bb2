"""Time rlzoo and its peers in turn on the same work, and print the ratios. Starting and compiling are not counted.

A machine's speed drifts, so each ratio comes from two runs made one after the other. Run nothing else meanwhile.
"""

import argparse
import statistics
from fnmatch import fnmatchcase
from itertools import chain

import floor
from contestants import DEVICE, START_UP_LIMIT, describe_machine, our_command, run
from search import Search
from workloads import WORKLOADS, Workload


def argument_parser(description: str, names: list[str], rounds: int) -> argparse.ArgumentParser:
    """Return a parser whose `workloads` holds a list of names for each word."""

    def matching(pattern: str) -> list[str]:
        if matches := [name for name in names if fnmatchcase(name, pattern)]:
            return matches
        raise argparse.ArgumentTypeError(f"no workload matches {pattern}")

    parser = argparse.ArgumentParser(description=description)
    choices = f"names, or patterns such as 'ppo-gym-*'. All of them by default: {', '.join(names)}"
    parser.add_argument("workloads", nargs="*", type=matching, default=[names], help=choices)
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--seconds", type=float, default=8, help="of a timing; a peer's settings are tried for half")
    parser.add_argument("--set", action="append", default=[], metavar="OVERRIDE", help="for rlzoo's runs")
    parser.add_argument("--remember", action="store_true", help="reuse any earlier search for the peers' settings")
    return parser


def time_ours(work: Workload, seconds: float, overrides: list[str]) -> float:
    command = our_command(*work.overrides(), f"max_seconds={seconds}", "total_steps=1e9", *overrides)
    summary, _ = run(command, seconds + START_UP_LIMIT)
    if summary["updates"] < 2:
        raise RuntimeError(f"rlzoo's first update took all {seconds} s, so it has no steady speed. Raise --seconds.")
    return summary["steps_per_second"]


def main() -> None:
    args = argument_parser(__doc__, list(WORKLOADS), rounds=3).parse_args()
    search = Search(args.seconds / 2, remember=args.remember)
    print(f"{describe_machine()}\n")
    print("| Work | rlzoo | Fastest peer | Its settings | Ratio (range) | Share of the floor |")
    print("|---|---|---|---|---|---|")
    for name in chain(*args.workloads):
        work = WORKLOADS[name]
        contenders = [(set_up, []) for set_up in search.contenders(work)]
        our_speeds = []
        for _ in range(args.rounds):
            for set_up, speeds in contenders:
                speeds.append(set_up.steps_per_second(work, args.seconds))
            our_speeds.append(time_ours(work, args.seconds, args.set))
        fastest, their_speeds = max(contenders, key=lambda pair: statistics.median(pair[1]))
        ours, theirs = statistics.median(our_speeds), statistics.median(their_speeds)
        ratios = [own / other for own, other in zip(our_speeds, their_speeds, strict=True)]
        has_floor = work.atari and not (work.lstm or work.recipe) and DEVICE.type == "cpu"
        cells = [
            *(name, f"{ours:,.0f}", f"{fastest.peer} {theirs:,.0f}", fastest.describe_settings()),
            f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
            f"{ours / floor.steps_per_second(work):.0%}" if has_floor else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
