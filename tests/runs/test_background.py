import threading
from contextlib import closing

import pytest
import torch

import rlzoo
from rlzoo.runs import checkpoints
from rlzoo.runs.background import WriteQueue

from helpers import assert_equal, summary


def test_a_background_write_gets_the_state_as_it_was():
    state, changed, written = {"weights": torch.zeros(2)}, threading.Event(), []
    with closing(WriteQueue(background=True)) as writes:
        writes.submit(lambda state: written.append((changed.wait(30), state["weights"].tolist())), state)
        state["weights"] += 1
        changed.set()
        writes.wait()
    assert written == [(True, [0, 0])]


def test_background_checkpoints_equal_the_others():
    options = ["algo=acer", "env=cartpole", "intrinsic=rnd", "warmup_steps=0", "num_envs=2", "unroll_length=5"]
    options += ["total_steps=40", "checkpoint={every_cycles:1,keep:3,archive:{every_cycles:2}}"]
    runs = [rlzoo.train(*options, f"checkpoint.background={background}") for background in (False, True)]
    plain, background = (sorted(run.dir.glob("checkpoints/**/*.pt")) for run in runs)
    assert len(plain) == 5
    for pair in zip(plain, background, strict=True):
        first, second = (checkpoints.read(path) for path in pair)
        for part in ("policy", "transforms", "optimizer"):
            assert_equal(first["players"]["agent"][part], second["players"]["agent"][part])


def test_a_background_write_that_fails_fails_the_run(small_run):
    (small_run.dir / "checkpoints/archive").write_text("in the way")
    with pytest.raises(rlzoo.RunError, match="Could not write"):
        rlzoo.train("resume=small", "total_steps=320", "checkpoint={background:true,archive:{every_cycles:1}}")
    assert summary(small_run.dir)["status"] == "failed"
