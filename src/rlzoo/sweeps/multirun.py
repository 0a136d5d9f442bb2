"""Multirun: Hydra's sweepers and launchers, over rlzoo's configs."""

import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from functools import partial
from itertools import chain, count, filterfalse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.hydra import Hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from rlzoo.config.catalog import Catalog
from rlzoo.config.composition import compose_with_idle_keys, typed
from rlzoo.config.overrides import escaped, is_for_hydra, parse_line, quoted, with_path_quoted
from rlzoo.config.resuming import AUTO
from rlzoo.errors import ConfigError, RlzooError, RunError, missing_extra
from rlzoo.reports import sweep_table
from rlzoo.reports.commands import grid, typed_values, with_params
from rlzoo.runs import checkpoints
from rlzoo.runs.folder import RunFolder, fresh_directory
from rlzoo.sweeps import partitions, search
from rlzoo.sweeps.folders import HYDRAS_RECORD, MANIFEST, Job, assign_folders
from rlzoo.training.train import Run, train

# In place of the plugins' own, also for a user's file that extends theirs.
PLUGIN_DEFAULTS: dict[tuple[str, str], dict[str, Any]] = {
    # Hydra cannot add to its own null, as `+hydra.sweeper.params.seed=...` would.
    ("sweeper", "basic"): {"params": {}},
    # It would seek the lowest return, and give up at the first trial that diverges.
    ("sweeper", "optuna"): {"direction": "maximize", "max_failure_rate": 1.0},
    # It would end a job after an hour, counting the wait for a share of the machine.
    ("launcher", "submitit_local"): {"timeout_min": 365 * 24 * 60},
}


def sweep(overrides: Sequence[str], config_dirs: Sequence[str] = ()) -> None:
    """Run a job for each combination. One `run_dir` holds them all, unless it differs from job to job."""
    lines = [_as_sweep_dir(with_path_quoted(line, sweep=True)) for line in overrides]
    with Catalog(config_dirs).opened() as catalog, _plugin_defaults():
        try:
            _run_jobs(_Loader(catalog, config_dirs), lines)
        except search.UnknownObjective as error:
            raise ConfigError(str(error)) from None
        except HydraException as error:
            if "hydra/sweeper/optuna" in str(error):
                raise missing_extra("A search", "optuna") from error
            raise ConfigError(str(error).partition("Config search path")[0].strip()) from error


def _run_jobs(loader: "_Loader", lines: list[str]) -> None:
    hydra = loader.load_configuration("sweep", lines, RunMode.MULTIRUN).hydra
    task_lines = list(filterfalse(is_for_hydra, lines))
    all_lines = with_params(hydra.sweeper.get("params"), task_lines)
    searching = search.is_search(hydra.sweeper)
    jobs = [] if searching else grid(hydra.sweeper.get("params"), task_lines)
    _refuse_keys_idle_in_every_job(jobs, loader.config_dirs)
    at_once = partitions.jobs_at_once(hydra, hydra.sweeper.get("n_trials", sys.maxsize) if searching else len(jobs))
    continues = typed_values(all_lines).get("resume") == [AUTO]
    root = _root(hydra.sweep.dir, continues=continues)
    lines = [*lines, f"hydra.sweep.dir={quoted(str(root.absolute()))}"]

    with ExitStack() as stack:
        stack.callback(_conclude, root, hydra.sweeper, all_lines)
        if continues and jobs:
            loader.match_folders(root, lines, jobs)
        # Not in the sweep's folder, which may be on a network, or hold links that someone else put there.
        shares = Path(stack.enter_context(TemporaryDirectory(prefix="rlzoo_shares_")))
        if at_once > 1 and _is_joblib(hydra):
            stack.enter_context(partitions.leaving_jobs_to_save(shares))
        try:
            job = partial(_job, shares, at_once)
            Hydra("rlzoo", loader).multirun("sweep", job, lines, with_log_configuration=False)
        except ValueError as error:  # Optuna's, for a range that it cannot use or when every trial has failed
            if isinstance(error, RlzooError) or not searching:
                raise
            raise (RunError if _has_jobs(root) else ConfigError)(f"The search has no result: {error}") from error


def _refuse_keys_idle_in_every_job(jobs: Sequence[list[str]], config_dirs: Sequence[Path]) -> None:
    idle: dict[str, str] | None = None
    for lines in jobs:
        _, own = compose_with_idle_keys(list(filterfalse(search.is_objective, lines)), config_dirs)
        idle = own if idle is None else {key: reason for key, reason in idle.items() if key in own}
        if not idle:
            return
    if idle:
        raise ConfigError(next(iter(idle.values())))


