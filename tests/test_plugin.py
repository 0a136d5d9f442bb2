"""The example package, really installed, used through the command line."""

import os
import subprocess
import sys

import pytest

from helpers import ROOT, assert_equal, metrics, python, saved, summary, weights

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--target", target, ROOT / "examples/plugin"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return target


@pytest.fixture(autouse=True)
def installed(site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)


def test_its_parts_are_listed():
    listed = python("-m", "rlzoo", "list")
    assert all(name in listed for name in ("algo=awr", "replay=recent", "preprocess=coarse", "backend=threads"))


def test_its_algorithm_learns():
    python("-m", "rlzoo", "algo=awr", "env=cartpole", "total_steps=60_000", "algo.temperature=0.5", "run_dir=run")
    assert saved("run")["config"]["algo"]["epochs"] == 4  # from its YAML file
    assert summary("run")["mean_return"] > 100  # random play scores 22


def test_its_q_learner_balances_the_pole_with_process_actors_resumes_and_exports():
    script = """
import numpy as np, rlzoo, torch

run = rlzoo.train("algo=q_learning", "env=cartpole", "backend=processes", "backend.workers=1", "max_steps=20_000")
while (score := rlzoo.evaluate(run, greedy=True, num_envs=100).mean) < 475 and run.summary["steps"] < 100_000:
    run = rlzoo.train(f"resume={run.dir}", "max_steps=5000", "backend=inline")
run = rlzoo.train(f"resume={run.dir}", "max_steps=1", "backend=inline")
obs = torch.randn(64, 4)
action, _ = torch.export.load(rlzoo.export(run)).module()({"obs": obs}, torch.zeros(64, 0), torch.zeros(64, 2).double())
assert action.tolist() == rlzoo.load(run).act(obs.numpy(), greedy=True).tolist() and 0 < action.sum() < 64
assert score >= 475, score
"""
    python("-c", script)


def test_its_replay_and_preprocessor_train_in_actor_processes():
    words = ["replay=recent", "preprocess=[coarse,normalize]", "preprocess.coarse.step=0.125", "backend=processes"]
    python("-m", "rlzoo", "env=cartpole", *words, "total_steps=5000", "run_dir=run")
    obs = saved("run")["collector"]["envs"]["obs/obs"]
    assert obs.any()
    assert_equal(obs * 8, (obs * 8).round())
    assert metrics("run")[-1]["value_cloning"] > 0


def test_its_backend_learns_what_the_inline_one_does():
    words = ["env=cartpole", "backend=inline,threads", "backend.workers=2", "backend.max_lag=1", "total_steps=3000"]
    python("-m", "rlzoo", "-m", *words, "run_dir=sweep")
    assert_equal(weights("sweep/1"), weights("sweep/0"))
