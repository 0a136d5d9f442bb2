import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import rlzoo
from rlzoo import registry
from rlzoo.monitoring.trackers import guarded
from rlzoo.monitoring.trackers.guarded import Guarded
from rlzoo.monitoring.trackers.tracker import Tracker

from helpers import assert_equal, weights

CALLS = ["open", "add_row", "add_row", "add_picture", "add_video", "close"]


class Noting(Tracker):
    """Notes each call, after calling `trouble` if it is to the method `when`."""

    def __init__(self, when=None, trouble=None, timeout_seconds=30):
        self.calls = []
        self.timeout_seconds = timeout_seconds

        def noting(method):
            def note(*arguments):
                self.calls.append((method, *arguments))
                if method == when:
                    trouble()

            return note

        for method in CALLS:
            setattr(self, method, noting(method))

    def methods(self):
        return [call[0] for call in self.calls]


def use(tracker):
    guard = Guarded(tracker)
    guard.open(Path("run"), {"seed": 1, "env": {"kwargs": {"token": "abc"}}}, 0)
    row = {"step": 1}
    guard.add_row(row)
    row["step"] = 2
    guard.add_row(row)
    guard.add_picture("levels", np.zeros((2, 2, 3)), 2)
    guard.add_video(Path("2.mp4"), 2)
    guard.close({"status": "finished"})
    return guard


def test_calls_arrive_in_order_as_they_were_made_and_leave_no_thread(caplog):
    threads = set(threading.enumerate())
    tracker = Noting()
    use(tracker).close(None)
    assert tracker.methods() == CALLS
    assert tracker.calls[0] == ("open", Path("run"), {"seed": 1, "env": {"kwargs": {"token": "<hidden>"}}}, 0)
    assert tracker.calls[1:3] == [("add_row", {"step": 1}), ("add_row", {"step": 2})]
    assert tracker.calls[-1] == ("close", {"status": "finished"})
    assert set(threading.enumerate()) <= threads
    assert not caplog.messages


@pytest.mark.parametrize("kind", [OSError, SystemExit])
@pytest.mark.parametrize("when", sorted(set(CALLS)))
def test_a_failure_costs_one_warning(when, kind, caplog):
    def fail():
        raise kind("no answer from db://me:hunter2@server")

    tracker = Noting(when, fail)
    use(tracker)
    (warning,) = caplog.messages
    assert f"Noting failed in {when}," in warning
    assert warning.endswith(f"{kind.__name__}: no answer from db://<hidden>@server")
    assert tracker.methods() == (["open", "close"] if when == "open" else CALLS)


@pytest.mark.parametrize("when", ["open", "add_row", "close"])
def test_a_hang_costs_one_warning_and_the_timeout(when, caplog):
    answered = threading.Event()
    tracker = Noting(when, lambda: answered.wait(60), timeout_seconds=0.3)
    began = time.monotonic()
    use(tracker)
    assert time.monotonic() - began < 10
    (warning,) = caplog.messages
    assert "0.3 seconds" in warning

    answered.set()
    for thread in threading.enumerate():
        if thread.name == "rlzoo-tracker":
            thread.join(10)
    assert tracker.methods() == [*CALLS[: min(CALLS.index(when) + 1, 5)], "close"]  # it sends no more, so late


def test_a_hang_is_told_while_training_goes_on(caplog):
    answered = threading.Event()
    guard = Guarded(Noting("open", lambda: answered.wait(60), timeout_seconds=0.01))
    guard.open(Path("run"), {}, 0)
    for step in range(1000):
        guard.add_row({"step": step})
        if caplog.messages:
            break
        time.sleep(0.01)
    answered.set()
    guard.close(None)
    (warning,) = caplog.messages
    assert "has not answered" in warning


def test_only_so_many_calls_wait(caplog, monkeypatch):
    monkeypatch.setattr(guarded, "MOST_WAITING", 5)
    answered = threading.Event()
    tracker = Noting("open", lambda: answered.wait(60))
    guard = Guarded(tracker)
    guard.open(Path("run"), {}, 0)
    for step in range(100):
        guard.add_row({"step": step})
    answered.set()
    guard.close(None)
    assert 4 <= tracker.methods().count("add_row") <= 5
    assert tracker.methods()[-1] == "close"
    (warning,) = caplog.messages
    assert "cannot keep up" in warning


@pytest.mark.slow
def test_python_can_exit_while_a_tracker_hangs():
    script = """
import threading
from rlzoo.monitoring.trackers.guarded import Guarded, Tracker

class Hanging(Tracker):
    timeout_seconds = 0.1
    def close(self, summary):
        threading.Event().wait()

guard = Guarded(Hanging(None))
guard.open(".", {}, 0)
guard.close(None)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert result.returncode == 0
    assert "did not finish" in result.stderr


@pytest.mark.parametrize("when", ["open", "add_row", "close"])
def test_training_learns_the_same_beside_a_tracker_that_fails(when, small_run, monkeypatch):
    failing = type("Failing", (Tracker,), {when: lambda *arguments: 1 / 0})
    monkeypatch.setitem(registry.parts("tracker"), "failing", failing)
    sizes = ["num_envs=4", "unroll_length=16", "total_steps=256"]
    run = rlzoo.train("algo=ppo", "env=cartpole", *sizes, "tracker.name=failing")
    assert run.summary["status"] == "finished"
    assert_equal(weights(run.dir), weights(small_run.dir))
    assert (run.dir / "run.log").read_text().count("The tracker Failing") == 1
