"""Runs written by each released checkpoint format still open, whole. The stored runs must never be regenerated."""

import json
import shutil

import numpy as np
import pytest

import rlzoo

from helpers import ROOT, episodes, metrics

STORED = sorted((ROOT / "tests/data").glob("format_*/*"))


@pytest.mark.parametrize("stored", STORED, ids=[f"{path.parent.name}-{path.name}" for path in STORED])
def test_a_stored_run_gives_its_values_and_resumes(stored):
    shutil.copytree(stored, "run")
    expected = json.loads((stored / "expected.json").read_text())
    np.testing.assert_allclose(rlzoo.load("run").value(expected["obs"]), expected["value"], rtol=1e-4, atol=1e-5)
    before, logged = episodes("run"), metrics("run")
    assert rlzoo.train("resume=run", "total_steps=480").summary["steps"] == 480
    assert (episodes("run")[: len(before)], metrics("run")[: len(logged)]) == (before, logged)
