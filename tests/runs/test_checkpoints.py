import os
import resource
from collections import defaultdict, deque
from pathlib import Path

import numpy as np
import pytest
import torch

import rlzoo
from rlzoo.algos.ppo import PPO
from rlzoo.config.composition import typed
from rlzoo.progress import Progress
from rlzoo.runs import checkpoints, interim

from helpers import contents, metrics, saved, summary, toy, weights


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
    for use in (rlzoo.evaluate, rlzoo.play, lambda path: rlzoo.train(f"resume={path}")):
        with pytest.raises(rlzoo.ConfigError, match="trust=true"):
            use(small_run.dir)
    rlzoo.load(small_run.dir)  # which makes no environment
    assert not Path("imported").exists()
    rlzoo.evaluate(small_run.dir, episodes=1, trust=True)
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
    open_it = rlzoo.evaluate if group == "env" else rlzoo.load  # `load` never looks at the environment
    for use in (open_it, lambda path: rlzoo.train(f"resume={path}", "trust=true")):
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


def steps_saved(run_dir):
    return [int(path.stem.removeprefix("step_")) for path in checkpoints.listed(Path(run_dir))]


def test_the_step_that_is_loaded_is_named(small_run, caplog):
    caplog.set_level("INFO", "rlzoo")
    for name, step in ((None, 256), (0, 0), ("newest", 256)):
        caplog.clear()
        rlzoo.load(small_run.dir, checkpoint=name)
        assert f"Loaded step {step} from" in caplog.text
    with pytest.raises(rlzoo.ConfigError, match="is a checkpoint itself"):
        rlzoo.load(checkpoints.find(small_run.dir), checkpoint=0)


def test_untrained_weights_do_not_pass_for_a_runs_result_but_it_can_resume_from_them(small_run, command):
    trained = weights("small")
    checkpoints.find(small_run.dir).unlink()
    for words in (["evaluate", "small"], ["export", "small"], ["env=cartpole", "init_from=small"]):
        code, _, errors = command(*words)
        assert code == 2
        assert "untrained weights, from step 0, though it reached step 256" in errors
    assert command("evaluate", "small", "checkpoint=0", "episodes=1")[0] == 0
    assert "Steps 0 to 256 were never saved" in command("resume=small")[1]
    torch.testing.assert_close(weights("small"), trained, rtol=0, atol=0)


def test_an_archived_checkpoint_can_be_the_newest_and_an_unsaved_end_is_mentioned(small_run, caplog):
    rlzoo.train("resume=small", "total_steps=448", "checkpoint.archive.every_steps=192")
    checkpoints.listed(small_run.dir)[-1].unlink()
    assert saved("small")["progress"]["steps"] == 384
    rlzoo.load("small")
    assert "reached step 448, but was last saved at step 384" in caplog.text


def test_interim_checkpoints_come_early_but_change_nothing_and_do_not_pile_up(monkeypatch):
    options = ["algo=ppo", "env=cartpole", "num_envs=2", "unroll_length=5", "total_steps=60", "log.every_seconds=null"]
    options += ["checkpoint={every_steps:30,keep:null}"]
    plain = rlzoo.train(*options, "checkpoint.every_seconds=null")
    on_disk, save = [], checkpoints.save

    def saving(run_dir, *arguments, **named):
        save(run_dir, *arguments, **named)
        on_disk.append(steps_saved(run_dir))

    monkeypatch.setattr(checkpoints, "save", saving)
    monkeypatch.setattr(interim.InterimSaves, "due", True)
    run = rlzoo.train(*options)
    assert on_disk[:6] == [[0], [0, 10], [0, 20], [0, 30], [0, 30, 40], [0, 30, 50]]
    assert steps_saved(run.dir) == steps_saved(plain.dir) == [0, 30, 60]
    assert [row["step"] for row in metrics(run.dir)] == [30, 60]
    torch.testing.assert_close(weights(run.dir), weights(plain.dir), rtol=0, atol=0)


@pytest.mark.parametrize(("cost", "first"), [(0.01, 5), (0.5, 100)])
def test_interim_saves_risk_a_tenth_of_a_launch_and_take_half_a_percent_of_it(cost, first):
    progress = Progress(seconds=7000)
    saves = interim.InterimSaves(lambda: progress.seconds)
    times = []
    saves.note_save(cost)
    for second in range(1, 3001):
        progress.seconds += 1
        if saves.due:
            saves.note_save(cost)
            times.append(second)
    assert times[0] == first
    assert all(np.diff(times) <= np.maximum(first, np.array(times[1:]) / 10 + 1))
    assert len(times) * cost <= 15
    assert len(times) < 60


@rlzoo.register("algo", "keeping")
class Keeping(PPO):
    kept = restored = None

    def state_dict(self):
        return super().state_dict() | {"kept": Keeping.kept}

    def load_state_dict(self, state):
        Keeping.restored = state.pop("kept")
        super().load_state_dict(state)


KEEPING = ["algo=keeping", "env=cartpole", "num_envs=2", "unroll_length=5", "total_steps=10", "run_dir=run"]


def test_numpy_numbers_in_a_parts_state_come_back_as_they_were(monkeypatch):
    monkeypatch.setattr(Keeping, "kept", [np.float32(0.1), np.float64(0.1), np.int64(-3), np.True_, {np.uint8(7): 1}])
    rlzoo.train(*KEEPING)
    rlzoo.train("resume=run", "total_steps=20")
    assert repr(Keeping.restored) == repr(Keeping.kept)


@pytest.mark.parametrize("value", [np.zeros(2), np.str_("a"), deque(), defaultdict(list), Path(), b"", lambda: 0])
def test_state_that_could_not_be_read_back_is_named_at_the_first_save(value, monkeypatch):
    monkeypatch.setattr(Keeping, "kept", {"inner": [1, value]})
    with pytest.raises(rlzoo.ConfigError, match=rf"{type(value).__name__} at .*'algorithm'..'kept'..'inner'..1"):
        rlzoo.train(*KEEPING)
    assert not Path("run").exists()
