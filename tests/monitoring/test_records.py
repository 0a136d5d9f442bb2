import csv
import json
import zipfile
from itertools import accumulate
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image

import rlzoo
from rlzoo.monitoring.gallery import CAPTION, MARGIN
from rlzoo.monitoring.records.views import SIDE, shown_part

from helpers import assert_equal, episodes, metrics, toy, weights
from toy_envs import Counter, task

pytestmark = pytest.mark.usefixtures("forked_actors")

TABLES = ["log.records.episodes=all", "log.records.gif=false", "log.records.keep=null"]
SMALL = ["algo=a2c", "num_envs=2", "unroll_length=4"]


@task
class Diary(Counter):
    """Each episode has a number, which it tells in its info, and shows its step as a lit pixel and as a bar."""

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(self, render_mode=None, **kwargs):
        super().__init__(**kwargs)
        self.render_mode, self.number, self.info = render_mode, 0, {}
        self.observation_space = spaces.Dict(eye=spaces.Box(0, 255, (2, 10, 10), np.uint8), t=spaces.Box(-9, 9, (1,)))

    def reset(self, **kwargs):
        self.number += 1
        self.info.clear()
        return super().reset(**kwargs)

    def observe(self):
        eye = np.zeros((2, 10, 10), np.uint8)
        eye[1, 0, self.t % 10] = 255
        return {"eye": eye, "t": np.float32([self.t - 2])}

    def step(self, action):
        *step, info = super().step(action)
        self.info.update(info, number=self.number, action=action)
        return *step, self.info

    def render(self):
        if self.render_mode == "ansi":
            return "." * self.t + "\x1b[41mX\x1b[0m."
        return np.full((8, 30, 3), 10 * self.t, np.uint8) if self.render_mode else None


