import json
import os
from unittest import mock

import pytest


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
