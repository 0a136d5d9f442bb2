"""Signals, and tests that go wrong, cost no training."""

import os
import pty
import signal
import sys
from pathlib import Path

import gymnasium
import psutil
import pytest

import rlzoo
from rlzoo.runs.layout import Files

from helpers import contents, metrics, saved, start_python, summary, toy
from toy_envs import Counter

SMALL = [*toy("Signalling"), "num_envs=1", "unroll_length=10", "total_steps=40", "run_dir=run"]


class Signalling(Counter):
    """Its fault is the name of a signal to raise, or `look`, which notes the run's files."""

    seen = None

    def misbehave(self):
        if self.fault == "look":
            status = summary("run")["status"] if Path("run", Files.SUMMARY).exists() else None
            Signalling.seen = saved("run")["progress"]["steps"], status
        elif self.fault.startswith("SIG"):
            signal.raise_signal(signal.Signals[self.fault])
        else:
            super().misbehave()
        return self.reward


gymnasium.register("Signalling-v0", Signalling)


def in_tests(fault, every_steps):
    return f"test={{every_steps:{every_steps},episodes:1,env:{{kwargs:{{fault:{fault},fault_at:1}}}}}}"


@pytest.fixture
def handle():
    """Set signals' handlers for one test."""
    before = {}
    yield lambda number, handler: before.setdefault(number, signal.signal(number, handler))
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.parametrize("name", ["SIGHUP", "SIGUSR1", "SIGUSR2", "SIGXCPU"])
def test_a_signal_saves_and_then_reaches_the_programs_own_handler(name, handle):
    def requeue(*_):
        sys.exit(saved("run")["progress"]["steps"])

    handle(signal.Signals[name], requeue)
    with pytest.raises(SystemExit) as exit_:
        rlzoo.train(*SMALL, f"env.kwargs.fault={name}", "env.kwargs.fault_at=15")
    assert (exit_.value.code, summary("run")["status"], summary("run")["reason"]) == (20, "stopped", name)
    assert rlzoo.train("resume=run", "env.kwargs.fault=null").summary["steps"] == 40


def test_under_nohup_a_hang_up_stays_ignored(handle):
    handle(signal.SIGHUP, signal.SIG_IGN)
    run = rlzoo.train(*SMALL, "env.kwargs.fault=SIGHUP", "env.kwargs.fault_at=15")
    assert (run.summary["status"], run.signal) == ("finished", None)


@pytest.mark.slow
def test_closing_the_terminal_saves_and_exits_cleanly_and_actors_outlast_every_signal():
    options = ["algo=ppo", "env=cartpole", "backend=processes", "backend.workers=1", "total_steps=1e9", "run_dir=run"]
    program = "import fcntl, signal, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0)"
    program += "; signal.signal(signal.SIGHUP, signal.SIG_DFL)"  # or under `nohup pytest` it would outlive its terminal
    program += "; from rlzoo.__main__ import main"
    ours, theirs = pty.openpty()
    with start_python(
        *["-c", f"{program}; sys.exit(main())", *options, "log.every_steps=1"],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        start_new_session=True,
    ) as process:
        try:
            os.close(theirs)
            shown = b""
            while b"entropy" not in shown:
                shown += os.read(ours, 4096)
            (actor,) = psutil.Process(process.pid).children()
            for number in (signal.SIGHUP, signal.SIGUSR2, signal.SIGXCPU):
                actor.send_signal(number)
            os.close(ours)
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert summary("run")["reason"] == "SIGHUP"
    assert saved("run")["progress"]["steps"] == summary("run")["steps"] > 0
    assert "Actor" not in Path("run/run.log").read_text()


def test_a_last_test_that_hung_would_find_the_run_saved():
    rlzoo.train(*SMALL, in_tests("look", 40))
    assert Signalling.seen == (40, "finished")
    assert [(row["step"], row["test_return"], "loss" in row) for row in metrics("run")][-1:] == [(40, 5, True)]


def test_a_periodic_test_that_hung_would_too(monkeypatch):
    monkeypatch.setattr("rlzoo.runs.interim.CHEAP_SECONDS", 1e9)  # however busy the machine is
    rlzoo.train(*SMALL, in_tests("look", 20), "max_steps=30")
    assert Signalling.seen == (20, None)


@pytest.mark.parametrize("fault", ["raise", "SIGTERM"])
def test_a_last_test_that_is_cut_short_leaves_the_run_finished_and_resuming_repeats_it(fault):
    if fault == "raise":
        with pytest.raises(ZeroDivisionError):
            rlzoo.train(*SMALL, in_tests(fault, 1000))
    else:
        assert rlzoo.train(*SMALL, in_tests(fault, 1000)).signal == fault
    ending, rows = summary("run"), metrics("run")
    assert (ending["status"], saved("run")["progress"]["steps"]) == ("finished", 40)
    assert rlzoo.train("resume=run", "test.env.kwargs.fault=null").summary == ending
    assert metrics("run") == [*rows[:-1], rows[-1] | {"test_return": 5}]
    before = contents("run")
    rlzoo.train("resume=run")
    assert [path.name for path, content in contents("run").items() if content != before.get(path)] == ["run.log"]
