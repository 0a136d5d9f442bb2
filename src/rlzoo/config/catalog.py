"""The options of each config group, from YAML files and from the registries."""

import copy
import inspect
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from rlzoo import registry
from rlzoo.config import hydra_adapter, option_files
from rlzoo.config.hydra_adapter import Composed
from rlzoo.config.option_files import BUILT_IN, GLOBAL, OptionFile
from rlzoo.config.overrides import Overrides, quoted
from rlzoo.envs.games import UNPLAYABLE, atari_games, option_for_atari_id
from rlzoo.errors import ConfigError, unknown

USE_TUNED = "use_tuned"  # in an experiment's file: false leaves out conf/tuned, as a published recipe must

Choices = dict[str, Any]  # each group's option, or for `preprocess` a list of them

# The last result for each set of choices. It is used again only if every file that went into it still reads the same.
_compositions: dict[tuple[str, ...], Composed] = {}


class Experiment(NamedTuple):
    """What an experiment's file says, with the experiments that it builds on."""

    choices: Choices
    values: dict[str, Any]
    use_tuned: bool = True


class Catalog:
    """The user's `config_dirs`, then each plugin's conf/, then rlzoo's. The first to have an option provides it.

    Atari games, Gymnasium ids and registered classes are options without files. A catalog reads each file once, so
    make a new one to see edits. `load`, `experiment` and `options` must be called within `opened`.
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
        self._files: dict[str, OptionFile | None] = {}

    @contextmanager
    def opened(self) -> Iterator["Catalog"]:
        with hydra_adapter.hydra_set_up():
            yield self

    # Which options there are

    def has(self, option: str) -> bool:
        """Return whether an option such as `algo/ppo` has a file."""
        return self._path(option) is not None

    def file(self, option: str) -> OptionFile | None:
        """Return an option's YAML, which is made up for a game, an id or a registered class that has no file."""
        if option not in self._files:
            path = self._path(option)
            self._files[option] = option_files.read(option, path) if path else _implied_file(option)
        return self._files[option]

    def names(self, group: str) -> list[str]:
        games = atari_games() if group == "env" else []
        return sorted({*self.describe(group), *games})

    def describe(self, group: str) -> dict[str, str]:
        """Return a line about each option but the games: its file's first comment, or its class's docstring."""
        lines = {}
        for name, part in _added_parts(group).items():
            lines[name] = inspect.cleandoc(part.__doc__ or "").partition("\n")[0]
        for directory in reversed(self.directories):
            for path in option_files.listed(directory / group):
                lines[path.stem] = option_files.description(path)
        return dict(sorted(lines.items()))

    def checked_choices(self, overrides: Overrides) -> Choices:
        choices = dict(overrides.choices)
        if choices.get("experiment") == "none":
            del choices["experiment"]
        for group, option in choices.items():
            if isinstance(option, list) and group != "preprocess":
                raise ConfigError(f"{group} takes one option, not {option}. To sweep, use -m and no brackets.")
            for name in option if isinstance(option, list) else [option]:
                self.check(group, str(name))
        return choices

    def check(self, group: str, name: str) -> None:
        """Refuse an option that does not exist, or that is ambiguous."""
        option = f"{group}/{name}"
        if group == "env" and name in UNPLAYABLE:
            raise ConfigError(f"ALE has the ROM of {name} but cannot play it.")
        if self.file(option) is None:
            raise self._unknown_env(name) if group == "env" else unknown(group, name, self.names(group))
        part = _added_parts(group).get(name)
        if part and self._path(option) == BUILT_IN / f"{option}.yaml":
            raise ConfigError(f"{group}={name} is built in. Register {part.__name__} under another name.")

    def _unknown_env(self, name: str) -> ConfigError:
        if game := option_for_atari_id(name):
            return ConfigError(
                f"Atari games go by their own names, which bring the usual preprocessing: use {game}. "
                f"For Gymnasium's raw frames, use env=gym env.id={name}"
            )
        options = self.names("env")
        spellings = _newest_gymnasium_ids() | {option.lower(): option for option in options}
        nearest = [spellings[match] for match in get_close_matches(name.lower(), spellings, n=1)]
        return unknown("env", name, nearest or options)

    def _path(self, option: str) -> Path | None:
        for directory in self.directories:
            if path := option_files.find(directory, option):
                return path
        return None

    # What chosen options say

    def load(self, choices: Choices) -> dict[str, Any]:
        """Return the merged YAML of the chosen options and the other groups' defaults, unresolved."""
        values = copy.deepcopy(self._composed(choices).values)
        if "experiment" in choices:
            values.pop(USE_TUNED, None)
        return values

    def experiment(self, choices: Choices) -> Experiment:
        """Return the chosen experiment apart from the other layers. It is empty if none is chosen."""
        if "experiment" not in choices:
            return Experiment({}, {})
        composed = self._composed(choices, merge_only="experiment/")
        values = copy.deepcopy(composed.values)
        use_tuned = values.pop(USE_TUNED, True)
        if not isinstance(use_tuned, bool):
            raise ConfigError(f"{USE_TUNED} should be true or false, got {use_tuned!r}.")
        own_choices = {group: option for group in registry.PACKAGES if (option := composed.overridden.get(group))}
        return Experiment(own_choices, values, use_tuned)

    def options(self, choices: Choices) -> Choices:
        """Return the option that each group comes to, as one option may choose others."""
        return dict(self._composed(choices).options)

    def _composed(self, choices: Choices, merge_only: str = "") -> Composed:
        lines = [_as_override(group, option) for group, option in choices.items()]
        key = (merge_only, *lines)
        known = _compositions.get(key)
        # In the order of Hydra's reading, so that a file which is no longer needed is not read.
        if known is None or any(self.file(option) != file for option, file in known.files.items()):
            known = _compositions[key] = hydra_adapter.compose(self, lines, merge_only)
        return known


def _as_override(group: str, option: str | list[str]) -> str:
    return f"{group}=[{','.join(option)}]" if isinstance(option, list) else f"{group}={quoted(str(option))}"


def _added_parts(group: str) -> dict[str, type]:
    return registry.added_parts(group) if group in registry.PACKAGES else {}


def _implied_file(option: str) -> OptionFile | None:
    """Return what the file of a registered class, an Atari game or a Gymnasium id would say."""
    group, _, name = option.partition("/")
    if name in _added_parts(group):
        values: dict[str, Any] = {name: {}} if group == "preprocess" else {"name": name}
        return OptionFile(option, option, json.dumps(values, ensure_ascii=False))
    if group == "env" and name in atari_games():
        values = {"defaults": [{"override /preprocess": "atari"}], "env": {"name": "atari", "game": name}}
        return OptionFile(option, option, f"# @package {GLOBAL}\n{json.dumps(values)}")
    if group == "env" and _is_gymnasium_id(name) and not option_for_atari_id(name):
        return OptionFile(option, option, json.dumps({"name": "gym", "id": name}, ensure_ascii=False))
    return None


def _is_gymnasium_id(name: str) -> bool:
    """Return whether a name is registered, or has a module or a version. Making its environment checks the rest."""
    import gymnasium  # here, so that listing the options stays quick

    return name in gymnasium.registry or bool(re.fullmatch(r"[\w./-]+(:[\w./-]+|-v\d+)", name))


def _newest_gymnasium_ids() -> dict[str, str]:
    """Return the latest version of each registered id, by its name in lower case."""
    import gymnasium

    specs = sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0)
    return {
        spec.name.lower(): spec.id for spec in specs if not spec.namespace and "ale_py" not in str(spec.entry_point)
    }
