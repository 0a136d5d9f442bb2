import json
import math
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlzoo
from rlzoo.monitoring.config import LogConfig
from rlzoo.monitoring.logger import MetricsLogger
from rlzoo.progress import Progress
from rlzoo.unroll import Episode, UnrollStats

from helpers import episodes, metrics, toy


class Coin(gymnasium.Env):
    """One step, which succeeds if the action is 1."""

    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), 3.0 * action, True, False, {"is_success": action == 1, "cost": 2 - action}


gymnasium.register("InfoCoin-v0", Coin)


def logged(infos, *, folder="run", state=None, start=0, **options):
    """Log an episode of one step and a row for each info, and return the logger."""
    Path(folder).mkdir(exist_ok=True)
    progress = Progress(steps=start)
    with closing(MetricsLogger(Path(folder), LogConfig(**{"window": 3} | options), progress, state=state)) as logger:
        logger.open()
        for info in infos:
            progress.steps += 1
            logger.add_turn("agent", [UnrollStats(1, 1, [Episode(0, 0, 1.0, 1, info)])], {})
            logger.write_row()
    return logger


def curve(key, folder="run"):
    return [row.get(f"info/{key}") for row in metrics(folder)]


def test_success_and_the_chosen_keys_reach_every_log():
    options = ["env.info_keys=[cost]", "num_envs=1", "unroll_length=40", "total_steps=120", "log.window=30"]
    run = rlzoo.train("algo=a2c", *toy("InfoCoin"), *options)
    successes = [row["return"] / 3 for row in episodes(run.dir)]
    assert 0 < np.mean(successes[-30:]) < 1
    assert [row["info.is_success"] for row in episodes(run.dir)] == successes
    last = metrics(run.dir)[-1]
    assert last["info/is_success"] == pytest.approx(np.mean(successes[-30:]))
    assert last["info/cost"] == pytest.approx(2 - np.mean(successes[-30:]))
    assert run.summary["info/is_success"] == pytest.approx(np.mean(successes[-100:]))
    events = EventAccumulator(str(run.dir / "tensorboard")).Reload()
    assert events.Scalars("info/is_success")[-1].value == pytest.approx(last["info/is_success"])


def test_a_run_without_infos_has_no_column_and_no_curve():
    logger = logged([{}, {"level": np.zeros(3), "word": "7", "nothing": None}])
    assert Path("run/episodes.csv").read_text() == "step,return,length\n1,1.0,1\n2,1.0,1\n"
    assert not [name for name in metrics("run")[-1] | logger.summary("finished", "") if "info" in name]


def test_a_mean_is_over_the_recent_episodes_that_gave_a_finite_number():
    logger = logged([{}, {"a": 1}, {"a": math.nan}, {"a": np.float32(4)}, {"a": math.inf}, {}, {}, {"b": np.True_}])
    assert curve("a") == [None, 1, 1, 2.5, 4, 4, None, None]
    summary = json.loads(json.dumps(logger.summary("finished", ""), allow_nan=False))
    assert (summary["info/a"], summary["info/b"]) == (2.5, 1)


def test_a_key_that_comes_late_gets_a_column_that_is_empty_above():
    logged([{}, {"a": 1}, {"b": torch.tensor(2)}])
    lines = Path("run/episodes.csv").read_text().splitlines()
    assert lines == ["step,return,length,info.a,info.b", "1,1.0,1,,", "2,1.0,1,1.0,", "3,1.0,1,,2.0"]


def test_a_resumed_run_logs_the_same_means():
    infos = [{"a": 1}, {"a": 2, "b": 5}, {}, {"a": 8}, {"c": 1}]
    logged(infos, folder="whole")
    torch.save(logged(infos[:3]).state_dict(), "state.pt")
    logged(infos[3:], state=torch.load("state.pt"), start=3)
    assert all(curve(key) == curve(key, "whole") for key in "abc")
    assert Path("run/episodes.csv").read_text() == Path("whole/episodes.csv").read_text()


def test_a_checkpoint_without_infos_starts_their_means_afresh():
    logged([{"a": 4}], state={"returns": [1.0, 1.0], "episodes": 2}, start=2)
    assert curve("a") == [4]


def test_an_omitted_key_keeps_its_column():
    logged([{"a": 1, "b": 2}], omit=["info/a"])
    assert (curve("a"), curve("b"), episodes("run")[0]["info.a"]) == ([None], [2], 1)


def test_the_latest_value_of_each_metric_is_kept_under_its_logged_name():
    logger = logged([])
    logger.add({"loss": 1.0, "entropy": 5.0})
    logger.add({"loss": 3.0})
    logger.add({"loss": 7.0}, "teacher")
    assert logger.latest == {"loss": 3.0, "entropy": 5.0, "teacher/loss": 7.0}
