"""Command-line overrides, in Hydra's grammar."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from rlzoo.errors import ConfigError, unknown
from rlzoo.registry import PACKAGES

GROUPS = (*PACKAGES, "experiment")
PATH_KEYS = ("run_dir", "resume", "init_from", "checkpoint", "output", "hydra.run.dir", "hydra.sweep.dir")


def quoted(text: str) -> str:
    """Return text as the value of an override, whatever characters it holds."""
    return QuotedString(text, Quote.single).with_quotes()


def escaped(value: Any) -> Any:
    """Return plain values in a form that OmegaConf reads as they are. A saved `${oc.env:KEY}` must stay text."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [escaped(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def is_for_hydra(line: str) -> bool:
    """Return whether an override is of Hydra's own settings, such as its launcher."""
    return line.lstrip("+~").startswith(("hydra.", "hydra/"))


def with_path_quoted(line: str, *, sweep: bool = False) -> str:
    """Quote a path, which may hold characters that the grammar refuses or reads as a number."""
    key, _, value = line.partition("=")
    if key.lstrip("+") not in PATH_KEYS or value in ("", "null") or value[0] in "'\"{":
        return line
    paths = value.split(",") if sweep else [value]
    return f"{key}={','.join(map(quoted, paths))}"


@lru_cache(maxsize=4096)
def parse_line(line: str) -> Override:
    """Return one parsed override. Callers share it, and must not change it."""
    if "=" not in line and not line.startswith("~"):
        raise ConfigError(f"Expected an override such as 'seed=1', got {line!r}.")
    try:
        return OverridesParser.create().parse_overrides([line])[0]
    except HydraException as error:
        raise ConfigError(
            f"Cannot read the override {line}: {str(error).splitlines()[0]}. Quote values with special characters."
        ) from error


@dataclass
class Overrides:
    """A command's overrides, of two sorts: `algo=ppo` chooses an option, and `algo.clip=0.1` sets a value."""

    choices: dict[str, Any] = field(default_factory=dict)  # each group's option, or a list of them
    values: list[Override] = field(default_factory=list)  # in order, with deletions such as ~preprocess.flatten

    @staticmethod
    def parse(lines: Iterable[str]) -> "Overrides":
        overrides = Overrides()
        for line in lines:
            if not isinstance(line, str):
                raise ConfigError(f"Expected overrides such as 'seed=1', each as an argument of its own, got {line!r}.")
            override = parse_line(with_path_quoted(line.replace("hydra.run.dir=", "run_dir=", 1)))
            key = override.key_or_group
            if override.is_sweep_override():
                raise ConfigError(f"{line} is a sweep. Add -m to run one, or write a list as {key}=[a,b].")
            if override.is_hydra_override():
                raise ConfigError(f"{key} has an effect only in a sweep, with -m. A run's folder is set by run_dir.")
            if key in GROUPS and override.is_delete():
                overrides.choices[key] = "none"
            elif key in GROUPS and not isinstance(override.value(), dict):
                overrides.choices[key] = override.value() if override.value() is not None else "none"
            else:
                overrides.values.append(override)
        return overrides

    def get(self, key: str) -> Any:
        """Return the last value given for `key`, or None."""
        return next((item.value() for item in reversed(self.values) if item.key_or_group == key), None)

    def assignments(self) -> list[Override]:
        """Return `values` without the deletions."""
        return [override for override in self.values if not override.is_delete()]

    def apply(self, config: dict[str, Any]) -> None:
        """Set the values in a plain config. A `+` makes no difference: the schemas decide which keys exist."""
        for override in self.values:
            *parents, leaf = override.key_or_group.split(".")
            node = config
            for name in parents:
                if node.get(name) is None:
                    node[name] = {}
                node = node[name]
                if not isinstance(node, dict):
                    raise ConfigError(f"Cannot apply {override.input_line}: '{name}' has no keys. Set it whole.")
            if not override.is_delete():
                node[leaf] = merged(node.get(leaf), override.value())
            elif leaf in node:
                del node[leaf]
            else:
                raise unknown("key", leaf, node, "".join(f"{name}." for name in parents))


def merged(under: Any, over: Any) -> Any:
    """Return `over` laid on `under`, dictionaries key by key."""
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: merged(under.get(key), value) for key, value in over.items()}
