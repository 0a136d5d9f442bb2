import csv
from importlib import import_module

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlzoo

from helpers import ROOT, assert_equal, episodes, metrics, record_names, toy, weights

SMALL = ["num_envs=2", "unroll_length=4", "warmup_steps=0", "total_steps=32"]
INSPECTED = ["log.histograms.every_steps=16", "log.dumps.every_steps=16"]


def histogram_names(run_dir):
    return EventAccumulator(str(run_dir / "tensorboard")).Reload().Tags()["histograms"]


def test_histograms_dumps_and_each_terms_gradient_are_recorded_and_change_nothing():
    settings = ["algo=a2c", *toy("Cue", obs="image"), *SMALL]
    run = rlzoo.train(*settings, *INSPECTED)
    names = histogram_names(run.dir)
    assert {name.partition("/")[0] for name in names} == {"weights", "gradients", "outputs", "exp_avg", "exp_avg_sq"}
    assert "outputs/encoder.entries.0.convs.0" in names
    dump = np.load(run.dir / "dumps/step_000000000032.npz")
    assert (dump["obs/obs"].shape[:2], dump["target"].shape) == ((4, 2), (4, 2, 1))
    row = metrics(run.dir)[-1]
    assert min(row[f"grad_norm/{name}"] for name in ("policy_loss", "value_loss", "entropy", "clipped")) > 0
    assert_equal(weights(run.dir), weights(rlzoo.train(*settings).dir))


def test_a_policy_with_no_values_or_distribution_has_histograms_dumps_and_records(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/plugin/src/rlzoo_example")
    import_module("q_learning")
    task = [*toy("Counter", reward=3), "preprocess=clip_reward"]
    run = rlzoo.train("algo=q_learning", *task, *SMALL, *INSPECTED, "log.records.episodes=all")

    assert {"weights/head.weight", "gradients/head.weight"} <= set(histogram_names(run.dir))
    assert metrics(run.dir)[-1]["grad_norm/loss"] > 0
    assert set(np.load(run.dir / "dumps/step_000000000032.npz")) == {"obs/obs", "action", "reward"}

    record = run.dir / "records/return_15_step_9_env_0"
    assert (record / "episode.gif").exists()
    rows = list(csv.DictReader((record / "steps.csv").read_text().splitlines()))
    assert [(float(row["raw_reward"]), float(row["reward/extrinsic"])) for row in rows] == [(3, 1)] * 5
    assert not [name for name in rows[0] if name.startswith(("value", "logit", "probability"))]
    assert len(record_names(run.dir)) == len(episodes(run.dir)) == 6
    rlzoo.train(f"resume={run.dir}", "total_steps=48", "log.records.keep=1")  # which must know the names as its own
    assert record_names(run.dir) == ["return_15_step_42_env_1"]
