import sys
from pathlib import Path

import pytest

from rlzoo import registry
from rlzoo.errors import ConfigError
from rlzoo.monitoring.trackers.continuing import Continuing, ContinuingConfig
from rlzoo.monitoring.trackers.guarded import Guarded
from rlzoo.monitoring.trackers.tracker import Tracker

RUN = Path("run")


class Listing(Continuing):
    """Keeps each run's points in `runs`, and is out of reach while the newest step is among `outages`."""

    def __init__(self, runs, project="a", outages=()):
        super().__init__(ContinuingConfig())
        self.runs = runs
        self.project = project
        self.outages = outages

    def place(self):
        return self.project

    def start(self, run_id, settings):
        run_id = run_id if run_id in self.runs else f"run{len(self.runs)}"
        self.points = self.runs.setdefault(run_id, [])
        return run_id

    def send_rows(self, rows):
        if rows[-1]["step"] in self.outages:
            raise ConnectionError
        self.points += [tuple(row.values()) for row in rows]

    def send_picture(self, name, picture, step):
        self.points.append((step, name))

    def send_video(self, path, step):
        self.points.append((step, "video"))

    def finish(self, summary):
        pass


def curve(steps):
    return [(step, step) for step in steps]


def test_steps_that_a_resume_repeats_are_sent_once(launch):
    runs = {}
    launch(Listing(runs), RUN, [1, 2, 3])
    launch(Listing(runs), RUN, [2, 3, 4], start=1, value=lambda step: -step)
    assert runs == {"run0": [*curve([1, 2, 3]), (4, -4)]}


def test_a_test_adds_only_its_own_metrics_and_media_are_not_repeated():
    runs = {}
    RUN.mkdir()
    for row in ({"step": 1, "score": 5}, {"step": 1, "score": 5, "test_return": 7}):
        tracker = Listing(runs)
        tracker.open(RUN, {}, 0)
        tracker.add_row(row)
        tracker.add_picture("levels", None, 1)
        tracker.add_video(Path("1.mp4"), 1)
    assert runs == {"run0": [(1, 5), (1, "levels"), (1, "video"), (1, 7)]}


def test_rows_from_an_outage_go_with_the_next_row_or_launch(launch, caplog):
    runs = {}
    launch(Guarded(Listing(runs, outages=[2, 3, 5])), RUN, [1, 2, 3, 4, 5])
    assert runs == {"run0": curve([1, 2, 3, 4])}
    assert len(caplog.messages) == 1
    launch(Listing(runs), RUN, [6], start=5)
    assert runs == {"run0": curve(range(1, 7))}


def test_rows_that_a_kill_kept_from_arriving_are_sent_again(launch):
    runs = {}
    launch(Listing(runs), RUN, [1, 2, 3])
    del runs["run0"][1:]
    tracker = Listing(runs)
    tracker.last_step_received = lambda: 1
    launch(tracker, RUN, [3, 4], start=2)
    assert runs == {"run0": curve([1, 2, 3, 4])}


def test_a_tracker_or_project_that_is_chosen_later_gets_the_whole_curve(launch):
    runs = {}
    launch(Tracker(None), RUN, range(1, 251))
    launch(Listing(runs), RUN, [251], start=250)
    launch(Listing(runs, project="b"), RUN, [252], start=251)
    launch(Listing(runs), RUN, [253], start=252)
    assert runs == {"run0": curve(range(1, 254)), "run1": curve(range(1, 253))}


def test_a_sweeps_job_is_named_with_its_sweep(launch):
    Path("sweep").mkdir()
    tracker = Listing({})
    launch(tracker, Path("sweep/3"), [])
    assert tracker.run_name == "sweep/3"


@pytest.mark.parametrize("text", ["", "[]", '{"run_id": "../run0", "last_steps": {}}'])
def test_a_damaged_receipt_begins_a_new_run(text, launch):
    runs = {"../run0": []}
    launch(Listing(runs), RUN, [1])
    (receipt,) = RUN.glob("tracker/*.json")
    receipt.write_text(text)
    launch(Listing(runs), RUN, [2], start=1)
    assert runs == {"../run0": [], "run1": curve([1]), "run2": curve([1, 2])}


@pytest.mark.parametrize("name", ["wandb", "mlflow"])
def test_a_missing_client_is_refused_with_its_extra(name, monkeypatch):
    monkeypatch.setitem(sys.modules, name, None)
    part = registry.lookup("tracker", name)
    with pytest.raises(ConfigError, match=f"tracker={name} needs the {name} extra"):
        part(part.Config())
