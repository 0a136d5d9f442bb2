import csv
import json
from pathlib import Path

import pytest
import yaml

import rlzoo

BASE = {
    "seed": 1,
    "total_steps": 1000,
    "algo.name": "ppo",
    "algo.gamma": 0.99,
    "env.name": "cartpole",
    "optimizer.lr": 0.001,
    "optimizer.schedule.shape": "constant",
    "optimizer.schedule.span": None,
    "backend.name": "inline",
    "backend.max_lag": 0,
}


@pytest.fixture
def write_run():
    """Write a run under ./sweep, with an episode every 10 steps and a row every 100, which take a second."""
    made = []

    def write(settings=(), *, score=1.0, steps=1000, status="finished", reason="total_steps", logged=None, name=None):
        run = Path("sweep", name or str(len(made)))
        run.mkdir(parents=True)
        made.append(run)
        config = {"run_dir": str(run)}
        for key, value in (BASE | dict(settings)).items():
            *parents, leaf = key.split(".")
            node = config
            for parent in parents:
                node = node.setdefault(parent, {})
            node[leaf] = value
        (run / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        at = score if callable(score) else lambda _: score
        episodes = [f"{step},{at(step)},10\n" for step in range(10, steps + 1, 10)]
        (run / "episodes.csv").write_text("step,return,length\n" + "".join(episodes))
        rows = [
            {"step": step, "seconds": step / 100, "mean_return": at(step)} | (logged or {}).get(step, {})
            for step in range(100, steps + 1, 100)
        ]
        (run / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        if status:
            ending = {"status": status, "reason": reason, "steps": steps, "seconds": steps / 100}
            (run / "summary.json").write_text(json.dumps(ending))
        return run

    return write


@pytest.fixture
def reported():
    """Report on ./sweep, and return the page and the sheet's rows."""

    def report(*dirs, **options):
        page = rlzoo.report(*dirs or ["sweep"], **options)
        with page.with_suffix(".csv").open(newline="", encoding="utf-8") as file:
            return page.read_text("utf-8"), list(csv.DictReader(file))

    return report
