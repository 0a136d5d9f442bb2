import json
import os
from unittest import mock

import pytest

import rlzoo
from rlzoo.runs import checkpoints


@pytest.fixture(autouse=True)
def home(tmp_path_factory):
    """The clients find none of the user's logins or servers, and tell their makers nothing."""
    home = tmp_path_factory.mktemp("home")
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("WANDB", "MLFLOW", "XDG", "NETRC"))
    }
    quiet = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    with mock.patch.dict(os.environ, kept | quiet | {"HOME": str(home)}, clear=True):
        yield home


@pytest.fixture
def launch():
    """Return a function that treats a tracker as one launch of a run does, with a row for each of `steps`."""

    def run(tracker, run_dir, steps, *, start=0, settings=None, value=float, summary=None):
        run_dir.mkdir(exist_ok=True)
        file = run_dir / "metrics.jsonl"
        lines = file.read_text().splitlines(keepends=True) if file.exists() else []
        rows = [{"step": step, "score": value(step)} for step in steps]
        kept = [line for line in lines if json.loads(line)["step"] <= start]
        file.write_text("".join(kept) + "".join(json.dumps(row) + "\n" for row in rows))
        tracker.open(run_dir, settings or {}, start)
        for row in rows:
            tracker.add_row(row)
        tracker.close(summary)

    return run


@pytest.fixture
def train_and_rewind():
    """Return a function that trains, loses the last checkpoint, and resumes. It returns the rows of metrics.jsonl."""

    def run(*tracker):
        sizes = ["num_envs=4", "unroll_length=16", "total_steps=192", "checkpoint.every_steps=64"]
        logs = ["log.every_steps=64", "log.videos.every_steps=1000", "log.videos.max_episode_steps=2"]
        tests = ["test.every_steps=1000", "test.episodes=1"]
        first = rlzoo.train(
            "algo=a2c", "env=cartpole", "backend=inline", "run_dir=run", *sizes, *logs, *tests, *tracker
        )
        checkpoints.find(first.dir).unlink()
        rlzoo.train("resume=run", "total_steps=320", "optimizer.lr=0.5", *tracker[1:])
        return [json.loads(line) for line in (first.dir / "metrics.jsonl").read_text().splitlines()]

    return run
