"""Read episodes.csv files, and print when each run's mean score first reached a target, and its curve.

python benchmarks/learning.py --target 18 --every 50000 runs/pong/*/episodes.csv
"""

import argparse
import csv
from pathlib import Path

import numpy as np

WINDOW = 20  # games


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--target", type=float, default=np.inf)
    parser.add_argument("--every", type=int, default=100_000)
    args = parser.parse_args()
    for path in args.files:
        with path.open() as file:
            steps, returns = np.array([(row["step"], row["return"]) for row in csv.DictReader(file)], float).T
        means = np.convolve(returns, np.ones(WINDOW), "valid") / WINDOW
        steps = steps[WINDOW - 1 :]
        reached = steps[means >= args.target]
        marks = np.arange(args.every, steps[-1] * 1.01, args.every)  # the last game ends just before the run
        curve = [f"{mark:,.0f}: {means[steps <= mark][-1]:,.1f}" for mark in marks if mark >= steps[0]]
        print(path, f"reached the target at {reached[0]:,.0f};" if len(reached) else "", "; ".join(curve))


if __name__ == "__main__":
    main()
