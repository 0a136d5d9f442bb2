"""Multirun: Hydra's sweepers and launchers, over rlzoo's configs."""

import math
import shlex
import sys
from collections.abc import Sequence
from contextlib import closing, nullcontext, suppress
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, open_dict

from rlzoo import search
from rlzoo.composition import compose, typed
from rlzoo.config.catalog import Catalog
from rlzoo.config.overrides import is_for_hydra, parse_line, quoted, with_path_quoted
from rlzoo.config.resuming import AUTO
from rlzoo.errors import ConfigError, RlzooError, RunError, missing_extra
from rlzoo.reports import sweep_table
from rlzoo.runs.folder import RunFolder, fresh_directory
from rlzoo.sharing import one_share
from rlzoo.training import Run, train


def sweep(overrides: Sequence[str], config_dirs: Sequence[str] = ()) -> None:
    """Run a job for each combination. One `run_dir` holds them all, unless it differs from job to job."""
    lines = [_as_sweep_dir(with_path_quoted(line, sweep=True)) for line in overrides]
    lines = [*search.OPTUNA_DEFAULTS, *lines] if "hydra/sweeper=optuna" in lines else lines
    with Catalog(config_dirs).opened() as catalog:
        loader = _Loader(catalog, config_dirs)
        try:
            settings = loader.load_configuration("sweep", lines, RunMode.MULTIRUN).hydra
            root = _root(settings.sweep.dir, continues=f"resume={AUTO}" in overrides)
            lines.append(f"hydra.sweep.dir={quoted(str(root))}")
            try:
                job = partial(_job, _at_once(settings, lines))
                Hydra("rlzoo", loader).multirun("sweep", job, lines, with_log_configuration=False)
            except ValueError as error:  # Optuna's, for a range that it cannot use or when every trial has failed
                if isinstance(error, RlzooError) or not search.is_search(settings.sweeper):
                    raise
                raise (RunError if _has_jobs(root) else ConfigError)(f"The search has no result: {error}") from error
            finally:
                _conclude(root)
        except search.UnknownObjective as error:
            raise ConfigError(str(error)) from None
        except HydraException as error:
            if "hydra/sweeper/optuna" in str(error):
                raise missing_extra("A search", "optuna") from error
            raise ConfigError(str(error).partition("Config search path")[0].strip()) from error


def _root(chosen: str, *, continues: bool) -> Path:
    if not chosen:
        return fresh_directory("sweep")
    root = Path(chosen).expanduser()
    if not continues and root.exists() and (root.is_file() or any(root.iterdir())):
        raise ConfigError(f"{root} is not empty, and a new sweep never overwrites. Choose another run_dir.")
    return root


def _has_jobs(root: Path) -> bool:
    return root.is_dir() and any(path.name != "multirun.yaml" for path in root.iterdir())


def _conclude(root: Path) -> None:
    if not _has_jobs(root):  # no job ran here, so the corrected command may
        with suppress(OSError):
            (root / "multirun.yaml").unlink(missing_ok=True)
            root.rmdir()
    elif table := sweep_table(root):
        print("", table, *search.best_trials(root), sep="\n")
        print(f"Compare them with: python -m rlzoo report {shlex.quote(str(root))}", flush=True)


def _as_sweep_dir(line: str) -> str:
    override = parse_line(line)
    shared = override.key_or_group == "run_dir" and not override.is_sweep_override() and "${" not in line
    return f"hydra.sweep.dir={line.partition('=')[2]}" if shared else line


class _Loader(ConfigLoaderImpl):
    """Gives Hydra its own settings as usual, and each job the config that `compose` gives.

    Hydra alone could not: a job's defaults depend on its environment's spaces, and its keys on its parts.
    """

    def __init__(self, catalog: Catalog, config_dirs: Sequence[str]) -> None:
        super().__init__(catalog.search_path())
        self.config_dirs = config_dirs

    def load_configuration(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode, *args: Any, **kwargs: Any
    ) -> DictConfig:
        config = super().load_configuration(
            config_name, list(filter(is_for_hydra, overrides)), run_mode, *args, **kwargs
        )
        own = config.hydra.overrides.task = [line for line in overrides if not is_for_hydra(line)]
        naming = config.hydra.job.config.override_dirname
        config.hydra.job.override_dirname = get_overrides_dirname(list(map(parse_line, own)), **naming)
        if run_mode is RunMode.RUN:
            job = compose(*filterfalse(search.is_objective, own), config_dirs=self.config_dirs)
            search.check_job(own, job, config.hydra.sweeper)
            with open_dict(config):
                config.merge_with(job)
        return config


def _at_once(settings: DictConfig, lines: Sequence[str]) -> int:
    """Return how many jobs the launcher may run on this machine at the same time."""
    if not settings.launcher._target_.endswith(("JoblibLauncher", "LocalLauncher")):
        return 1
    sweeps = [override for override in map(parse_line, lines) if override.is_discrete_sweep()]
    combinations = math.prod(len(list(override.sweep_iterator())) for override in sweeps)
    jobs, limit = settings.sweeper.get("n_jobs", combinations), settings.launcher.get("n_jobs", -1)
    return min(jobs, limit) if limit > 0 else jobs


def _job(at_once: int, config: DictConfig) -> float | list[float] | None:
    hydra = HydraConfig.get()
    print(f"Job {hydra.job.num}: {' '.join(hydra.overrides.task)}", flush=True)
    try:  # Hydra goes on with the other jobs, and reports a failure only after the last
        with one_share(Path(hydra.sweep.dir), at_once) if at_once > 1 else nullcontext():
            run = _train(config, Path(hydra.runtime.output_dir))
        if run.summary["reason"].startswith("SIG"):
            raise KeyboardInterrupt
        if not search.is_search(hydra.sweeper):
            return None
        names = search.objectives(hydra.overrides.task)
        values = [search.measure(run, name) for name in names]
    except Exception as error:
        print(f"Job {hydra.job.num} failed: {error}", file=sys.stderr, flush=True)
        raise
    print(f"Job {hydra.job.num} scored", ", ".join(map("{} {:.6g}".format, names, values)), flush=True)
    return values if len(values) > 1 else values[0]


def _train(config: DictConfig, place: Path) -> Run:
    """Train, and leave at `place`, the job's folder in the sweep, what a report needs to show how that went."""
    config.run_dir = config.run_dir or str(place)
    try:
        run = train(config)
    except Exception as error:
        # A refused run takes its files back. One that got further has written its own, and those are left alone.
        with suppress(ConfigError), closing(RunFolder(place, resume=False)) as folder:
            folder.record_launch(typed(config).resolved(), 0)
            nothing = dict.fromkeys(("steps", "updates", "episodes", "seconds", "steps_per_second"), 0)
            folder.write_summary({"status": "failed", **nothing, "mean_return": None, "reason": str(error)})
        raise
    if not place.is_symlink() and not any(place.iterdir()):  # the job has a run_dir of its own
        place.rmdir()
        place.symlink_to(run.dir)
    return run
