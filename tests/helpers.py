import csv
import json
import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import torch

import rlzoo
from rlzoo.assembly.build import build_trainer
from rlzoo.config.composition import typed
from rlzoo.runs import checkpoints

from fork_server import ForkedPython

ROOT = Path(__file__).parents[1]
# With this, other processes can import the toy tasks.
PYTHONPATH = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
ALGOS = ["vtrace", "ppo", "a2c", "acer"]


def toy(name, **kwargs):
    """Return the overrides that choose a task from toy_envs."""
    return ["env=gym", f"env.id={name}-v0", "backend=inline", *(f"env.kwargs.{k}={v}" for k, v in kwargs.items())]


@contextmanager
def trainer_for(*overrides):
    torch.manual_seed(0)
    with closing(build_trainer(typed(rlzoo.compose(*overrides)))) as trainer:
        trainer.collector.publish(trainer.player.policy)
        yield trainer


def first_unroll(*overrides):
    with trainer_for(*overrides) as trainer:
        return trainer.collector.collect()


def saved(run_dir):
    return checkpoints.read(checkpoints.find(run_dir))


def weights(run_dir):
    return saved(run_dir)["players"]["agent"]["policy"]


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def episodes(run_dir):
    with Path(run_dir, "episodes.csv").open() as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def metrics(run_dir):
    return [json.loads(line) for line in Path(run_dir, "metrics.jsonl").read_text().splitlines()]


def record_names(run_dir):
    return sorted(path.name for path in Path(run_dir).glob("records/*"))


def summary(run_dir):
    return json.loads(Path(run_dir, "summary.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def start_python(*arguments, fresh=False, **options):
    """Start `python ARGUMENTS` as a process of its own. It takes, and acts like, a `subprocess.Popen` of text.

    Unless it must be `fresh`, it is forked with torch and rlzoo imported, which saves seconds. It is fresh anyway where
    a fork would show: with the interpreter's own flags, another PYTHONPATH, or a program that reads `sys.modules`.
    """
    words = [str(argument) for argument in arguments]
    has_flags = words[0].startswith("-") and words[0] not in ("-c", "-m")
    has_other_path = options.get("env", os.environ).get("PYTHONPATH") != PYTHONPATH
    if fresh or has_flags or has_other_path or any("sys.modules" in word for word in words):
        return subprocess.Popen([sys.executable, *words], text=True, **options)
    return ForkedPython(words, **options)


def python(*arguments, fresh=False):
    """Run `start_python` to its end, and return its output."""
    with start_python(*arguments, fresh=fresh, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            output, errors = process.communicate(timeout=300)
        finally:
            process.kill()
    assert process.returncode == 0, output + errors
    return output


@contextmanager
def running(*overrides):
    """Start the command in `run_dir=run`, and yield its process once it has logged a row."""
    words = ["-m", "rlzoo", "run_dir=run", "total_steps=1e9", "log.every_seconds=0.1", *overrides]
    with start_python(*words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            log = Path("run/metrics.jsonl")
            wait_for(lambda: process.poll() is not None or (log.exists() and log.stat().st_size))
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def learn(trainer):
    unroll = trainer.collector.collect()
    return trainer.player.learn(unroll, trainer.player.take_in(unroll))


def turns(trainer, cycles):
    """Run the trainer's loop, and yield each turn once it has been learnt from."""
    no_log = SimpleNamespace(add_turn=lambda *_: None)
    trainer.start_clock()
    for _ in range(cycles):
        for turn in trainer.curriculum.cycle():
            trainer.take_turn(turn, no_log)
            yield turn
        trainer.progress.cycles += 1


def sort_of(turn):
    """Return which levels a turn played: new, replayed, edited and so on."""
    return next((key.partition("_levels/")[0] for key in turn.metrics if "_levels/" in key), None)


def payouts(*overrides):
    """Return a trainer on toy levels that show themselves in the observation."""
    shape = ["num_envs=4", "unroll_length=12", "algo.epochs=1", "algo.minibatches=1"]
    return trainer_for("env=payouts", "backend=inline", "preprocess=none", *shape, *overrides)
