"""The table of solve rates, and the picture of a buffer's growth, from finished maze runs.

python benchmarks/mazes.py table RUN_DIR...      runs are grouped by their folder's name, less its last _part
python benchmarks/mazes.py picture RUN_DIR FILE  the run needs log.tables
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

import rlzoo
from rlzoo.envs.maze.grid import WALL, picture, shortest_paths
from rlzoo.monitoring.gallery import contact_sheet


def table(*runs: str) -> None:
    rates: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in map(Path, runs):
        method, tests = run.name.rpartition("_")[0], rlzoo.evaluate(run, episodes=100, num_envs=100).tests
        for name, test in tests.items():
            rates[name][method].append(test.solve_rate)
        rates["Mean"][method].append(np.mean([test.solve_rate for test in tests.values()]))
        last_row = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
        rates["Its last test in training"][method].append(last_row["test_solve_rate"])
    print("| | " + " | ".join(rates["Mean"]) + " |")
    for name, row in rates.items():
        print(f"| {name} | " + " | ".join(f"{np.mean(x):.2f} ± {np.std(x, ddof=1):.2f}" for x in row.values()) + " |")


def growth(run: str, file: str) -> None:
    tables, rows = sorted(Path(run, "levels").glob("*.npz")), {}
    for path in (tables[index] for index in (0, len(tables) // 20, len(tables) // 4, -1)):
        arrays = np.load(path)
        levels, shares = arrays["buffer_levels"], arrays["buffer_probabilities"]
        walls, path_length = shares @ (levels == WALL).sum((1, 2)), shares @ shortest_paths(levels)
        caption = f"{int(path.stem[5:]) / 1e6:.1f}M steps: {walls:.0f} walls and a shortest path of {path_length:.0f}"
        rows[caption] = [picture(levels[place]) for place in np.random.default_rng(0).choice(len(levels), 5, p=shares)]
    Image.fromarray(contact_sheet(rows)).save(file, optimize=True)


if __name__ == "__main__":
    {"table": table, "picture": growth}[sys.argv[1]](*sys.argv[2:])
