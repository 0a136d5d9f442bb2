"""The only module that uses Hydra's internals or its global state. tests/config/test_hydra_adapter.py watches them.

Hydra's public `compose` cannot run inside another Hydra application, and spends most of its time on Hydra's own
settings. Its public multirun cannot give each job a config that depends on the job's environment.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl, get_overrides_dirname
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_store import ConfigStore
from hydra.core.default_element import GroupDefault
from hydra.core.hydra_config import HydraConfig
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from rlzoo.config import option_files
from rlzoo.config.option_files import BUILT_IN, OptionFile
from rlzoo.config.overrides import is_for_hydra, parse_line
from rlzoo.errors import ConfigError


@contextmanager
def hydra_set_up() -> Iterator[None]:
    """Have Hydra behave as version 1.3 and offer `${now:...}`. Another application gets its own version back."""
    version_base = version.VersionBase.instance()
    before = version_base.version_base
    try:
        version.setbase("1.3")
        setup_globals()
        yield
    finally:
        version_base.version_base = before


def without_search_path(message: str) -> str:
    """Return one of Hydra's messages without the list of folders at its end."""
    return message.partition("Config search path")[0].strip()


# Composing one config


class Options(Protocol):
    """Where options come from."""

    def file(self, option: str) -> OptionFile | None: ...

    def names(self, group: str) -> list[str]: ...


class Composed(NamedTuple):
    values: dict[str, Any]  # the merged files, with interpolations unresolved
    options: dict[str, Any]  # the option that each group came to, as one option may choose others
    overridden: dict[str, Any]  # the options that the merged files chose, with `override /group: option`
    files: dict[str, OptionFile | None]  # all that the result depends on; None for one that was sought and not found


def compose(options: Options, choices: Sequence[str], merge_only: str = "") -> Composed:
    """Follow the defaults lists from conf/config.yaml, and merge the files that they lead to.

    Args:
        options: the files.
        choices: overrides such as `algo=ppo`.
        merge_only: merge only the options that start with this, such as `experiment/`.
    """
    repository = _Repository(options)
    overrides = [parse_line(line) for line in choices]
    try:
        found = create_defaults_list(repository, "config", overrides, prepend_hydra=False, skip_missing=False)
        to_merge = [entry for entry in found.defaults if (entry.config_path or "").startswith(merge_only)]
        config = ConfigLoaderImpl(ConfigSearchPathImpl())._compose_config_from_defaults_list(to_merge, repository)
    except ConfigError:
        raise
    except (HydraException, ValueError) as error:  # the latter is for a malformed defaults list
        cause = without_search_path(str(error) or str(error.__cause__))
        raise ConfigError(f"Cannot compose {' '.join(choices)}: {' '.join(cause.split())}") from error

    overridden = {}
    for merged_file in to_merge:
        loaded: Any = repository.load_config(merged_file.config_path or "")
        for entry in loaded.defaults_list:
            if isinstance(entry, GroupDefault) and entry.is_override():
                overridden[str(entry.group).lstrip("/")] = entry.value
    values: Any = OmegaConf.to_container(config)
    return Composed(values, found.overrides.known_choices, overridden, repository.files)


class _Repository(ConfigRepository):
    """Gives Hydra the options for one composition, and notes which it asked for. It ignores Hydra's `ConfigStore`."""

    def __init__(self, options: Options) -> None:
        super().__init__(ConfigSearchPathImpl())
        self.options = options
        self.files: dict[str, OptionFile | None] = {}
        self.loaded: dict[str, ConfigResult] = {}

    def load_config(self, config_path: str) -> ConfigResult | None:
        option = option_files.without_suffix(config_path)
        file = self.files[option] = self.options.file(option)
        if file and option not in self.loaded:
            shared = _loaded(file)
            self.loaded[option] = replace(shared, config=copy.deepcopy(shared.config))  # merging changes it
        return self.loaded.get(option)

    def config_exists(self, config_path: str) -> bool:
        return self.load_config(config_path) is not None

    def group_exists(self, config_path: str) -> bool:
        return (BUILT_IN / config_path).is_dir()  # Hydra asks only about the groups of `choices`

    def get_group_options(self, group_name: str, results_filter: ObjectType | None = ObjectType.CONFIG) -> list[str]:
        return self.options.names(group_name)


