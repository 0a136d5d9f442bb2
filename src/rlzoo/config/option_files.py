"""The YAML files of users' and plugins' options, as editors save them."""

import io
import re
from itertools import takewhile
from pathlib import Path

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlzoo.envs.files import read_text
from rlzoo.errors import ConfigError
from rlzoo.registry import PACKAGES

SUFFIXES = (".yaml", ".yml")
LARGEST_FILE = 1_000_000
GLOBAL = "_global_"
# A file of such a name beside the groups' folders is the root of the user's own Hydra application, not an option.
ROOTS = ("config", "sweep")
_PREAMBLE = re.compile(r"\s*(#|%|---|$)")
_PACKAGE = re.compile(r"(?:---)?\s*#\s*@package\s+(\S+)")


def find(directory: Path, option: str) -> Path | None:
    """Return the file of an option such as `algo/ppo`, if `directory` has it."""
    found = [path for suffix in SUFFIXES if (path := directory / f"{option}{suffix}").is_file()]
    if len(found) > 1:
        raise ConfigError(f"{found[0]} and {found[1].name} define the same option. Remove one.")
    return found[0] if found else None


def listed(folder: Path) -> list[Path]:
    """Return a group's files, without hidden ones such as the `._NAME.yaml` that macOS leaves beside a copy."""
    return [path for path in folder.glob("[!.]*") if path.suffix in SUFFIXES and path.is_file()]


def description(path: Path) -> str:
    """Return a file's first comment. A file that is not text is refused only when it is chosen."""
    comments = (line for line in path.read_text("utf-8-sig", "replace").splitlines() if line.startswith("# "))
    return next((line[2:] for line in comments if "@package" not in line), "")


class OptionSource(FileConfigSource):
    """Hydra's own reader skips `.yml` files, and misses `# @package` after a BOM, a `---` or another comment."""

    @staticmethod
    def scheme() -> str:
        return "rlzoo"

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path) is not None

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        folder = Path(self.path, config_path)
        groups = [path.name for path in folder.iterdir() if path.is_dir()]
        options = [path.stem for path in listed(folder)]
        by_filter = {ObjectType.GROUP: groups, ObjectType.CONFIG: options, None: groups + options}
        return sorted(set(by_filter[results_filter]))

    def load_config(self, config_path: str) -> ConfigResult:
        path = self._file(config_path)
        assert path, "Hydra asks is_config first"
        text = read_text(path, "config file", LARGEST_FILE)
        config = _parsed(path, text)
        package = _package(text)
        if package is None and config_path.startswith("experiment/"):
            package = GLOBAL  # an experiment has no section of its own
        if package == GLOBAL:
            _check_sections(path, config)
        return ConfigResult(self.provider, self.full_path(), config, {"package": package})

    def _file(self, config_path: str) -> Path | None:
        option = re.sub(r"\.ya?ml$", "", config_path)
        return None if option in ROOTS else find(Path(self.path), option)


def _parsed(path: Path, text: str) -> DictConfig:
    try:
        config = OmegaConf.load(io.StringIO(text))
    except (yaml.YAMLError, OmegaConfBaseException, OSError) as error:  # the last is for a lone number
        cause = " ".join(str(error).replace('in "<file>", ', "at ").split())
        raise ConfigError(f"The config file {path} is malformed: {cause}") from None
    if not isinstance(config, DictConfig):
        raise ConfigError(f"The config file {path} holds a list, where it should hold keys and their values.")
    return config


def _package(text: str) -> str | None:
    headers = map(_PACKAGE.match, takewhile(_PREAMBLE.match, text.splitlines()))
    return next((header[1] for header in headers if header), None)


def _check_sections(path: Path, config: DictConfig) -> None:
    for group, value in config.items_ex(resolve=False, keys=list(PACKAGES)):
        if not isinstance(value, DictConfig):
            raise ConfigError(
                f"In {path}, {group!s} takes settings, not {value!r}. "
                f"To choose an option, list `override /{group!s}: OPTION` under `defaults`."
            )