def records(run_dir):
    """Return each record's facts, with its folder and rows, in the order of their steps."""
    found = []
    for folder in Path(run_dir).glob("records/*"):
        with (folder / "steps.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        found.append(json.loads((folder / "episode.json").read_text()) | {"folder": folder, "rows": rows})
    return sorted(found, key=lambda record: record["step"])


def column(record, name):
    return [float(row[name]) for row in record["rows"]]


def assert_all_are_whole(run_dir):
    found = records(run_dir)
    listed = sorted((row["step"], row["length"], row["return"]) for row in episodes(run_dir))
    assert listed
    assert sorted((x["step"], len(x["rows"]), x["return"]) for x in found) == listed
    for record in found:
        assert sum(column(record, "raw_reward")) == pytest.approx(record["return"], abs=1e-5)
        assert column(record, "t") == list(range(record["length"]))


def assert_each_is_the_end_of_one_diary(found):
    for record in found:
        assert len(set(column(record, "info.number"))) == 1
        assert column(record, "info.t") == list(range(record["first_t"] + 1, record["length"] + 1))


@pytest.mark.parametrize("length", [1, 3, 10])
def test_a_record_holds_every_step_of_its_episode_across_unrolls(length):
    run = rlzoo.train(
        *toy("Diary", length=length, reward=3), *SMALL, *TABLES, "preprocess=clip_reward", "total_steps=64"
    )
    assert_all_are_whole(run.dir)
    assert_each_is_the_end_of_one_diary(found := records(run.dir))
    for record in found:
        value = np.mean(column(record, "value/extrinsic"))
        assert (
            record["folder"].name == f"return_{3 * length}_value_{value:.3g}_step_{record['step']}_env_{record['env']}"
        )
        assert column(record, "action") == column(record, "info.action")
        assert (column(record, "reward/extrinsic"), column(record, "truncated")[-1]) == ([1] * length, 1)
        assert np.add(column(record, "probability.0"), np.exp(column(record, "logit.1"))) == pytest.approx(1)
        assert {row["info.word"] for row in record["rows"]} == {"'=1"}


@pytest.mark.parametrize(
    ("action", "present", "absent"),
    [("multi_discrete", "probability.1.3", "probability.0.2"), ("continuous", "std.1", "logit.0")],
)
def test_the_table_has_the_parameters_of_the_distribution(action, present, absent):
    row = records(rlzoo.train(*toy("Cue", action=action), *SMALL, *TABLES, "total_steps=8").dir)[0]["rows"][0]
    assert 0 < float(row[present]) <= 1
    assert absent not in row


def test_the_logged_statistics_are_those_of_the_recorded_steps():
    options = ["intrinsic=rnd", "warmup_steps=0", "total_steps=96", "log.every_seconds=null"]
    run = rlzoo.train(*toy("Counter", length=6, reward=0.5), *SMALL, *TABLES, *options)
    (row,), found = metrics(run.dir), records(run.dir)
    bonus = np.mean([sum(column(record, "bonus")) for record in found])
    assert bonus > 0
    assert (row["intrinsic_return"], row["intrinsic_return_per_step"]) == pytest.approx((bonus, bonus / 6))
    assert row["return_per_step"] == 0.5
    for name in ("value/extrinsic", "value/intrinsic"):
        assert row[name] == pytest.approx(np.mean([column(record, name) for record in found]), abs=1e-6)


def test_best_is_each_new_highest_return_and_resuming_changes_nothing():
    options = ["env=cartpole", *SMALL, *TABLES, "log.records.episodes=best", "total_steps=800"]
    run = rlzoo.train(*options, "checkpoint={every_steps:200,keep:null}")
    returns = [row["return"] for row in episodes(run.dir)]
    before = [(record["step"], record["return"]) for record in records(run.dir)]
    assert [score for _, score in before] == sorted(set(accumulate(returns, max)))
    assert before[0][0] < 200 < before[-1][0]
    for path in sorted((run.dir / "checkpoints").iterdir())[2:]:
        path.unlink()
    rlzoo.train(f"resume={run.dir}")
    assert [(record["step"], record["return"]) for record in records(run.dir)] == before


def test_random_takes_its_share_and_only_the_newest_are_kept():
    options = [*toy("Counter", length=1), "algo=a2c", "num_envs=10", "unroll_length=50", "total_steps=1000", *TABLES]
    options += ["log.records.episodes=random", "log.records.probability=0.1"]
    steps = [record["step"] for record in records(rlzoo.train(*options).dir)]
    assert 70 < len(steps) < 130
    assert [record["step"] for record in records(rlzoo.train(*options, "log.records.keep=3").dir)] == steps[-3:]


@pytest.mark.parametrize(("limit", "first"), [("max_steps=7", 11), ("max_megabytes=1e-9", 16)])
def test_an_episode_beyond_a_limit_keeps_its_end(limit, first):
    run = rlzoo.train(*toy("Diary", length=18), *SMALL, *TABLES, f"log.records.{limit}", "total_steps=40")
    assert [record["first_t"] for record in records(run.dir)] == [first, first]
    assert_each_is_the_end_of_one_diary(records(run.dir))


def test_a_curriculums_restarts_and_other_players_stay_out():
    shape = ["num_envs=4", "unroll_length=7", "algo.epochs=1", "algo.minibatches=1", "total_steps=112"]
    assert_all_are_whole(rlzoo.train("algo=paired", "env=payouts", "backend=inline", *shape, *TABLES).dir)


@pytest.mark.slow
def test_discarded_unrolls_splice_no_episodes_together():
    slow_learner = ["algo=ppo", "algo.epochs=10", "num_envs=2", "unroll_length=4", "backend.overflow=keep_oldest"]
    run = rlzoo.train(*toy("Diary", length=6), *slow_learner, *TABLES, "total_steps=1500")
    assert any(record["first_t"] for record in records(run.dir))
    assert_each_is_the_end_of_one_diary(records(run.dir))


@pytest.mark.parametrize(
    "options",
    [
        ["algo=a3c", "backend=hogwild", "backend.workers=1", "num_envs=1"],
        ["backend=processes", "backend={workers:1,max_lag:1,independent:true}", "env.kwargs={fault:raise,fault_at:15}"],
    ],
    ids=["workers_that_learn", "lost_actor"],
)
@pytest.mark.slow
def test_records_come_whole_from_other_processes(options):
    run = rlzoo.train("env=gym", "env.id=Counter-v0", *SMALL, *TABLES, *options, "total_steps=48")
    assert_all_are_whole(run.dir)
    assert all(column(record, "info.t") == [1, 2, 3, 4, 5] for record in records(run.dir))


def test_pictures_show_each_view_of_each_step_side_by_side():
    options = [
        "log.records={episodes:all,images:true,render:true,zip_gif:true,seconds_per_frame:0.25}",
        "total_steps=16",
    ]
    (record,) = records(rlzoo.train(*toy("Diary", render_mode="rgb_array"), *SMALL, *options).dir)
    eye, heat = 30 + 2 * MARGIN, 30 + SIDE + 3 * MARGIN
    colours = [(0, 0, 255), (128, 128, 255), (255, 255, 255), (255, 128, 128), (255, 0, 0)]
    for t, (path, colour) in enumerate(zip(sorted(record["folder"].glob("images/*")), colours, strict=True)):
        line = np.asarray(Image.open(path))[CAPTION]
        assert (line[MARGIN] == 10 * t).all()
        assert line[eye : eye + SIDE : SIDE // 10, 0].tolist() == [255 * (x == t) for x in range(10)]
        assert tuple(line[heat]) == colour
    assert not (record["folder"] / "episode.gif").exists()
    with zipfile.ZipFile(record["folder"] / "episode.zip") as archive, Image.open(archive.open("episode.gif")) as gif:
        assert (gif.n_frames, gif.info["duration"]) == (5, 250)


def test_an_environments_text_is_drawn_and_the_table_can_be_left_out():
    options = ["log.records={episodes:all,images:true,render:true,table:false,gif:false}", "total_steps=16"]
    (folder,) = rlzoo.train(*toy("Diary", render_mode="ansi"), *SMALL, *options).dir.glob("records/*")
    assert sorted(path.name for path in folder.iterdir()) == ["episode.json", "images"]
    lines = [np.asarray(Image.open(path))[CAPTION] for path in sorted(folder.glob("images/*"))]
    assert [(line == (250, 128, 114)).all(1).argmax() for line in lines] == [MARGIN + 7 * t for t in range(5)]


@pytest.mark.parametrize(
    ("shape", "index"),
    [((6, 8), np.s_[..., None]), ((6, 8, 4), np.s_[..., 3:]), ((2, 6, 8, 3), np.s_[:, 1])],
)
def test_an_image_is_shown_by_its_newest_frame(shape, index):
    rows = np.random.default_rng(0).integers(256, size=(5, *shape), dtype=np.uint8)
    assert np.array_equal(shown_part(rows, gymnasium.spaces.Box(0, 255, shape, np.uint8)), rows[index])


@pytest.mark.parametrize(
    "options",
    [
        ["algo=ppo", "env=maze", "env.max_episode_steps=6", "algo.minibatches=1", "log.records.render=true"],
        ["algo=vtrace", "env=breakout", "env.max_frames=60", "intrinsic=rnd", "warmup_steps=0"],
    ],
    ids=["maze", "atari"],
)
@pytest.mark.slow
def test_recording_changes_nothing_that_is_learnt(options):
    options = [
        *options,
        "backend=inline",
        "network.image_layers=[16]",
        "num_envs=2",
        "unroll_length=8",
        "total_steps=48",
    ]
    plain, recorded = (rlzoo.train(*options, f"log.records.episodes={which}") for which in ("none", "all"))
    assert list(recorded.dir.glob("records/*/episode.gif"))
    assert not (plain.dir / "records").exists()
    assert plain.summary["updates"]
    assert_equal(weights(recorded.dir), weights(plain.dir))


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("render:true", "render_mode"), ("gif:false,zip_gif:true", "needs gif"), ("gif:false,render:true", "needs gif")],
)
def test_records_that_cannot_be_made_are_refused(setting, cause):
    with pytest.raises(rlzoo.ConfigError, match=cause):
        rlzoo.train(*toy("Diary"), f"log.records={{episodes:all,{setting}}}", "run_dir=run")
    assert not Path("run").exists()