@lru_cache(maxsize=1024)
def _loaded(file: OptionFile) -> ConfigResult:
    """Return a file in Hydra's form, with its defaults list apart from its values."""
    config = file.parse()
    reader = ConfigRepository(ConfigSearchPathImpl())
    defaults = reader._create_defaults_list(file.option, reader._extract_defaults_list(file.option, config))
    # As a schema source, it is not checked against what another application has stored under the same name.
    return ConfigResult("rlzoo", file.origin, config, {"package": file.package()}, defaults, is_schema_source=True)


# Running a sweep


def combinations(overrides: list[Override]) -> list[list[str]]:
    """Return the lines of each job that the basic sweeper makes of these overrides, in its order."""
    (jobs,) = BasicSweeper.split_arguments(overrides, max_batch_size=None)
    return jobs


class SweepLoader(ConfigLoaderImpl):
    """Loads Hydra's own settings from conf/sweep.yaml, and leaves the rest of each job's config to `complete_job`.

    A launcher sends a copy of the loader to each job's process.
    """

    def __init__(self, directories: Sequence[Path], complete_job: Callable[[DictConfig, list[str]], None]) -> None:
        """
        Args:
            directories: users' and plugins' folders, which may hold options such as `hydra/launcher/mine`.
            complete_job: given a job's config and its overrides other than Hydra's, adds the run's settings.
        """
        search_path = create_config_search_path(f"file://{BUILT_IN}")
        SourcesRegistry.instance().register(_DirectorySource)
        for directory in directories:
            search_path.prepend("rlzoo", f"{_DirectorySource.scheme()}://{directory}", anchor="main")
        super().__init__(search_path)
        self.complete_job = complete_job

    def sweep_config(self, lines: list[str]) -> DictConfig:
        """Return the config of the whole sweep, which holds only `hydra`."""
        return self.load_configuration("sweep", lines, RunMode.MULTIRUN)

    def job_config(self, sweep_config: DictConfig, job_lines: list[str]) -> DictConfig:
        return self.load_sweep_config(sweep_config, job_lines)

    def run_jobs(self, run_job: Callable[[DictConfig], Any], lines: list[str]) -> None:
        """Have the chosen sweeper and launcher call `run_job` with each job's config."""
        Hydra("rlzoo", self).multirun("sweep", run_job, lines, with_log_configuration=False)

    def load_configuration(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode, *args: Any, **kwargs: Any
    ) -> DictConfig:
        hydra_lines = [line for line in overrides if is_for_hydra(line)]
        task_lines = [line for line in overrides if not is_for_hydra(line)]
        config = super().load_configuration(config_name, hydra_lines, run_mode, *args, **kwargs)
        config.hydra.overrides.task = task_lines
        config.hydra.job.override_dirname = get_overrides_dirname(
            [parse_line(line) for line in task_lines], **config.hydra.job.config.override_dirname
        )
        if run_mode is RunMode.RUN:
            self.complete_job(config, task_lines)
        return config


class _DirectorySource(FileConfigSource):
    """Reads a folder of options by the rules of `option_files`. Hydra's own reader skips `.yml` files."""

    @staticmethod
    def scheme() -> str:
        return "rlzoo"

    def is_config(self, config_path: str) -> bool:
        return option_files.find(Path(self.path), option_files.without_suffix(config_path)) is not None

    def load_config(self, config_path: str) -> ConfigResult:
        option = option_files.without_suffix(config_path)
        path = option_files.find(Path(self.path), option)
        assert path, "Hydra asks is_config first"
        file = option_files.read(option, path)
        return ConfigResult(self.provider, self.full_path(), file.parse(), {"package": file.package()})

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        folder = Path(self.path, config_path)
        groups = [path.name for path in folder.iterdir() if path.is_dir()]
        options = [path.stem for path in option_files.listed(folder)]
        by_filter = {ObjectType.GROUP: groups, ObjectType.CONFIG: options, None: groups + options}
        return sorted(set(by_filter[results_filter]))


@contextmanager
def plugin_defaults(defaults: Mapping[tuple[str, str], dict[str, Any]]) -> Iterator[None]:
    """Change the defaults of installed sweepers and launchers, each named as in `("sweeper", "optuna")`."""
    Plugins.instance()  # which has the plugins store their configs
    with ExitStack() as stack:
        for (group, option), values in defaults.items():
            if stored := ConfigStore.instance().repo["hydra"][group].get(f"{option}.yaml"):
                stack.callback(setattr, stored, "node", stored.node)
                stored.node = OmegaConf.merge(stored.node, values)
        yield


def running_job_settings() -> Any:
    """Return the `hydra` section of the job that is running in this process."""
    return HydraConfig.get()
