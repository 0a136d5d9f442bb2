"""Running one job of a sweep, in whichever process the launcher gives it."""

import os
import sys
from contextlib import closing, nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Any, TextIO

from omegaconf import DictConfig

from rlzoo.config import hydra_adapter
from rlzoo.config.composition import typed
from rlzoo.config.overrides import escaped
from rlzoo.config.resuming import AUTO
from rlzoo.errors import ConfigError
from rlzoo.runs import checkpoints
from rlzoo.runs.folder import RunFolder
from rlzoo.runtime import system
from rlzoo.sweeps import partitions, search
from rlzoo.training.train import Run, train


def run_job(locks: Path, at_once: int, config: DictConfig) -> float | list[float] | None:
    """Train, and in a search return the objective, or a list of them.

    Args:
        locks: the folder through which jobs on this machine divide it.
        at_once: how many jobs may run on it at the same time.
        config: the job's own.
    """
    hydra = hydra_adapter.running_job_settings()
    say(f"Job {hydra.job.num}: {' '.join(hydra.overrides.task)}\n", sys.stdout)
    try:
        names_its_gpu = ":" in str(config.device)  # which is not yet checked
        with partitions.one_partition(locks, at_once, with_gpu=not names_its_gpu) if at_once > 1 else nullcontext():
            if partitions.is_stopping(locks):
                raise KeyboardInterrupt
            run = _train(config, hydra)
        if run.signal:
            raise KeyboardInterrupt
        if not search.is_search(hydra.sweeper):
            return None
        names = search.objectives(hydra.overrides.task)
        values = [search.measure(run, name) for name in names]
    except KeyboardInterrupt:
        if at_once > 1 and partitions.is_joblib(hydra.launcher):  # which kills the other jobs once it hears of this
            partitions.stop_and_wait(locks, at_once)
        raise
    except Exception as error:
        # Hydra goes on with the other jobs, and reports a failure only after the last.
        say(f"Job {hydra.job.num} failed: {error}\n", sys.stderr)
        raise
    finally:
        say("", sys.stdout)  # flushes what the run could not print
    scores = ", ".join(f"{name} {value:.6g}" for name, value in zip(names, values, strict=True))
    say(f"Job {hydra.job.num} scored {scores}\n", sys.stdout)
    return values if len(values) > 1 else values[0]


def say(text: str, stream: TextIO) -> None:
    """Print, unless the reader has gone, as `head` does. The jobs must not end with it."""
    try:
        print(system.printable(text, stream), end="", file=stream, flush=True)
    except OSError:
        with Path(os.devnull).open("wb") as nowhere:  # or Python would fail on the unwritten text as it exits
            os.dup2(nowhere.fileno(), stream.fileno())


def _train(config: DictConfig, hydra: Any) -> Run:
    """Train, and leave in the job's folder in the sweep what a report needs to show how that went."""
    job_dir = Path(hydra.runtime.output_dir)
    # Submitit starts a job again, as it was given, after a timeout or a pre-emption.
    may_be_requeued = "submitit" in hydra.launcher._target_ and job_dir.name == str(hydra.job.num)
    if may_be_requeued and not config.run_dir and checkpoints.listed(job_dir):
        config.resume = AUTO
    config.run_dir = config.run_dir or escaped(str(job_dir))
    try:
        run = train(config)
    except Exception as error:
        # A refused run takes its files back. One that got further has written its own, and those are left alone.
        if not job_dir.is_symlink():
            _record_refusal(config, job_dir, error)
        raise
    if run.dir.resolve() != job_dir.resolve():
        _link(job_dir, run.dir)
    return run


def _link(job_dir: Path, run_dir: Path) -> None:
    """Show in the sweep's folder a job that has a run_dir of its own."""
    if not job_dir.is_symlink() and not any(job_dir.iterdir()):
        job_dir.rmdir()
    if any(path.resolve() == run_dir.resolve() for path in job_dir.parent.iterdir()):
        return
    # The name is taken if the grid has grown, or if the job has written in its working directory.
    link = job_dir
    numbers = count(1)
    while os.path.lexists(link):
        link = job_dir.with_name(f"{job_dir.name}_{next(numbers)}")
    try:
        link.symlink_to(run_dir, target_is_directory=True)
    except OSError as error:  # Windows allows links only in Developer Mode, and some file systems have none
        say(f"Cannot link {link} to {run_dir}: {error.strerror}. Name that run to `report` yourself.\n", sys.stderr)


def _record_refusal(config: DictConfig, job_dir: Path, error: Exception) -> None:
    with suppress(ConfigError), closing(RunFolder(job_dir, resume=False)) as folder:
        folder.record_launch(typed(config).resolved(), 0)
        counters = dict.fromkeys(("steps", "updates", "episodes", "seconds", "steps_per_second"), 0)
        folder.write_summary({"status": "failed", **counters, "mean_return": None, "reason": str(error)})
