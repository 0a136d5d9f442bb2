"""The real client, on local stores."""

import math
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

import rlzoo
from rlzoo import schema
from rlzoo.errors import ConfigError, RunError
from rlzoo.monitoring.trackers.mlflow import Mlflow, MlflowConfig

RUN = Path("run")
FINISHED = {"status": "finished", "steps": 40}


@pytest.fixture(scope="module")
def shared_store(tmp_path_factory):
    """Making a database takes seconds, so tests share one, each with an experiment of its own."""
    return f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db"


@pytest.fixture
def config(shared_store, tmp_path):
    return MlflowConfig(uri=shared_store, experiment=tmp_path.name, tags={"team": "a"})


def runs_in(uri, experiment):
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    return client, client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def curve(client, run, name="score"):
    return [(point.step, point.value) for point in client.get_metric_history(run.info.run_id, name)]


@pytest.mark.slow
def test_a_resume_with_changed_settings_is_the_same_run(config, launch):
    def only_run():
        client, (run,) = runs_in(config.uri, config.experiment)
        return client, run

    launch(Mlflow(config), RUN, [10, 20, 30], settings={"optimizer": {"lr": 1}, "seed": 0})
    assert only_run()[1].info.status == "FAILED"

    changed = {"optimizer": {"lr": 2}, "seed": 0, "new": None}
    launch(Mlflow(config), RUN, [20, 30, 40], start=10, settings=changed, summary=FINISHED)
    client, run = only_run()
    assert curve(client, run) == [(step, step) for step in (10, 20, 30, 40)]
    assert run.data.params == {"optimizer.lr": "1", "seed": "0", "new": "None"}
    tags = {"changed.optimizer.lr": "2", "summary.status": "finished", "summary.steps": "40", "team": "a"}
    assert run.data.tags == tags | {"mlflow.runName": "run"}
    assert run.info.status == "FINISHED"

    launch(Mlflow(config), RUN, [], start=40, settings={"optimizer": {"lr": 1}}, summary={"status": "stopped"})
    _, run = only_run()
    assert (run.data.tags["changed.optimizer.lr"], run.info.status) == ("1", "KILLED")


@pytest.mark.slow
def test_a_run_that_was_deleted_is_begun_again_with_its_whole_curve(config, launch):
    launch(Mlflow(config), RUN, [1])
    client, (run,) = runs_in(config.uri, config.experiment)
    client.delete_run(run.info.run_id)
    launch(Mlflow(config), RUN, [2], start=1)
    client, (run,) = runs_in(config.uri, config.experiment)
    assert curve(client, run) == [(1, 1), (2, 2)]


@pytest.mark.slow
def test_any_name_and_number_can_be_sent_to_the_store_that_the_environment_names(shared_store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", shared_store)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "odd")
    RUN.mkdir()
    tracker = Mlflow(MlflowConfig(run_name="named"))
    tracker.open(RUN, {"a[0]": "x" * 7000} | {f"p{index}": index for index in range(300)}, 0)
    tracker.add_row({"step": 1, "speed (m/s)": 1, "../up//": 2, "x" * 300: 3, "loss": math.nan, "norm": math.inf})
    tracker.close(FINISHED)
    _, (run,) = runs_in(shared_store, "odd")
    assert run.data.metrics.keys() == {"speed _m/s_", "_/up/_/_", "x" * 240, "loss", "norm"}
    assert (len(run.data.params), run.info.run_name) == (301, "named")


@pytest.mark.slow
def test_by_default_all_is_kept_in_the_runs_folder_wherever_that_goes(launch, home):
    import mlflow

    folder = Path("a run, 100%25 é?#")
    folder.mkdir()
    (folder / "5.mp4").write_bytes(b"a video")
    tracker = Mlflow(MlflowConfig())
    tracker.open(folder, {}, 0)
    tracker.add_picture("levels", np.zeros((4, 6, 3), np.uint8), 5)
    tracker.add_video(folder / "5.mp4", 5)
    tracker.close(FINISHED)
    launch(Mlflow(MlflowConfig()), folder, [10])

    assert not [file for file in psutil.Process().open_files() if folder.name in file.path]
    assert (mlflow.active_run(), mlflow.is_tracking_uri_set()) == (None, False)
    assert [*home.iterdir(), *Path().iterdir()] == [folder]
    (files,) = folder.glob("tracker/artifacts/*/artifacts")
    assert (files / "videos/5.mp4").read_bytes() == b"a video"
    assert len(list(files.glob("images/levels*step*5*.png"))) == 1

    shutil.move(folder, RUN)
    tracker = Mlflow(MlflowConfig())
    launch(tracker, RUN, [20], start=10)
    client, (run,) = runs_in(tracker.uri, "rlzoo")
    assert curve(client, run) == [(10, 10), (20, 20)]

    # Someone else's folder may hold any store.
    with closing(sqlite3.connect(tracker.uri.removeprefix("sqlite:///"))) as database, database:
        database.execute("UPDATE runs SET artifact_uri = ?", [f"{RUN.absolute().as_uri()}/tracker/../../elsewhere"])
    with pytest.raises(RunError, match="outside the run's folder"):
        launch(Mlflow(MlflowConfig()), RUN, [30], start=20)


@pytest.mark.slow
@pytest.mark.parametrize(("uri", "cause"), [("htp://server", "cannot use the address"), ("mlruns", "for a folder")])
def test_an_address_without_a_store_is_refused(uri, cause):
    with pytest.raises(ConfigError, match=cause):
        Mlflow(MlflowConfig(uri=uri))


@pytest.mark.parametrize(
    ("values", "cause"), [({"uri": "https://me:hunter2@server"}, "holds a password"), ({"tags": {"a=": "b"}}, "'a_'")]
)
def test_a_bad_setting_is_refused(values, cause):
    with pytest.raises(ConfigError, match=cause) as refusal:
        schema.parse(MlflowConfig, values, "tracker.")
    assert "hunter2" not in str(refusal.value)


def test_any_named_store_needs_trust():
    assert Mlflow.destination(MlflowConfig(experiment="mine")) is None
    assert Mlflow.destination(MlflowConfig(uri="sqlite:///theirs.db")) == "sqlite:///theirs.db"


@pytest.mark.slow
def test_only_the_hint_for_resuming_asks_to_trust_the_store(shared_store, caplog):
    tracker = ["tracker=mlflow", f"tracker.uri='{shared_store}'", "tracker.experiment=stopped"]
    run = rlzoo.train("algo=a2c", "env=cartpole", "backend=inline", "max_steps=1", *tracker)
    assert f"Score it with: python -m rlzoo evaluate {run.dir}" in caplog.messages
    assert f"Continue with: python -m rlzoo resume={run.dir} trust=true" in caplog.messages
    assert len(rlzoo.evaluate(run.dir, episodes=1).returns) == 1


@pytest.mark.slow
def test_training_that_rewinds_is_one_run_and_one_curve(shared_store, train_and_rewind, caplog):
    rows = train_and_rewind("tracker=mlflow", f"tracker.uri='{shared_store}'", "tracker.experiment=trained")
    assert "Resuming at step 128" in caplog.text
    assert "The tracker" not in caplog.text

    client, (run,) = runs_in(shared_store, "trained")
    assert curve(client, run, "updates") == [(row["step"], row["updates"]) for row in rows]
    assert curve(client, run, "test_return")[-1] == (320, rows[-1]["test_return"])
    assert len(client.list_artifacts(run.info.run_id, "videos")) == 2
    assert (run.data.params["total_steps"], run.data.tags["changed.total_steps"]) == ("192", "320")
    assert run.info.status == "FINISHED"