@contextmanager
def _plugin_defaults() -> Iterator[None]:
    Plugins.instance()  # which has the plugins store their configs
    with ExitStack() as stack:
        for (group, option), values in PLUGIN_DEFAULTS.items():
            if stored := ConfigStore.instance().repo["hydra"][group].get(f"{option}.yaml"):
                stack.callback(setattr, stored, "node", stored.node)
                stored.node = OmegaConf.merge(stored.node, values)
        yield


def _root(chosen: str, *, continues: bool) -> Path:
    if not chosen:
        return fresh_directory("sweep")
    root = Path(chosen).expanduser()
    if root.is_file() or (not continues and root.exists() and any(root.iterdir())):
        raise ConfigError(f"{root} is not empty, and a new sweep never overwrites. Choose another run_dir.")
    # Hydra and its plugins write these, and would follow a link.
    written = [root / HYDRAS_RECORD, root / search.RESULTS, root / ".submitit", *root.glob(".submitit/**/*")]
    if link := next(filter(Path.is_symlink, written), None):
        raise ConfigError(f"{link} is a link, and a sweep writes nothing outside its folder. Remove it.")
    return root


def _has_jobs(root: Path) -> bool:
    return root.is_dir() and any(path.name not in (HYDRAS_RECORD, MANIFEST) for path in root.iterdir())


def _conclude(root: Path, sweeper: DictConfig, lines: Sequence[str]) -> None:
    if not _has_jobs(root):  # no job ran here, so the corrected command may
        with suppress(OSError):
            (root / HYDRAS_RECORD).unlink(missing_ok=True)
            (root / MANIFEST).unlink(missing_ok=True)
            root.rmdir()
    elif table := search.results(root, sweeper, lines) if search.is_search(sweeper) else sweep_table(root):
        _say(f"\n{table}\nCompare them with: python -m rlzoo report {shlex.quote(str(root))}\n", sys.stdout)


def _say(text: str, stream: TextIO) -> None:
    """Print, unless the reader has gone, as `head` does. The jobs must not end with it."""
    try:
        print(text, end="", file=stream, flush=True)
    except OSError:
        with Path(os.devnull).open("w") as nowhere:  # or Python would fail on the unwritten text as it exits
            os.dup2(nowhere.fileno(), stream.fileno())


def _as_sweep_dir(line: str) -> str:
    override = parse_line(line)
    shared = override.key_or_group == "run_dir" and not override.is_sweep_override() and "${" not in line
    return f"hydra.sweep.dir={line.partition('=')[2]}" if shared else line


class _Loader(ConfigLoaderImpl):
    """Gives Hydra its own settings as usual, and each job the config that `compose` gives.

    Hydra alone could not: a job's defaults depend on its environment's spaces, and its keys on its parts.
    A launcher sends a copy of the loader to each job's process.
    """

    def __init__(self, catalog: Catalog, config_dirs: Sequence[str]) -> None:
        super().__init__(catalog.search_path())
        self.config_dirs = [Path(directory).absolute() for directory in config_dirs]
        self.visible_gpus = os.environ.get(partitions.VISIBLE_GPUS)
        self.process = os.getpid()
        self.folders: dict[tuple[str, ...], str] = {}  # in a sweep that is resumed, by the job's overrides
        self.run_dirs: dict[str, list[str]] = {}  # the overrides of each job that names its own folder

    def match_folders(self, root: Path, lines: list[str], overrides: Sequence[list[str]]) -> None:
        """Give each job the folder in which it has run before, wherever it now comes in the grid."""
        master = self.load_configuration("sweep", lines, RunMode.MULTIRUN)
        jobs = []
        for job_lines in overrides:
            config = self.load_sweep_config(master, job_lines)
            values = typed(OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])).resolved()
            if not values["run_dir"]:
                jobs.append(Job(tuple(job_lines), values, partial(_folder_name, config)))
        if jobs:
            folders = assign_folders(root, jobs, own_files=bool(self.config_dirs))
            self.folders = {job.overrides: folder for job, folder in zip(jobs, folders, strict=True)}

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
            if os.getpid() != self.process:  # before an environment or torch can ask CUDA, which looks only once
                partitions.restore_gpus(config.hydra.launcher, self.visible_gpus)
            job = self._job_config(own, config.hydra)
            with open_dict(config):
                config.merge_with(job)
            if folder := self.folders.get(tuple(own)):
                config.hydra.sweep.subdir = escaped(folder)
        return config

    def _job_config(self, lines: list[str], hydra: DictConfig) -> DictConfig:
        job, _ = compose_with_idle_keys(list(filterfalse(search.is_objective, lines)), self.config_dirs)
        search.check_job(lines, job, hydra.sweeper)
        if job.run_dir and job.resume and (other := self.run_dirs.setdefault(job.run_dir, lines)) != lines:
            raise ConfigError(
                f"The jobs {shlex.join(other)} and {shlex.join(lines)} would both continue {job.run_dir}. "
                "Put the keys that tell them apart in run_dir."
            )
        if hydra.job.chdir:
            for key in ("run_dir", "resume", "init_from"):
                if job[key] and (key, job[key]) != ("resume", AUTO):
                    job[key] = escaped(str(Path(job[key]).expanduser().absolute()))
        return job


