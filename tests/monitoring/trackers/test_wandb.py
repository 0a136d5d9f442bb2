"""The real client, offline."""

import json
import os
import struct
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from rlzoo import schema
from rlzoo.errors import ConfigError
from rlzoo.monitoring.trackers.wandb import Wandb, WandbConfig

RUN = Path("run")
BLOCK = 32_768


def records(run_dir, kind):
    """Return the records of a kind that `wandb sync` would upload. They are in LevelDB's log format."""
    from wandb.proto.wandb_internal_pb2 import Record

    found = []
    for file in sorted(Path(run_dir).rglob("*.wandb"), key=os.path.getmtime):
        data, at, pieces = file.read_bytes(), 7, b""
        while at + 7 <= len(data):
            _, length, position = struct.unpack_from("<IHB", data, at)
            pieces += data[at + 7 : at + 7 + length]
            at += 7 + length
            if -at % BLOCK < 7:
                at += -at % BLOCK
            if position in (1, 4):  # a whole record, or its last piece
                found.append(Record.FromString(pieces))
                pieces = b""
    return [getattr(record, kind) for record in found if record.HasField(kind)]


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def history(run_dir):
    return [values(record.item) for record in records(run_dir, "history")]


@pytest.mark.slow
def test_a_resume_goes_on_with_the_same_run_and_leaves_nothing_behind(launch, home):
    import wandb

    environment, children = dict(os.environ), psutil.Process().children()
    config = WandbConfig(project="mine", entity="team", group="g", tags=["t"], run_name="first")
    launch(Wandb(config), RUN, [10, 20, 30], settings={"optimizer": {"lr": 1}})
    launch(Wandb(config), RUN, [20, 30, 40], start=10, settings={"optimizer": {"lr": 2}}, summary={"steps": 40})

    first, second = records(RUN, "run")
    assert first.run_id == second.run_id
    assert (second.project, second.entity, second.run_group) == ("mine", "team", "g")
    assert (second.tags, second.display_name) == (["t"], "first")
    assert [values(run.config.update)["optimizer"] for run in (first, second)] == [{"lr": 1}, {"lr": 2}]
    assert [(row["step"], row["score"]) for row in history(RUN)] == [(step, step) for step in (10, 20, 30, 40)]
    assert {(metric.glob_name, metric.step_metric) for metric in records(RUN, "metric")} >= {("*", "step")}
    assert [ending.exit_code for ending in records(RUN, "exit")] == [1, 0]
    assert {"summary/steps": 40} in [values(summary.update) for summary in records(RUN, "summary")]

    assert wandb.run is None
    assert dict(os.environ) == environment
    assert set(psutil.Process().children()) <= set(children)
    assert [*home.iterdir(), *Path().iterdir()] == [RUN]
    assert not any(path.is_symlink() for path in RUN.rglob("*"))


@pytest.mark.slow
def test_media_are_sent_and_nothing_about_the_machine_or_the_code(monkeypatch):
    monkeypatch.setenv("WANDB_SAVE_CODE", "true")
    monkeypatch.setenv("WANDB_PROJECT", "from-the-environment")
    RUN.mkdir()
    Path("5.mp4").write_bytes(b"a video")
    tracker = Wandb(WandbConfig())
    tracker.open(RUN, {}, 0)
    print("on the console")
    tracker.add_picture("levels", np.zeros((4, 6, 3), np.uint8), 5)
    tracker.add_video(Path("5.mp4"), 5)
    tracker.close({})

    picture, video = history(RUN)
    assert (picture["step"], picture["levels.width"], video["step"]) == (5, 6, 5)
    (files,) = RUN.glob("tracker/wandb/*/files")
    assert (files / video["video.path"]).read_bytes() == b"a video"
    assert [path.name for path in files.iterdir()] == ["media"]
    (run,) = records(RUN, "run")
    assert (run.project, run.display_name, run.host, run.git.commit) == ("from-the-environment", "run", "", "")
    assert not [record for kind in ("output", "output_raw", "stats", "environment") for record in records(RUN, kind)]


@pytest.mark.slow
def test_an_offline_row_is_soon_safe_from_a_kill():
    RUN.mkdir()
    tracker = Wandb(WandbConfig())
    tracker.open(RUN, {}, 0)
    tracker.add_row({"step": 1, "score": 2})
    deadline = time.monotonic() + 10  # the client's own interval is 15 seconds
    while not (written := history(RUN)) and time.monotonic() < deadline:
        time.sleep(0.05)
    tracker.close({})
    assert written


@pytest.mark.slow
def test_a_run_of_the_users_own_goes_on_beside_it(launch):
    import wandb

    try:
        with wandb.init(dir="own", settings={"x_disable_stats": True, "x_disable_machine_info": True}) as own:
            launch(Wandb(WandbConfig()), RUN, [1])
            assert wandb.run is own
            wandb.log({"mine": 1})
    finally:
        wandb.teardown()
    assert [row["mine"] for row in history("own")] == [1]
    assert [row["score"] for row in history(RUN)] == [1]


@pytest.mark.slow
def test_a_tracker_that_closes_late_does_not_end_the_next_jobs():
    late, following = Wandb(WandbConfig()), Wandb(WandbConfig())
    for tracker, folder in ((late, Path("earlier")), (following, RUN)):
        folder.mkdir()
        tracker.open(folder, {}, 0)
    late.close({})
    following.add_row({"step": 1, "score": 2})
    following.close({})
    assert [row["score"] for row in history(RUN)] == [2]
    assert "WANDB_SERVICE" not in os.environ


@pytest.mark.slow
@pytest.mark.parametrize("offline", [True, False])
def test_without_a_key_the_run_is_kept_offline(offline, launch, monkeypatch, caplog):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:1")
    launch(Wandb(WandbConfig(offline=offline)), RUN, [1])
    assert len(list(RUN.glob("tracker/wandb/offline-run-*"))) == 1
    assert ("no API key" in caplog.text) is not offline


@pytest.mark.parametrize("values", [{"project": "a/b"}, {"tags": [""]}, {"run_name": ""}, {"timeout_seconds": 0}])
def test_a_bad_setting_is_refused(values):
    with pytest.raises(ConfigError, match=f"tracker.{next(iter(values))}"):
        schema.parse(WandbConfig, values, "tracker.")


def test_a_named_team_needs_trust():
    assert Wandb.destination(WandbConfig(project="mine")) is None
    assert Wandb.destination(WandbConfig(entity="theirs", offline=True)) == "theirs"


@pytest.mark.slow
def test_training_that_rewinds_is_one_run_and_one_curve(train_and_rewind, caplog):
    rows = train_and_rewind("tracker=wandb")
    assert "Resuming at step 128" in caplog.text
    assert "The tracker" not in caplog.text

    def curve(name):
        return [(row["step"], row[name]) for row in history(RUN) if name in row]

    assert curve("updates") == [(row["step"], row["updates"]) for row in rows]
    assert curve("test_return")[-1] == (320, rows[-1]["test_return"])
    assert [step for step, _ in curve("video.path")] == [192, 320]
    first, second = records(RUN, "run")
    assert first.run_id == second.run_id
    assert values(second.config.update)["optimizer"]["lr"] == 0.5
    assert [ending.exit_code for ending in records(RUN, "exit")] == [0, 0]
