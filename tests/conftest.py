import gc
import os
import sys

import pytest
import torch
from hypothesis import settings

import rlzoo
from rlzoo.runtime import process, system
from rlzoo.runtime.capturing import libraries

import toy_envs  # noqa: F401 - registers the toy tasks
from fork_server import fork_actor
from helpers import PYTHONPATH

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
# Many tests stop a run of a huge budget early, which would compile. Some do so in a process that outlives one test.
os.environ["CXX"] = "no-compiler"
torch.set_num_threads(1)
process.tune()  # as the command does, which makes full garbage collections rare


def pytest_collection_finish():
    gc.freeze()  # the modules stay to the end, so no collection need look at them


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, from one seed, and its subprocesses can import the toy tasks."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", PYTHONPATH)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    torch.manual_seed(0)


@pytest.fixture
def command(capsys, monkeypatch):
    """Run the command line in this process, and return its exit code, output and errors."""
    from rlzoo.__main__ import main

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["rlzoo", *map(str, words)])
        capsys.readouterr()
        return main(), *capsys.readouterr()

    return run


@pytest.fixture
def forked_actors(monkeypatch):
    """Start actor processes with torch already imported. It is not for tests of how they start, fail or end."""
    monkeypatch.setattr(system, "start_process_group", fork_actor)


@pytest.fixture
def small_run():
    return rlzoo.train("algo=ppo", "env=cartpole", "num_envs=4", "unroll_length=16", "total_steps=256", "run_dir=small")


@pytest.fixture
def compiler(isolated, monkeypatch, tmp_path_factory):
    """Allow compiling, with a cache that starts cold in each run of the tests."""
    monkeypatch.delenv("CXX")
    monkeypatch.setenv("RLZOO_CACHE", str(tmp_path_factory.getbasetemp() / "compiled"))
    if not libraries.compiler():
        pytest.skip("needs a C++ compiler")


@pytest.fixture
def interpreted(monkeypatch):
    """Replay recorded programs in Python, which tests all but Inductor in no time. Return their titles."""
    titles = []

    def load(program, title, threaded):
        titles.append(title)
        return torch.no_grad()(lambda inputs: [output.contiguous() for output in program(*inputs)])

    monkeypatch.setattr(libraries, "load", load)
    monkeypatch.setattr(libraries, "compiler", lambda: "none is needed")
    return titles
