"""The config of each job in a sweep."""

import os
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from omegaconf import DictConfig, OmegaConf, open_dict

from rlzoo.config.composition import compose_with_idle_keys, typed
from rlzoo.config.overrides import escaped
from rlzoo.config.resuming import AUTO
from rlzoo.errors import ConfigError
from rlzoo.sweeps import partitions, search
from rlzoo.sweeps.folders import SweepJob, assign_folders


class JobConfigs:
    """Gives each job the config that `compose` gives.

    Hydra alone could not: a job's defaults depend on its environment's spaces, and its keys on its parts.
    A launcher sends a copy of this object to each job's process.
    """

    def __init__(self, config_dirs: Sequence[str], config_file: str | None = None) -> None:
        self.config_dirs = [Path(directory).absolute() for directory in config_dirs]
        self.config_file = None if config_file is None else Path(config_file).expanduser().absolute()
        self.visible_gpus = os.environ.get(partitions.VISIBLE_GPUS)
        self.sweep_process = os.getpid()
        self.folders: dict[tuple[str, ...], str] = {}  # in a sweep that is resumed, by the job's overrides
        self.resumed_by: dict[str, list[str]] = {}  # the overrides of the job that continues each run_dir

    def complete(self, config: DictConfig, lines: list[str]) -> None:
        """Add the settings that a job's overrides give to `config`, which holds only Hydra's own."""
        hydra = config.hydra
        if os.getpid() != self.sweep_process:  # before an environment or torch can ask CUDA, which looks only once
            partitions.restore_gpus(hydra.launcher, self.visible_gpus)
        job, _ = self._composed(lines)
        search.check_job(lines, job, hydra.sweeper)
        if job.run_dir and job.resume:
            self._claim(job.run_dir, lines)
        if hydra.job.chdir:
            _make_paths_absolute(job)
        with open_dict(config):
            config.merge_with(job)
        if folder := self.folders.get(tuple(lines)):
            config.hydra.sweep.subdir = escaped(folder)

    def refuse_keys_idle_in_every_job(self, jobs: Sequence[list[str]]) -> None:
        """Refuse an override only if it acts nowhere. `replay.alpha` may, in a sweep over `replay`."""
        if not jobs:
            return
        _, idle = self._composed(jobs[0])
        for lines in jobs[1:]:
            if not idle:
                break
            _, also_idle = self._composed(lines)
            idle = {key: reason for key, reason in idle.items() if key in also_idle}
        if idle:
            raise ConfigError(next(iter(idle.values())))

    def match_folders(self, root: Path, configs: Sequence[tuple[list[str], DictConfig]]) -> None:
        """Give each job the folder in which it has run before, wherever it now comes in the grid.

        Args:
            root: the sweep's folder.
            configs: each job's overrides and config.
        """
        jobs = []
        for lines, config in configs:
            run_keys = [str(key) for key in config if key != "hydra"]
            values = typed(OmegaConf.masked_copy(config, run_keys)).resolved()
            if not values["run_dir"]:
                jobs.append(SweepJob(tuple(lines), values, partial(_folder_name, config)))
        if jobs:
            folders = assign_folders(root, jobs, own_files=bool(self.config_dirs or self.config_file))
            self.folders = {job.overrides: folder for job, folder in zip(jobs, folders, strict=True)}

    def _composed(self, lines: list[str]) -> tuple[DictConfig, dict[str, str]]:
        overrides = [line for line in lines if not search.is_objective(line)]
        return compose_with_idle_keys(overrides, self.config_dirs, self.config_file)

    def _claim(self, run_dir: str, lines: list[str]) -> None:
        first = self.resumed_by.setdefault(run_dir, lines)
        if first != lines:
            raise ConfigError(
                f"The jobs {shlex.join(first)} and {shlex.join(lines)} would both continue {run_dir}. "
                "Put the keys that tell them apart in run_dir."
            )


def _make_paths_absolute(job: DictConfig) -> None:
    for key in ("run_dir", "resume", "init_from"):
        if job[key] and not (key == "resume" and job[key] == AUTO):
            job[key] = escaped(str(Path(job[key]).expanduser().absolute()))


def _folder_name(config: DictConfig, number: int) -> str:
    config.hydra.job.num = number
    config.hydra.job.id = str(number)
    return str(config.hydra.sweep.subdir)
