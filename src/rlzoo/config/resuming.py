"""Which settings a run must keep, to go on from saved state."""

import copy
from collections.abc import Iterator
from dataclasses import is_dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

from rlzoo import registry, schema
from rlzoo.config.run import NAMED_GROUPS, RunConfig, schema_of
from rlzoo.envs import files
from rlzoo.errors import ConfigError
from rlzoo.runs.layout import Folders
from rlzoo.spaces import MASK

AUTO = "auto"  # as `resume`: continue the run in `run_dir` if there is one, and otherwise start it

Values = dict[str, Any]

# The former and the present value of each setting that shapes a network, and whose default has changed.
_CHANGED_DEFAULTS = {"pad_images": (False, True), "action_mask": (None, MASK), "activation": ("elu", "tanh")}


class Change(NamedTuple):
    key: str
    saved: Any
    wanted: Any


def with_moved_files(saved: Values, checkpoint: Path) -> Values:
    """Return a checkpoint's config with the environments' files found again, if they have moved along with the run."""
    old_folder = saved.get("run_dir")
    run_folders = [folder.parent for folder in checkpoint.resolve().parents if folder.name == Folders.CHECKPOINTS]
    if not (isinstance(old_folder, str) and run_folders):
        return saved
    new_folder = run_folders[0]

    def followed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: followed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [followed(item) for item in value]
        return files.followed(value, Path(old_folder), new_folder) if isinstance(value, str) else value

    return saved | {section: followed(saved[section]) for section in ("env", "test")}


def with_saved_forms(saved: Values, wanted: Values) -> Values:
    """Return the config that `resume=auto` wants, but with the network's form kept where a default has changed since.

    The command that started a run under an earlier release must still continue it.
    """
    wanted = copy.deepcopy(wanted)
    if saved["network"].get("raw_encoder") and wanted["network"].get("raw_encoder") is False:
        # Such a network once went without the kind's default layers too.
        wanted["network"] = saved["network"] | {"name": wanted["network"]["name"]}
    for old, new in zip(_network_sections(saved), _network_sections(wanted), strict=True):
        for key, (former, present) in _CHANGED_DEFAULTS.items():
            if key in old and old[key] == former and new.get(key, present) == present:
                new[key] = former
    return wanted


def _network_sections(config: Values) -> list[Values]:
    teacher = config["curriculum"].get("teacher") or {}
    return [config["network"], config["intrinsic"], teacher.get("network", {})]


def check_resumable(saved: Values, wanted: Values) -> None:
    """Refuse a change to a setting that the saved state depends on."""
    if change := next(_in_run(saved, wanted), None):
        raise ConfigError(
            f"A resumed run cannot change {change.key} from {change.saved} to {change.wanted}. "
            "To start a new run from these weights, use init_from."
        )


def part_changes(group: str, saved: Values, wanted: Values, key: str) -> Iterator[Change]:
    """Yield the changes to a part's name and to its `Fixed` settings."""
    if (name := wanted.get("name")) != saved.get("name"):
        yield Change(f"{key}.name", saved.get("name"), name)
        return
    # Settings without a name are laid on another player's, whose part could be any.
    parts = [registry.lookup(group, name)] if name else list(registry.parts(group).values())
    for part in parts:
        yield from _in_section(schema_of(part), saved, wanted, f"{key}.", all_fixed=group == "network")


def _in_run(saved: Values, wanted: Values) -> Iterator[Change]:
    for group in NAMED_GROUPS:
        if group not in ("backend", "tracker"):  # which only decide where the work is done and shown
            yield from part_changes(group, saved[group], wanted[group], group)
    yield from _in_section(RunConfig, saved, wanted, "")
    before = saved["preprocess"]
    after = wanted["preprocess"]
    if list(before) != list(after):
        yield Change("preprocess", list(before), list(after))
        return
    for key in after:
        default_name = {"name": key}
        yield from part_changes(
            "preprocess", default_name | before[key], default_name | after[key], f"preprocess.{key}"
        )


def _is_same(old: Any, new: Any) -> bool:
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_is_same, old, new))
    return old == new or (isinstance(old, str) and isinstance(new, str) and files.is_moved(old, new))


def _in_section(
    settings: type, saved: Values, wanted: Values, prefix: str, all_fixed: bool = False
) -> Iterator[Change]:
    """Yield the changes to the `Fixed` fields of the dataclass `settings`, and to those of its sections."""
    hints = get_type_hints(settings, include_extras=True)
    defaults = schema.defaults(settings)
    for name in schema.keys(settings):
        old = saved.get(name, defaults.get(name))
        new = wanted.get(name, defaults.get(name))
        if not _is_same(old, new):
            yield from _in_field(hints[name], Change(prefix + name, old, new), all_fixed)


def _in_field(hint: Any, change: Change, all_fixed: bool) -> Iterator[Change]:
    """Yield what is forbidden in a change to one field, whose type is `hint`."""
    key, old, new = change
    marks: list[Any] = []
    if get_origin(hint) is Annotated:
        hint, *marks = get_args(hint)
    for mark in marks:
        if isinstance(mark, schema.PartOf):
            yield from part_changes(mark.group, old, new, key)
            return

    is_fixed = all_fixed or schema.FIXED in marks
    section = next((option for option in (hint, *get_args(hint)) if is_dataclass(option)), None)
    if not (isinstance(section, type) and isinstance(old, dict) and isinstance(new, dict)):
        if is_fixed:  # a plain value, or a section that has come or gone
            yield change
    elif get_origin(hint) is not dict:
        yield from _in_section(section, old, new, f"{key}.", all_fixed)
    elif is_fixed and list(old) != list(new):  # a dictionary of sections, whose names are fixed
        yield Change(key, list(old), list(new))
    else:
        for entry in new:
            if entry in old:
                yield from _in_section(section, old[entry], new[entry], f"{key}.{entry}.", all_fixed)
