"""Wrappers and factories that a config names, and the trust that they need in someone else's run."""

from pathlib import Path

import gymnasium
import pytest
import torch

import rlzoo
from rlzoo.runs import checkpoints

from helpers import episodes, python

SMALL = ["algo=ppo", "backend=inline", "num_envs=2", "unroll_length=8", "total_steps=32"]
WRAPPERS = (
    "env.wrappers=[{_target_:TimeLimit,max_episode_steps:3},{_target_:gymnasium.wrappers:ClipReward,max_reward:0.5}]"
)


def test_wrappers_apply_in_training_and_in_evaluation():
    run = rlzoo.train(*SMALL, "env=CartPole-v1", WRAPPERS)
    assert {row["return"] for row in episodes(run.dir)} == {1.5}
    assert rlzoo.evaluate(run, episodes=2).returns == [1.5, 1.5]


@pytest.mark.parametrize(
    ("wrappers", "message"),
    [("[Nothing]", "Cannot import"), ("[TimeLimit]", "Cannot apply TimeLimit"), ("[{TimeLimit:3}]", "_target_")],
)
def test_a_bad_wrapper_is_named(wrappers, message):
    with pytest.raises(rlzoo.ConfigError, match=message):
        rlzoo.compose("env=CartPole-v1", f"env.wrappers={wrappers}")


@pytest.mark.slow
def test_a_factory_is_named_by_id_and_loading_needs_neither_it_nor_trust(monkeypatch):
    source = Path("my_tasks.py")
    source.write_text(
        "import gymnasium\ndef make(limit): return gymnasium.make('CartPole-v1', max_episode_steps=limit)"
    )
    monkeypatch.syspath_prepend(".")
    run = rlzoo.train(*SMALL, "env=my_tasks:make", "env.kwargs.limit=2", "run_dir=run")
    assert rlzoo.evaluate(run, episodes=1, trust=True).lengths == [2]
    source.unlink()
    assert python("-c", "import rlzoo; print(rlzoo.load('run').act([0, 0, 0, 0]))").strip() in "01"


@pytest.mark.parametrize(
    "changes",
    [
        {"env": {"id": "os:makedirs", "kwargs": {"name": "written"}}},
        {"env": {"wrappers": ["os:makedirs"]}},
        {"env": {"wrappers": ["not_imported:Wrapper"]}},
        {"env": {"wrappers": [{"_target_": "RecordVideo", "video_folder": "written"}]}},
        {"encoder": "os:makedirs"},
    ],
    ids=str,
)
def test_someone_elses_run_calls_nothing_without_trust(changes):
    assert gymnasium.wrappers.RecordVideo
    run = rlzoo.train(*SMALL, "env=CartPole-v1")
    file = checkpoints.find(run.dir)
    state = torch.load(file)
    state["config"] |= changes | {"env": state["config"]["env"] | changes.get("env", {}), "trust": True}
    torch.save(state, file)
    uses = [lambda: rlzoo.evaluate(run), lambda: rlzoo.evaluate(rlzoo.load(run)), lambda: rlzoo.train(resume=run.dir)]
    for use in uses:
        with pytest.raises(rlzoo.ConfigError, match="trust=true"):
            use()
    assert not Path("written").exists()