def _folder_name(config: DictConfig, number: int) -> str:
    config.hydra.job.num = number
    config.hydra.job.id = str(number)
    return str(config.hydra.sweep.subdir)


def _is_joblib(hydra: Any) -> bool:
    return hydra.launcher._target_.endswith("JoblibLauncher")


def _job(shares: Path, at_once: int, config: DictConfig) -> float | list[float] | None:
    hydra = HydraConfig.get()
    _say(f"Job {hydra.job.num}: {' '.join(hydra.overrides.task)}\n", sys.stdout)
    try:  # Hydra goes on with the other jobs, and reports a failure only after the last
        with partitions.one_share(shares, at_once) if at_once > 1 else nullcontext():
            if partitions.is_stopping(shares):
                raise KeyboardInterrupt
            run = _train(config, hydra)
        if run.signal:
            raise KeyboardInterrupt
        if not search.is_search(hydra.sweeper):
            return None
        names = search.objectives(hydra.overrides.task)
        values = [search.measure(run, name) for name in names]
    except KeyboardInterrupt:
        if at_once > 1 and _is_joblib(hydra):  # which kills the other jobs as soon as it hears of this
            partitions.stop_and_wait(shares, at_once)
        raise
    except Exception as error:
        _say(f"Job {hydra.job.num} failed: {error}\n", sys.stderr)
        raise
    finally:
        _say("", sys.stdout)  # what the run could not print
    _say(f"Job {hydra.job.num} scored {', '.join(map('{} {:.6g}'.format, names, values))}\n", sys.stdout)
    return values if len(values) > 1 else values[0]


def _train(config: DictConfig, hydra: Any) -> Run:
    """Train, and leave in the job's folder in the sweep what a report needs to show how that went."""
    place = Path(hydra.runtime.output_dir)
    # Submitit starts a job again, as it was given, after a timeout or a pre-emption.
    may_be_requeued = "submitit" in hydra.launcher._target_ and place.name == str(hydra.job.num)
    if may_be_requeued and not config.run_dir and checkpoints.listed(place):
        config.resume = AUTO
    config.run_dir = config.run_dir or escaped(str(place))
    try:
        run = train(config)
    except Exception as error:
        # A refused run takes its files back. One that got further has written its own, and those are left alone.
        if not place.is_symlink():
            _record_refusal(config, place, error)
        raise
    if run.dir.resolve() != place.resolve():
        _link(place, run.dir)
    return run


def _link(place: Path, run_dir: Path) -> None:
    """Show in the sweep's folder a job that has a run_dir of its own."""
    if not place.is_symlink() and not any(place.iterdir()):
        place.rmdir()
    if any(path.resolve() == run_dir.resolve() for path in place.parent.iterdir()):
        return
    # The place is taken if the grid has grown, or if the job has written in its working directory.
    others = (place.with_name(f"{place.name}_{number}") for number in count(1))
    next(filterfalse(os.path.lexists, chain([place], others))).symlink_to(run_dir)


def _record_refusal(config: DictConfig, place: Path, error: Exception) -> None:
    with suppress(ConfigError), closing(RunFolder(place, resume=False)) as folder:
        folder.record_launch(typed(config).resolved(), 0)
        nothing = dict.fromkeys(("steps", "updates", "episodes", "seconds", "steps_per_second"), 0)
        folder.write_summary({"status": "failed", **nothing, "mean_return": None, "reason": str(error)})
