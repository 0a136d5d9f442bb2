"""The options of each config group, from YAML files and from the registries."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.defaults_list import DefaultsList, create_defaults_list
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from omegaconf import OmegaConf

from rlzoo import registry
from rlzoo.config.overrides import Overrides, parse_line
from rlzoo.errors import ConfigError, unknown
from rlzoo.games import UNPLAYABLE, atari_games

BUILT_IN = Path(__file__).parents[1] / "conf"


class Catalog:
    """rlzoo's conf/, then each plugin's, then the user's `config_dirs`. Use it within `opened`.

    It has a Hydra loader of its own, so it also works inside another Hydra application.
    """

    def __init__(self, config_dirs: Sequence[str | Path] = ()) -> None:
        for directory in config_dirs:
            if not Path(directory).is_dir():
                raise ConfigError(f"The config directory {directory} does not exist.")
        plugin_dirs = [Path(module.__file__ or "").with_name("conf") for module in registry.plugins()]
        self.directories = [BUILT_IN, *filter(Path.is_dir, plugin_dirs), *(Path(d).absolute() for d in config_dirs)]

    def search_path(self) -> ConfigSearchPath:
        path = create_config_search_path(f"file://{BUILT_IN}")
        for directory in self.directories[1:]:
            path.prepend("rlzoo", f"file://{directory}", anchor="schema")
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
            for file in (directory / group).glob("*.yaml"):
                comments = (line for line in file.read_text("utf-8").splitlines() if line.startswith("# "))
                lines[file.stem] = next((line[2:] for line in comments if "@package" not in line), "")
        return dict(sorted(lines.items()))

    def has(self, option: str) -> bool:
        return any((directory / f"{option}.yaml").exists() for directory in self.directories)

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

    def load(self, choices: dict[str, Any]) -> dict[str, Any]:
        """Return the merged YAML of the chosen options, unresolved."""
        with self._composing(choices) as (loader, files):
            config = loader._compose_config_from_defaults_list(files.defaults, loader.repository)
        values: Any = OmegaConf.to_container(config)
        return values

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
        except (HydraException, yaml.YAMLError) as error:
            cause = str(error) or str(error.__cause__)
            raise ConfigError(
                f"Cannot compose {' '.join(lines)}: {cause.partition('Config search path')[0].strip()}"
            ) from error
