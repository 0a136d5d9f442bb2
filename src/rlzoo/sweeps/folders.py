"""Which folder of a sweep holds which job. A job's number cannot say, since it changes when the grid grows."""

import json
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import pydantic
import yaml
from hydra.errors import HydraException

from rlzoo.errors import ConfigError
from rlzoo.reports.commands import values_given
from rlzoo.reports.reading import cause, read_config, read_record, runs_under
from rlzoo.reports.saving import save
from rlzoo.reports.settings import Grouping, Settings, differing, flat, is_placement, is_under
from rlzoo.runs.layout import Files, Folders
from rlzoo.sweeps.grid import grid, with_params

MANIFEST = "jobs.json"  # the overrides of the job in each folder, once a sweep has been resumed
HYDRAS_RECORD = "multirun.yaml"  # the last command

_OVERRIDES_BY_FOLDER = pydantic.TypeAdapter(dict[str, list[str]])


class SweepJob(NamedTuple):
    overrides: tuple[str, ...]
    config: dict[str, Any]
    folder_for: Callable[[int], str]  # Hydra's name for its folder, if it had that number


def assign_folders(root: Path, jobs: Sequence[SweepJob], *, own_files: bool) -> list[str]:
    """Return each job's folder in `root`: the one that holds its run, or else a new one.

    Args:
        own_files: whether the user's config files go into the jobs. They may have been edited, so that the same
            overrides no longer mean the same job.
    """
    root = root.resolve()
    known = _earlier_overrides(root)
    saved = {str(run.relative_to(root)): _saved_settings(run) for run in runs_under(root) if root in run.parents}
    folders = _matched(jobs, saved, {} if own_files else known)

    def is_free(name: str) -> bool:
        path = root / name
        if name in folders.values() or path.resolve() != path:  # a link leads to some other run
            return False
        if name in saved:
            return _was_refused(path)
        return not path.exists() or (path.is_dir() and not any(path.glob("[!.]*")))

    for number, job in enumerate(jobs):
        if number not in folders:
            folders[number] = _new_folder(job, number, is_free)
    known |= {folders[number]: list(job.overrides) for number, job in enumerate(jobs)}
    save(root / MANIFEST, json.dumps(known, indent=2).encode())
    return [folders[number] for number in range(len(jobs))]


def _matched(jobs: Sequence[SweepJob], saved: dict[str, Settings], known: dict[str, list[str]]) -> dict[int, str]:
    """Return the folders of the jobs that have a run, by the jobs' numbers. The closest pairs are made first.

    Args:
        jobs: those of the present command.
        saved: the settings of the run in each folder.
        known: the overrides of the job that made each folder, where they are known.
    """
    wanted = [_without_place(job.config) for job in jobs]
    identities = [_identity(settings) for settings in wanted]
    saved_identities = {name: _identity(settings) for name, settings in saved.items()}
    commands = {name: _learning_overrides(lines) for name, lines in known.items()}
    pairs = []
    for number, job in enumerate(jobs):
        # `total_steps` or `backend.workers` may change on resuming, unless the grid sweeps over them.
        alike = [other for other, identity in zip(wanted, identities, strict=True) if identity == identities[number]]
        swept = differing(alike)
        command = _learning_overrides(job.overrides)
        for name, settings in saved.items():
            if any(settings.get(key) != wanted[number].get(key) for key in swept):
                continue
            same_settings = saved_identities[name] == identities[number]
            # The same command gives other settings if rlzoo's defaults have changed, or if they follow `total_steps`.
            same_command = commands.get(name) == command and all(
                settings.get(key) == wanted[number].get(key) for key in _keys_set_by(command, wanted[number])
            )
            if same_settings or same_command:
                distance = (not same_settings, len(differing([settings, wanted[number]])))
                pairs.append((distance, number, name))
    folders: dict[int, str] = {}
    for _, number, name in sorted(pairs):
        if number not in folders and name not in folders.values():
            folders[number] = name
    return folders


def _saved_settings(run: Path) -> Settings:
    try:
        return _without_place(read_config(run))
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise ConfigError(
            f"Cannot tell which job {run} holds ({Files.CONFIG}: {cause(error)}). Mend it, or move it away."
        ) from error


def _without_place(config: dict[str, Any]) -> Settings:
    return flat({key: value for key, value in config.items() if key not in ("run_dir", "resume", "trust")})


def _identity(settings: Settings) -> Settings:
    """Return the settings that decide what a job learns, however long it goes on."""
    task, method = Grouping(by=("seed", "method"), ignore=("total_steps",)).split(settings)
    return task | method


def _learning_overrides(lines: Sequence[str]) -> dict[str, list[str]]:
    """Return the overrides that decide what a job learns, by key."""
    return {
        key: values
        for key, values in values_given(lines).items()
        if not is_placement(key) or key in ("seed", "method", "backend.max_lag")
    }


def _keys_set_by(command: dict[str, list[str]], settings: Settings) -> list[str]:
    """Return the keys whose values a command settles, whatever the defaults are."""
    named = [key for key in settings if key in command or is_under(key, ("*.name", "env.game", "env.id", "seed"))]
    return [key for key in named if not key.startswith("backend.") or key in command]


def _was_refused(folder: Path) -> bool:
    """Return whether a folder holds only the note of a job that never began, which its correction may replace."""
    run = read_record(folder)
    return run.status == "failed" and not run.steps and not (folder / Folders.CHECKPOINTS).exists()


def _new_folder(job: SweepJob, number: int, is_free: Callable[[str], bool]) -> str:
    first = job.folder_for(number)
    if not is_free(first) and job.folder_for(number + 1) == first:
        raise ConfigError(
            f"The job {' '.join(job.overrides)} would get the folder {first}, which is another job's. "
            "Put the keys that tell them apart in hydra.sweep.subdir."
        )
    return next(filter(is_free, map(job.folder_for, count(number))))


def _earlier_overrides(root: Path) -> dict[str, list[str]]:
    """Return the overrides of the job in each folder. Until a sweep is resumed, its folders follow the grid's order."""
    path = root / MANIFEST if (root / MANIFEST).exists() else root / HYDRAS_RECORD
    if not path.exists():
        return {}
    try:
        if path.name == MANIFEST:
            return _OVERRIDES_BY_FOLDER.validate_json(path.read_bytes())
        hydra = yaml.safe_load(path.read_bytes())["hydra"]
        jobs = grid(with_params(hydra["sweeper"].get("params"), hydra["overrides"]["task"]))
    except (OSError, ValueError, KeyError, TypeError, AttributeError, yaml.YAMLError, HydraException) as error:
        raise ConfigError(f"Cannot read {path}: {cause(error)}. Remove it, and the sweep goes on without.") from error
    return {str(number): job for number, job in enumerate(jobs) if (root / str(number) / Files.CONFIG).exists()}
