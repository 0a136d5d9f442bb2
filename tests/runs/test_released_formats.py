"""Runs written by each released checkpoint format still open, whole. The stored runs must never be regenerated."""

import json
import shutil

import numpy as np
import pytest

import rlzoo

import own_parts  # noqa: F401 - registers the network of one of them
from helpers import ROOT, episodes, metrics

pytestmark = pytest.mark.usefixtures("forked_actors")

STORED = sorted((ROOT / "tests/data").glob("format_*/*"))
WITH_COMMANDS = [path for path in STORED if (path / "launches.jsonl").exists()]


def name_of(path):
    return f"{path.parent.name}-{path.name}"


@pytest.mark.parametrize("stored", STORED, ids=name_of)
@pytest.mark.slow
def test_a_stored_run_gives_its_values_and_resumes(stored):
    shutil.copytree(stored, "run")
    expected, agent = json.loads((stored / "expected.json").read_text()), rlzoo.load("run")
    np.testing.assert_allclose(agent.value(expected["obs"]), expected["value"], rtol=1e-4, atol=1e-5)
    if "action" in expected:
        np.testing.assert_allclose(agent.act(expected["obs"], greedy=True), expected["action"], rtol=1e-4, atol=1e-5)
    before, logged = episodes("run"), metrics("run")
    assert rlzoo.train("resume=run", "total_steps=480").summary["steps"] in range(480, 490)
    assert (episodes("run")[: len(before)], metrics("run")[: len(logged)]) == (before, logged)


@pytest.mark.parametrize("stored", WITH_COMMANDS, ids=name_of)
@pytest.mark.slow
def test_the_command_that_started_a_stored_run_continues_it(stored):
    shutil.copytree(stored, "run")
    _, _, _, *overrides = json.loads((stored / "launches.jsonl").read_text())["command"]
    rlzoo.train(*overrides, "run_dir=run", "resume=auto", "total_steps=280", "backend.workers=1")
    assert episodes("run")[: len(episodes(stored))] == episodes(stored)
    assert metrics("run")[-1]["step"] >= 280 > metrics(stored)[-1]["step"] == metrics("run")[0]["step"]


def test_a_stored_runs_tuned_schedule_stretches_over_a_longer_budget():
    shutil.copytree(ROOT / "tests/data/format_2/vtrace_elite", "run")
    schedule = rlzoo.compose("resume=run", "total_steps=3e6").optimizer.schedule
    assert (schedule.span, schedule.min_span) == ("auto", 1_000_000)
