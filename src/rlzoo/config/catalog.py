"""The options of each config group, from YAML files and from the registries."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.defaults_list import DefaultsList, create_defaults_list
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from omegaconf import OmegaConf

from rlzoo import registry
from rlzoo.config import option_files
from rlzoo.config.option_files import OptionSource
from rlzoo.config.overrides import Overrides, parse_line
from rlzoo.envs.games import UNPLAYABLE, atari_games
from rlzoo.errors import ConfigError, unknown

BUILT_IN = Path(__file__).parents[1] / "conf"
USE_TUNED = "use_tuned"  # in an experiment's file: false leaves out conf/tuned, as a published recipe must


class Experiment(NamedTuple):
    """What an experiment's file says, with the experiments that it builds on."""

    choices: dict[str, Any]  # group -> option
    values: dict[str, Any]
    use_tuned: bool = True


class Catalog:
    """The user's `config_dirs`, then each plugin's conf/, then rlzoo's. The first to have an option provides it.

    Use it within `opened`. It has a Hydra loader of its own, so it also works inside another Hydra application.
    """

    def __init__(self, config_dirs: Sequence[str | Path] = ()) -> None:
        if isinstance(config_dirs, str | Path):
            raise ConfigError(f"config_dirs takes a list of folders, such as [{str(config_dirs)!r}].")
        own_dirs = [Path(directory).expanduser().absolute() for directory in config_dirs]
        for directory in own_dirs:
            if not directory.is_dir():
                raise ConfigError(f"The config directory {directory} does not exist.")
        plugin_dirs = [Path(module.__file__ or "").with_name("conf") for module in registry.plugins()]
        self.added_dirs = [*own_dirs, *filter(Path.is_dir, plugin_dirs)]
        self.directories = [*self.added_dirs, BUILT_IN]

    def search_path(self) -> ConfigSearchPath:
        path = create_config_search_path(f"file://{BUILT_IN}")
        SourcesRegistry.instance().register(OptionSource)
        for directory in self.added_dirs:
            path.prepend("rlzoo", f"{OptionSource.scheme()}://{directory}", anchor="main")
        return path

    @contextmanager
    def opened(self) -> Iterator["Catalog"]:
        """Lend Hydra the options that have no file, and leave its global state as it was."""
        store, base = ConfigStore.instance(), version.VersionBase.instance()
        before, version_before = {group: store.repo.pop(group, None) for group in registry.PACKAGES}, base.version_base
        try:
            version.setbase("1.3")
            setup_globals()
            for game in atari_games():
                node = {"defaults": [{"override /preprocess": "atari"}], "env": {"name": "atari", "game": game}}
                store.store(game, node, group="env", package="_global_")
            for group in registry.PACKAGES:
                for name in registry.added_parts(group):
                    if not self.has(f"{group}/{name}"):
                        store.store(name, {name: {}} if group == "preprocess" else {"name": name}, group=group)
            yield self
        finally:
            base.version_base = version_before
            for group, options in before.items():
                store.repo.pop(group, None)
                store.repo.update({group: options} if options else {})

    def describe(self, group: str) -> dict[str, str]:
        """Return a line about each option but the games: its file's first comment, or its class's docstring."""
        added = registry.added_parts(group) if group in registry.PACKAGES else {}
        lines = {name: inspect.cleandoc(part.__doc__ or "").partition("\n")[0] for name, part in added.items()}
        for directory in reversed(self.directories):
            for file in option_files.listed(directory / group):
                lines[file.stem] = option_files.description(file)
        return dict(sorted(lines.items()))

    def has(self, option: str) -> bool:
        return any(option_files.find(directory, option) for directory in self.directories)

    def checked_choices(self, overrides: Overrides) -> dict[str, Any]:
        choices = {g: o for g, o in overrides.choices.items() if (g, o) != ("experiment", "none")}
        for group, option in choices.items():
            if isinstance(option, list) and group != "preprocess":
                raise ConfigError(f"{group} takes one option, not {option}. To sweep, use -m and no brackets.")
            for name in option if isinstance(option, list) else [option]:
                self.check(group, str(name))
        return choices

    def check(self, group: str, name: str) -> None:
        known = [*self.describe(group), *(atari_games() if group == "env" else ())]
        if group == "env" and name in UNPLAYABLE:
            raise ConfigError(f"ALE has the ROM of {name} but cannot play it.")
        if name not in known and not self.has(f"{group}/{name}"):
            error = unknown(group, name, known)
            looks_like_id = group == "env" and "-v" in name
            raise ConfigError(f"{error} For a Gymnasium id, use env=gym env.id={name}") if looks_like_id else error
        if group in registry.PACKAGES and (part := registry.added_parts(group).get(name)):
            files = (option_files.find(directory, f"{group}/{name}") for directory in self.directories)
            if next(filter(None, files), None) == BUILT_IN / group / f"{name}.yaml":
                raise ConfigError(f"{group}={name} is built in. Register {part.__name__} under another name.")

    def load(self, choices: dict[str, Any]) -> dict[str, Any]:
        """Return the merged YAML of the chosen options, unresolved."""
        with self._composing(choices) as (loader, files):
            config = loader._compose_config_from_defaults_list(files.defaults, loader.repository)
        values: Any = OmegaConf.to_container(config)
        if "experiment" in choices:
            values.pop(USE_TUNED, None)
        return values

    def experiment(self, choices: dict[str, Any]) -> Experiment:
        """Return the chosen experiment apart from the other layers. It is empty if none is chosen."""
        if "experiment" not in choices:
            return Experiment({}, {})
        with self._composing(choices) as (loader, files):
            own = [file for file in files.defaults if (file.config_path or "").startswith("experiment/")]
            values: Any = OmegaConf.to_container(loader._compose_config_from_defaults_list(own, loader.repository))
            sources: list[Any] = [loader.repository.load_config(file.config_path or "") for file in own]
        entries = [entry for source in sources for entry in source.defaults_list if entry.is_override()]
        chosen = {entry.group.lstrip("/"): entry.value for entry in entries}
        use_tuned = values.pop(USE_TUNED, True)
        if not isinstance(use_tuned, bool):
            raise ConfigError(f"{USE_TUNED} should be true or false, got {use_tuned!r}.")
        return Experiment({group: chosen[group] for group in registry.PACKAGES if chosen.get(group)}, values, use_tuned)

    def options(self, choices: dict[str, Any]) -> dict[str, Any]:
        """Return the option that each group comes to, as one option may choose others."""
        with self._composing(choices) as (_, files):
            return files.overrides.known_choices

    @contextmanager
    def _composing(self, choices: dict[str, Any]) -> Iterator[tuple[ConfigLoaderImpl, DefaultsList]]:
        """Hydra's own settings are left out. A run reads none, and they would take most of the time."""
        lines = [f"{group}=[{','.join(o)}]" if isinstance(o, list) else f"{group}={o}" for group, o in choices.items()]
        loader, overrides = ConfigLoaderImpl(self.search_path()), list(map(parse_line, lines))
        try:
            yield loader, create_defaults_list(loader.repository, "config", overrides, False, skip_missing=False)
        except ConfigError:
            raise
        except (HydraException, ValueError) as error:  # the latter is for a malformed defaults list
            cause = (str(error) or str(error.__cause__)).partition("Config search path")[0]
            raise ConfigError(f"Cannot compose {' '.join(lines)}: {' '.join(cause.split())}") from error
