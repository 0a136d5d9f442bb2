"""Multirun: Hydra's sweepers and launchers, over rlzoo's configs."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hydra.errors import HydraException
from omegaconf import DictConfig

from rlzoo.config import hydra_adapter
from rlzoo.config.catalog import Catalog
from rlzoo.config.overrides import is_for_hydra, parse_line, quoted, with_path_quoted
from rlzoo.config.resuming import AUTO
from rlzoo.errors import ConfigError, RlzooError, RunError, missing_extra
from rlzoo.reports import sweep_table
from rlzoo.reports.commands import values_given
from rlzoo.runs.folder import fresh_directory
from rlzoo.sweeps import partitions, search
from rlzoo.sweeps.folders import HYDRAS_RECORD, MANIFEST
from rlzoo.sweeps.grid import grid, with_params
from rlzoo.sweeps.job_configs import JobConfigs
from rlzoo.sweeps.jobs import run_job, say

# In place of the plugins' own, also for a user's file that extends theirs.
PLUGIN_DEFAULTS: dict[tuple[str, str], dict[str, Any]] = {
    # Hydra cannot add to its own null, as `+hydra.sweeper.params.seed=...` would.
    ("sweeper", "basic"): {"params": {}},
    # It would seek the lowest return, and give up at the first trial that diverges.
    ("sweeper", "optuna"): {"direction": "maximize", "max_failure_rate": 1.0},
    # It would end a job after an hour, counting the wait for a partition of the machine.
    ("launcher", "submitit_local"): {"timeout_min": 365 * 24 * 60},
}


def sweep(overrides: Sequence[str], config_dirs: Sequence[str] = (), config_file: str | None = None) -> None:
    """Run a job for each combination. One `run_dir` holds them all, unless it differs from job to job."""
    lines = [_as_sweep_dir(with_path_quoted(line, sweep=True)) for line in overrides]
    with Catalog(config_dirs).opened() as catalog, hydra_adapter.plugin_defaults(PLUGIN_DEFAULTS):
        try:
            _run_sweep(catalog, JobConfigs(config_dirs, config_file), lines)
        except search.UnknownObjective as error:
            raise ConfigError(str(error)) from None
        except HydraException as error:
            if "hydra/sweeper/optuna" in str(error):
                raise missing_extra("A search", "optuna") from error
            raise ConfigError(hydra_adapter.without_search_path(str(error))) from error


def _run_sweep(catalog: Catalog, job_configs: JobConfigs, lines: list[str]) -> None:
    loader = hydra_adapter.SweepLoader(catalog.added_dirs, job_configs.complete)
    hydra = loader.sweep_config(lines).hydra
    task_lines = with_params(hydra.sweeper.get("params"), [line for line in lines if not is_for_hydra(line)])

    is_search = search.is_search(hydra.sweeper)
    jobs = [] if is_search else grid(task_lines)  # a search chooses its jobs as it goes
    job_configs.refuse_keys_idle_in_every_job(jobs)
    job_count = hydra.sweeper.get("n_trials", sys.maxsize) if is_search else len(jobs)
    at_once = partitions.jobs_at_once(hydra, job_count)

    resumes = values_given(task_lines).get("resume") == [AUTO]
    root = _sweep_folder(hydra.sweep.dir, resumes=resumes)
    lines = [*lines, f"hydra.sweep.dir={quoted(str(root.absolute()))}"]

    with ExitStack() as stack:
        stack.callback(_conclude, root, hydra.sweeper, task_lines)
        if resumes and jobs:
            sweep_config = loader.sweep_config(lines)
            job_configs.match_folders(root, [(job, loader.job_config(sweep_config, job)) for job in jobs])
        # Not in the sweep's folder, which may be on a network, or hold links that someone else put there.
        locks = Path(stack.enter_context(TemporaryDirectory(prefix="rlzoo_partitions_")))
        if at_once > 1 and partitions.is_joblib(hydra.launcher):
            stack.enter_context(partitions.leaving_jobs_to_save(locks))
        try:
            loader.run_jobs(partial(run_job, locks, at_once), lines)
        except ValueError as error:  # Optuna's, for a range that it cannot use or when every trial has failed
            if isinstance(error, RlzooError) or not is_search:
                raise
            error_type = RunError if _has_jobs(root) else ConfigError
            raise error_type(f"The search has no result: {error}") from error


def _as_sweep_dir(line: str) -> str:
    """Turn a `run_dir` that is the same for every job into the folder that holds them all."""
    override = parse_line(line)
    is_shared = override.key_or_group == "run_dir" and not override.is_sweep_override() and "${" not in line
    return f"hydra.sweep.dir={line.partition('=')[2]}" if is_shared else line


def _sweep_folder(chosen: str, *, resumes: bool) -> Path:
    if not chosen:
        return fresh_directory("sweep")
    root = Path(chosen).expanduser()
    if root.is_file() or (not resumes and root.exists() and any(root.iterdir())):
        raise ConfigError(f"{root} is not empty, and a new sweep never overwrites. Choose another run_dir.")
    # Hydra and its plugins write these, and would follow a link.
    for path in (root / HYDRAS_RECORD, root / search.RESULTS, root / ".submitit", *root.glob(".submitit/**/*")):
        if path.is_symlink():
            raise ConfigError(f"{path} is a link, and a sweep writes nothing outside its folder. Remove it.")
    return root


def _has_jobs(root: Path) -> bool:
    return root.is_dir() and any(path.name not in (HYDRAS_RECORD, MANIFEST) for path in root.iterdir())


def _conclude(root: Path, sweeper: DictConfig, lines: Sequence[str]) -> None:
    """Print a table of the jobs. If none ran, remove the folder, so that the corrected command can use it."""
    if not _has_jobs(root):
        with suppress(OSError):
            (root / HYDRAS_RECORD).unlink(missing_ok=True)
            (root / MANIFEST).unlink(missing_ok=True)
            root.rmdir()
        return
    table = search.results(root, sweeper, lines) if search.is_search(sweeper) else sweep_table(root)
    if table:
        say(f"\n{table}\nCompare them with: python -m rlzoo report {shlex.quote(str(root))}\n", sys.stdout)
