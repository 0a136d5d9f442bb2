import os
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import rlzoo

import toy_envs  # noqa: F401 - registers the toy tasks

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, from one seed, and its subprocesses can import the toy tasks."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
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
def small_run():
    return rlzoo.train("algo=ppo", "env=cartpole", "num_envs=4", "unroll_length=16", "total_steps=256", "run_dir=small")
