"""Runs whose action is a dictionary of a choice and a number."""

import csv

import numpy as np
import pytest
from gymnasium import spaces

import rlzoo

from helpers import assert_equal, toy, weights
from learning import score_on_reaching
from toy_envs import Workshop

pytestmark = pytest.mark.usefixtures("forked_actors")

BRIEF = ["num_envs=4", "unroll_length=8", "total_steps=96"]


@pytest.mark.learning
@pytest.mark.parametrize("algo", ["ppo", "vtrace"])
def test_a_task_that_needs_both_parts_is_learnt(algo):
    """Without the right tool the best return is a third, and with one force for every job it is about a half."""
    assert score_on_reaching(0.8, f"algo={algo}", *toy("Workshop"), "total_steps=100_000") >= 0.8


@pytest.mark.parametrize(
    "more",
    [
        "algo=ppo network.continuous=beta network.core=gru",
        "algo=ppo replay=poer",
        "algo=a2c intrinsic=rnd network.predict_std=true",
        "algo=acktr",
        "algo=acer",
        "algo=vtrace replay=uniform algo.mask=behaviour",
        "algo=mixreg",
    ],
)
def test_every_learner_takes_legal_actions_and_moves_both_parts(more):
    command = [*more.split(), *toy("Workshop", mask="info"), *BRIEF, "warmup_steps=32"]
    before = weights(rlzoo.train(*command, "total_steps=32").dir)["policy_head.weight"]
    after = weights(rlzoo.train(*command).dir)["policy_head.weight"]
    assert after.isfinite().all()
    assert (after != before).any(1).all()


def test_a_sum_over_every_action_is_refused():
    with pytest.raises(rlzoo.ConfigError, match="needs a Discrete action space"):
        rlzoo.train("algo=vtrace", "algo.mask=implied", "replay=uniform", *toy("Workshop"))


@pytest.mark.slow
def test_process_actors_learn_the_same_weights_as_inline_ones():
    command = ["algo=ppo", *toy("Workshop", mask="obs"), *BRIEF, "threads=1", "precision=fp32"]
    in_processes = rlzoo.train(*command, "backend=processes", "backend.workers=1", "backend.max_lag=0")
    assert_equal(weights(in_processes.dir), weights(rlzoo.train(*command).dir))


def test_a_record_names_its_columns_by_part():
    records = ["log.records.episodes=all", "log.records.gif=false", "network.log_std=-2"]
    run = rlzoo.train("algo=ppo", *toy("Workshop"), "num_envs=4", "unroll_length=1", "total_steps=4", *records)
    with next(run.dir.glob("records/*/steps.csv")).open() as file:
        (row,) = csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert row["action/tool"] == row["info.tool"]
    assert row["action/force"] == pytest.approx(5 + 5 * np.clip(row["sample/force"], -1, 1), abs=1e-5)
    assert row["std/force"] == pytest.approx(np.exp(-2))
    assert sum(row[f"probability/tool.{choice}"] for choice in range(3)) == pytest.approx(1)


def test_a_mask_of_a_part_that_the_action_lacks_is_refused():
    @rlzoo.register("env", "misnamed_mask")
    class Misnamed(Workshop):
        def __init__(self):
            super().__init__(mask="obs")
            self.action_space = spaces.Dict(force=self.action_space["force"], hammer=spaces.Discrete(3))

    with pytest.raises(rlzoo.ConfigError, match="'action_mask/tool' belongs to no discrete part"):
        rlzoo.train("algo=ppo", "env=misnamed_mask", "backend=inline")
