"""rlzoo in interpreters from which the calls that macOS and Windows lack have been taken."""

import os
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import rlzoo
from rlzoo.runs.links import check_contained
from rlzoo.runtime import system

from helpers import PYTHONPATH, assert_equal, python, summary, weights

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="other systems are imitated on Linux")

JOB = ["algo=ppo", "env=gym", "env.id=CartPole-v1", "num_envs=2", "unroll_length=16", "total_steps=128"]
TWO_ACTORS = [*JOB, "backend.workers=2"]

ON_WINDOWS = f"""
import sys, warnings
from pathlib import Path

import other_systems
other_systems.become_windows()
warnings.filterwarnings("error", category=EncodingWarning, module="rlzoo")

sys.stdout.reconfigure(encoding="cp1252")  # as when it is a pipe

import psutil, pytest
import rlzoo
from rlzoo.__main__ import main
from rlzoo.runs import checkpoints

every_cycle = ["checkpoint.every_steps=32", "checkpoint.keep=1"]
rlzoo.train(*{TWO_ACTORS}, *every_cycle, "max_steps=64", "run_dir=run")
rlzoo.train(*{JOB}, "run_dir=试验")  # the command sets up its output, and a script does not
lazily_read = checkpoints.read(checkpoints.find("run"), lazily=True)  # which must not keep the run from removing it
assert main(["resume=run", "max_steps=null"]) == 0
assert not psutil.Process().children()
assert rlzoo.load("run").act([[0.0] * 4]).shape == (1,)
assert rlzoo.evaluate("run", episodes=2).mean > 5

refusals = {{
    "algo=a3c": "Use algo=a2c",
    "backend=ray": "does not work on Windows",
    "backend.timeout=5": "backend.timeout needs actors in processes",
}}
for override, reason in refusals.items():
    with pytest.raises(rlzoo.ConfigError, match=reason):
        rlzoo.train("env=gym", "env.id=CartPole-v1", override, "run_dir=refused")
    assert not Path("refused").exists()

assert main(["-m", *{JOB}, "seed=1,2", "run_dir=试验_${{seed}}", "hydra.sweep.dir=sweep"]) == 0
assert main(["play", "试验_1"]) == 0
"""

ON_MACOS = f"""
import os
from pathlib import Path

import rlzoo
from rlzoo.runtime import machine
from rlzoo.sweeps.partitions import one_partition

assert not hasattr(os, "memfd_create")
rlzoo.train(*{JOB}, "backend.workers=1", "run_dir=run")
assert rlzoo.evaluate("run", episodes=2).mean > 5

os.cpu_count = lambda: 8
with one_partition(Path(), jobs=4):
    assert machine.cores() == 2
assert machine.cores() == 8
"""


@pytest.mark.slow
def test_without_posix_a_run_trains_inline_resumes_and_is_scored_and_the_rest_is_refused():
    output = python("-X", "warn_default_encoding", "-c", ON_WINDOWS)
    assert "acts in the learner's own process" in output
    rlzoo.train(*TWO_ACTORS, "backend=inline", "max_steps=64", "run_dir=on_linux")  # its episodes restart there too
    assert_equal(weights("run"), weights(rlzoo.train("resume=on_linux", "max_steps=null").dir))
    assert len(list(Path("run/checkpoints").iterdir())) == 1
    assert [path.name for path in Path("试验_1").glob("*play*")] == ["play_1.gif"]
    assert summary("试验_2")["steps"] == 128


@pytest.mark.slow
def test_without_linuxs_own_calls_actor_processes_learn_the_same_weights(monkeypatch, tmp_path):
    Path("site").mkdir()  # so that the actors lack them too
    Path("site/sitecustomize.py").write_text("import other_systems\nother_systems.become_macos()\n")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path / "site"), PYTHONPATH]))
    python("-c", ON_MACOS)
    assert_equal(weights("run"), weights(rlzoo.train(*JOB, "backend=inline").dir))


def test_a_file_that_another_program_holds_is_removed_once_it_lets_go(monkeypatch):
    def unlink(path, **options):
        if not closed.is_set():
            raise PermissionError
        os.unlink(path)  # noqa: PTH108

    closed = threading.Event()
    Path("held").touch()
    monkeypatch.setattr(Path, "unlink", unlink)
    monkeypatch.setattr(system, "CAN_REMOVE_OPEN_FILES", False)
    with monkeypatch.context() as impatient:
        impatient.setattr(system, "READER_SECONDS", 0.1)
        with pytest.raises(PermissionError):
            system.remove_file(Path("held"))
    threading.Timer(0.1, closed.set).start()
    system.remove_file(Path("held"))
    assert not Path("held").exists()


def test_a_junction_in_a_run_is_refused_like_a_link(monkeypatch):
    def lstat(path):
        return SimpleNamespace(st_mode=os.lstat(path).st_mode, st_reparse_tag=0xA0000003)

    Path("run/checkpoints").mkdir(parents=True)
    check_contained(Path("run"), ["checkpoints"])
    monkeypatch.setattr(Path, "lstat", lstat)
    with pytest.raises(rlzoo.ConfigError, match="is a link"):
        check_contained(Path("run"), ["checkpoints"])
