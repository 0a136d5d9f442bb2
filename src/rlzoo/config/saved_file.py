"""Reading a run's config.yaml, which someone may have edited, or an earlier release written."""

import re
from pathlib import Path
from typing import Any

import yaml

from rlzoo import schema
from rlzoo.config.hints import explaining_unknown_keys
from rlzoo.config.option_files import MOST_CHARACTERS
from rlzoo.config.resuming import with_moved_files
from rlzoo.config.run import NAMED_GROUPS, RunConfig
from rlzoo.envs.files import read_text
from rlzoo.errors import ConfigError
from rlzoo.runs import migrations
from rlzoo.runs.layout import Files, Folders

Values = dict[str, Any]


def read_settings(source: str | Path) -> Values:
    """Return the settings in a config.yaml, or in that of a run's folder, without that run's place."""
    path = Path(source).expanduser()
    if path.is_dir():
        path = path / Files.CONFIG
    written = _parsed(path)
    # The defaults are those of the settings that a file from an earlier release lacks.
    saved = schema.defaults(RunConfig) | written
    for group in (*NAMED_GROUPS, "preprocess"):
        if not isinstance(saved.get(group), dict):
            raise ConfigError(
                f"{path} is not a run's whole config: it has no section of settings for {group}. "
                "A file of a few settings is an experiment, for --config-dir."
            )
    with explaining_unknown_keys(saved):
        saved = schema.plain(schema.parse(RunConfig, saved))
    if "tracker" not in written and "pad_images" not in written["network"]:  # neither was in format 2
        _upgrade_format_2(saved, path)
    # Files that moved with the run are found as they are for a checkpoint of it.
    saved = with_moved_files(saved, path.parent / Folders.CHECKPOINTS / path.name)
    return saved | {"run_dir": None, "resume": None}


def _parsed(path: Path) -> Values:
    text = read_text(path, "config file", MOST_CHARACTERS)
    try:
        values = yaml.load(text, _PlainLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(re.sub(r'in "<unicode string>", (.*):\n.*\n *\^', r"at \1", str(error)).split())
        raise ConfigError(f"The config file {path} is malformed: {cause}") from None
    if not isinstance(values, dict):
        raise ConfigError(f"The config file {path} should hold keys and their values.")
    return values


def _upgrade_format_2(config: Values, path: Path) -> None:
    """Change the config as that of a checkpoint would be, so that it builds the same networks."""
    checkpoint = {"format": 2, "config": config, "progress": {"steps": 0}, "players": {}, "rng": None}
    try:
        migrations.upgrade(checkpoint)
    except (KeyError, TypeError, AttributeError) as error:
        raise ConfigError(f"{path} is from an earlier release, and a setting is missing or wrong: {error}.") from error


class _PlainLoader(yaml.SafeLoader):
    """Reads only numbers, text, lists and dictionaries. OmegaConf's loader would take `${` for an interpolation."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        # A few lines of aliases can stand for gigabytes.
        if isinstance(event, yaml.AliasEvent) or event.tag:
            raise yaml.MarkedYAMLError(problem="aliases and tags are not read", problem_mark=event.start_mark)
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:  # PyYAML would drop the first value
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return mapping


# As on the command line, 1e-4 is a number and a date is text.
_PlainLoader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), None)
_PlainLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
