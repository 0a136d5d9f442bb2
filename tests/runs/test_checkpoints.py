import os
import resource
from pathlib import Path

import pytest
import torch

import rlzoo
from rlzoo.composition import typed
from rlzoo.runs import checkpoints

from helpers import contents, saved, summary, toy, weights


class Payload:
    def __reduce__(self):
        return os.mkdir, ("payload_ran",)


def damage(path, how):
    if how in ("truncated", "empty"):
        path.write_bytes(path.read_bytes()[: 5000 * (how == "truncated")])
    else:
        torch.save(checkpoints.read(path) | ({"format": 99} if how == "newer" else {"extra": Payload()}), path)


@pytest.mark.parametrize(
    ("how", "cause"), [("truncated", "truncated"), ("empty", "truncated"), ("newer", "newer"), ("payload", "more than")]
)
def test_an_unreadable_checkpoint_is_named_and_nothing_is_touched(small_run, command, how, cause):
    damage(path := checkpoints.find(small_run.dir), how)
    before = contents(small_run.dir)
    for words in (["resume=small"], ["evaluate", "small"], ["env=cartpole", "init_from=small"]):
        code, _, errors = command(*words)
        assert code == 2
        assert path.name in errors
        assert cause in errors
    assert contents(small_run.dir) == before
    assert not Path("payload_ran").exists()


def test_only_the_newest_are_kept():
    options = ["num_envs=2", "unroll_length=5", "total_steps=100", "checkpoint={every_steps:30,keep:2}"]
    names = [path.name for path in checkpoints.listed(rlzoo.train("env=cartpole", *options).dir)]
    assert names == ["step_000000000090.pt", "step_000000000100.pt"]


def test_a_save_that_runs_out_of_room_keeps_the_last_checkpoint(small_run):
    before, limits = contents(small_run.dir / "checkpoints"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(rlzoo.RunError, match="File too large"):
            checkpoints.save(small_run.dir, 999, {"large": torch.zeros(1_000_000)}, keep=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(small_run.dir / "checkpoints") == before


@pytest.mark.parametrize(("fault", "preprocess"), [("not_a_number", "clip_reward"), ("huge", "none")])
def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(command, fault, preprocess):
    options = ["num_envs=2", "unroll_length=10", "checkpoint={every_steps:1,keep:1}", "run_dir=run"]
    code, _, errors = command(*toy("Counter", fault=fault, fault_at=35), f"preprocess={preprocess}", *options)
    assert (code, summary("run")["status"]) == (1, "failed")
    assert "Non-finite loss" in errors
    assert saved("run")["progress"]["steps"] == 60
    assert all(tensor.isfinite().all() for tensor in weights("run").values())


def edit_config(run_dir, group, **values):
    state = saved(run_dir)
    state["config"][group] = values
    state["config"]["trust"] = True
    torch.save(state, checkpoints.find(run_dir))


def test_a_saved_config_imports_nothing_without_trust(small_run, monkeypatch, tmp_path):
    Path("strangers_module.py").write_text("import os; os.mkdir('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    edit_config(small_run.dir, "env", name="gym", id="strangers_module:CartPole-v1")
    for use in (rlzoo.load, rlzoo.evaluate, rlzoo.play, lambda path: rlzoo.train(f"resume={path}")):
        with pytest.raises(rlzoo.ConfigError, match="trust=true"):
            use(small_run.dir)
    assert not Path("imported").exists()
    rlzoo.load(small_run.dir, trust=True)
    assert Path("imported").exists()


def test_interpolations_in_a_saved_config_stay_text(small_run, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    texts = {"a": "${oc.env:SECRET}", "b": r"\${oc.env:SECRET}"}
    edit_config(small_run.dir, "test", env={"kwargs": texts})
    assert typed(rlzoo.compose("resume=small")).test.env["kwargs"] == texts


@pytest.mark.parametrize("changes", [{"name": "os.mkdir"}, {"_target_": "os.mkdir", "path": "called"}])
@pytest.mark.parametrize("group", ["env", "network", "algo"])
def test_a_saved_config_cannot_name_a_callable(small_run, group, changes):
    edit_config(small_run.dir, group, **changes)
    for use in (rlzoo.load, lambda path: rlzoo.train(f"resume={path}", "trust=true")):
        with pytest.raises(rlzoo.ConfigError, match="Unknown"):
            use(small_run.dir)
    assert not Path("called").exists()


def test_a_saved_config_joins_no_cluster_without_trust(small_run):
    edit_config(small_run.dir, "backend", name="ray", address="127.0.0.1:1")
    with pytest.raises(rlzoo.ConfigError, match="would join the cluster"):
        rlzoo.compose("resume=small")
    assert rlzoo.compose("resume=small", "backend.address=127.0.0.1:2").backend.address == "127.0.0.1:2"


def test_keeping_none_writes_none_but_still_logs():
    run = rlzoo.train("algo=ppo", "env=cartpole", "total_steps=1024", "checkpoint.keep=0")
    assert not list(run.dir.rglob("*.pt"))
    assert '"step": 1024' in (run.dir / "metrics.jsonl").read_text()
