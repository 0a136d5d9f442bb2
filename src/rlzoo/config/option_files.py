"""The YAML files of options, read as editors save them."""

import io
import re
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlzoo.envs.files import read_text
from rlzoo.errors import ConfigError
from rlzoo.registry import PACKAGES

BUILT_IN = Path(__file__).parents[1] / "conf"
SUFFIXES = (".yaml", ".yml")
MOST_CHARACTERS = 1_000_000
GLOBAL = "_global_"
# Outside rlzoo's own folder, a file of such a name is the root of the user's own Hydra application, not an option.
ROOTS = ("config", "sweep")
_PREAMBLE = re.compile(r"\s*(#|%|---|$)")
_PACKAGE = re.compile(r"(?:---)?\s*#\s*@package\s+(\S+)")


class OptionFile(NamedTuple):
    """An option's text at the time it was read. Two are equal only if they mean the same, so one can key a cache."""

    option: str  # such as algo/ppo
    origin: str  # what messages call it, usually its path
    text: str

    def package(self) -> str | None:
        """Return the section that the file's values go in, or None for that of its group.

        Hydra's own reader misses `# @package` after a BOM, a `---` or another comment.
        """
        for line in takewhile(_PREAMBLE.match, self.text.splitlines()):
            if header := _PACKAGE.match(line):
                return header[1]
        # An experiment has no section of its own.
        return GLOBAL if self.option.startswith("experiment/") else None

    def parse(self) -> DictConfig:
        try:
            config = OmegaConf.load(io.StringIO(self.text))
        except (yaml.YAMLError, OmegaConfBaseException, OSError) as error:  # the last is for a lone number
            cause = " ".join(str(error).replace('in "<file>", ', "at ").split())
            raise ConfigError(f"The config file {self.origin} is malformed: {cause}") from None
        if not isinstance(config, DictConfig):
            raise ConfigError(
                f"The config file {self.origin} holds a list, where it should hold keys and their values."
            )
        if self.package() == GLOBAL:
            self._check_sections(config)
        return config

    def _check_sections(self, config: DictConfig) -> None:
        for group, value in config.items_ex(resolve=False, keys=list(PACKAGES)):
            if not isinstance(value, DictConfig):
                raise ConfigError(
                    f"In {self.origin}, {group!s} takes settings, not {value!r}. "
                    f"To choose an option, list `override /{group!s}: OPTION` under `defaults`."
                )


def without_suffix(name: str) -> str:
    """Return the option that an entry of a defaults list names. Hydra lets it end in `.yaml`."""
    return re.sub(r"\.ya?ml$", "", name)


def find(directory: Path, option: str) -> Path | None:
    """Return the file of an option such as `algo/ppo`, if `directory` has it."""
    if option in ROOTS and directory != BUILT_IN:
        return None
    candidates = [directory / f"{option}{suffix}" for suffix in SUFFIXES]
    found = [path for path in candidates if path.is_file()]
    if len(found) > 1:
        raise ConfigError(f"{found[0]} and {found[1].name} define the same option. Remove one.")
    return found[0] if found else None


def read(option: str, path: Path) -> OptionFile:
    return OptionFile(option, str(path), read_text(path, "config file", MOST_CHARACTERS))


def listed(folder: Path) -> list[Path]:
    """Return a group's files, without hidden ones such as the `._NAME.yaml` that macOS leaves beside a copy."""
    return [path for path in folder.glob("[!.]*") if path.suffix in SUFFIXES and path.is_file()]


def description(path: Path) -> str:
    """Return a file's first comment. A file that is not text is refused only when it is chosen."""
    for line in path.read_text("utf-8-sig", "replace").splitlines():
        if line.startswith("# ") and "@package" not in line:
            return line.removeprefix("# ")
    return ""
