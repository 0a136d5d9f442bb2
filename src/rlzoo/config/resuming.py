"""Which settings a run must keep, to go on from saved state."""

import copy
from collections.abc import Iterator
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

from rlzoo import registry, schema
from rlzoo.config.run import NAMED_GROUPS, RunConfig, schema_of
from rlzoo.envs import files
from rlzoo.errors import ConfigError
from rlzoo.runs.layout import Folders
from rlzoo.spaces import MASK

AUTO = "auto"  # as `resume`: continue the run in `run_dir` if there is one, and otherwise start it

Values = dict[str, Any]

# The former and the present value of each setting that shapes a network, and whose default has changed.
_CHANGED_DEFAULTS = {"pad_images": (False, True), "action_mask": (None, MASK)}


class Change(NamedTuple):
    key: str
    saved: Any
    wanted: Any


def with_moved_files(saved: Values, checkpoint: Path) -> Values:
    """Return a checkpoint's config with the environments' files found again, if they have moved along with the run."""
    old_folder = saved.get("run_dir")
    holders = [folder.parent for folder in checkpoint.resolve().parents if folder.name == Folders.CHECKPOINTS]
    if not (isinstance(old_folder, str) and holders):
        return saved
    new_folder = holders[0]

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
    teachers = [config["curriculum"].get("teacher") or {} for config in (saved, wanted)]
    sections = [
        (saved["network"], wanted["network"]),
        (saved["intrinsic"], wanted["intrinsic"]),
        (teachers[0].get("network", {}), teachers[1].get("network", {})),
    ]
    for old, new in sections:
        for key, (former, present) in _CHANGED_DEFAULTS.items():
            if key in old and old[key] == former and new.get(key, present) == present:
                new[key] = former
    return wanted


def check_resumable(saved: Values, wanted: Values) -> None:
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
    for part in [registry.lookup(group, name)] if name else registry.parts(group).values():
        yield from _in_section(schema_of(part), saved, wanted, f"{key}.", all_fixed=group == "network")


def _in_run(saved: Values, wanted: Values) -> Iterator[Change]:
    for group in NAMED_GROUPS:
        if group != "backend":  # which only decides where the work is done
            yield from part_changes(group, saved[group], wanted[group], group)
    yield from _in_section(RunConfig, saved, wanted, "")
    before, after = saved["preprocess"], wanted["preprocess"]
    if list(before) != list(after):
        yield Change("preprocess", list(before), list(after))
        return
    for key in after:
        old, new = ({"name": key} | side[key] for side in (before, after))
        yield from part_changes("preprocess", old, new, f"preprocess.{key}")


def _is_same(old: Any, new: Any) -> bool:
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_is_same, old, new))
    return old == new or (isinstance(old, str) and isinstance(new, str) and files.is_moved(old, new))


def _in_section(
    settings: type, saved: Values, wanted: Values, prefix: str, all_fixed: bool = False
) -> Iterator[Change]:
    hints, defaults = get_type_hints(settings, include_extras=True), schema.defaults(settings)
    saved, wanted = defaults | saved, defaults | wanted
    for name in schema.keys(settings):
        key, old, new = prefix + name, saved.get(name), wanted.get(name)
        if _is_same(old, new):
            continue
        marks = getattr(hints[name], "__metadata__", ())
        hint, fixed = get_args(hints[name])[0] if marks else hints[name], all_fixed or schema.FIXED in marks
        section = next((option for option in (hint, *get_args(hint)) if is_dataclass(option)), None)
        if group := next((mark.group for mark in marks if isinstance(mark, schema.PartOf)), None):
            yield from part_changes(group, saved[name], wanted[name], key)
        elif not (isinstance(section, type) and isinstance(old, dict) and isinstance(new, dict)):
            yield from [Change(key, old, new)] if fixed else []
        elif get_origin(hint) is not dict:
            yield from _in_section(section, old, new, f"{key}.", all_fixed)
        elif fixed and list(old) != list(new):
            yield Change(key, list(old), list(new))
        else:
            for entry in (entry for entry in new if entry in old):
                yield from _in_section(section, old[entry], new[entry], f"{key}.{entry}.", all_fixed)
