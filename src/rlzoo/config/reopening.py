"""Laying overrides on a saved run's config, to resume the run, to run it again or to use its agent."""

from pathlib import Path
from typing import Any

from rlzoo import registry
from rlzoo.config.catalog import Catalog
from rlzoo.config.checking import checked
from rlzoo.config.overrides import Overrides, escaped, merged
from rlzoo.config.resuming import AUTO, check_resumable, with_moved_files
from rlzoo.config.run import NAMED_GROUPS, choose
from rlzoo.config.saved_file import read_settings
from rlzoo.config.trust import check_trusted
from rlzoo.errors import ConfigError
from rlzoo.runs import checkpoints

# Their options set keys of other groups too, and name the method.
METHOD_GROUPS = ("algo", "intrinsic", "curriculum")


def resumed(catalog: Catalog, run_dir: str, overrides: Overrides) -> dict[str, Any]:
    """Return the checked settings with which the run in `run_dir` goes on."""
    folder = Path(run_dir).expanduser()
    if folder.is_file():
        raise ConfigError(
            f"resume takes a run's folder. To start from the weights in one file, use init_from={run_dir}"
        )
    checkpoint = checkpoints.find(run_dir)
    saved = with_moved_files(checkpoints.read(checkpoint, lazily=True)["config"], checkpoint)
    values = overridden(catalog, saved | {"run_dir": None}, overrides)

    if values["run_dir"] and Path(values["run_dir"]).expanduser().resolve() != folder.resolve():
        raise ConfigError("A resumed run stays in its folder. To branch from it in another run_dir, use init_from.")
    check_resumable(saved, values)
    _check_cluster_is_trusted(values, overrides)
    _check_tracker_is_trusted(values, overrides)
    return values | {"run_dir": run_dir}


def rerun(catalog: Catalog, file: str | Path, overrides: Overrides) -> dict[str, Any]:
    """Return the checked settings of a new run that starts from a saved config.yaml."""
    if overrides.get("resume") not in (None, AUTO):
        raise ConfigError("--config starts a new run, and resume=RUN_DIR continues an old one. Leave out one of them.")
    for group in METHOD_GROUPS:
        if group in overrides.choices:
            raise ConfigError(
                f"{group}= chooses another method, whose defaults a saved config would hide. "
                f"Change single keys, as in {group}.KEY=VALUE, or leave out --config."
            )
    values = overridden(catalog, read_settings(file), overrides)
    _check_cluster_is_trusted(values, overrides)
    _check_tracker_is_trusted(values, overrides)
    return values


def overridden(catalog: Catalog, saved: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    """Return a saved config with the overrides applied, checked. Its own `trust` counts for nothing."""
    values = escaped(saved) | {"trust": False}
    choices = catalog.checked_choices(overrides)
    if "experiment" in choices:
        raise ConfigError("A saved run already holds its settings, so experiment= cannot be applied to it.")
    for group, option in choices.items():
        chosen = catalog.load({group: option})[group]
        values[group] = merged(values[group], chosen) if _still_apply(group, values[group], chosen) else chosen
    for group in NAMED_GROUPS:
        if not _is_registered(group, values[group]) and not overrides.get(f"{group}.name"):
            raise ConfigError(
                f"Unknown {group} '{values[group].get('name')}' in this run's config. "
                "Install its plugin, or in Python import the module that registers it first."
            )
    values = checked(values, overrides)
    check_trusted(saved, values)
    return values


def _check_cluster_is_trusted(values: dict[str, Any], overrides: Overrides) -> None:
    address = values["backend"].get("address")
    if address and not (overrides.get("backend.address") or values["trust"]):
        raise ConfigError(
            f"This run's config would join the cluster at {address}, whose answers can run code here. "
            "Name backend.address yourself, or add trust=true."
        )


def _check_tracker_is_trusted(values: dict[str, Any], overrides: Overrides) -> None:
    """Refuse to send a run to a server or a team that the user's own overrides do not name."""
    tracker, settings = choose("tracker", values["tracker"])
    destination = tracker.destination(settings)
    if not destination or values["trust"]:
        return
    holders = [f"tracker.{name}" for name, value in values["tracker"].items() if value == destination]
    if not holders or not all(overrides.get(key) for key in holders):
        naming = " and ".join(holders) or "it"
        raise ConfigError(
            f"This run's config would send its results to {destination}. "
            f"Name {naming} yourself, or add trust=true, or choose tracker=none."
        )


def _still_apply(group: str, saved: dict[str, Any], chosen: dict[str, Any]) -> bool:
    """Return whether a group's saved settings are kept under a newly chosen option."""
    if group == "preprocess":
        return set(saved) == set(chosen)
    if group == "env" and saved.get("name") != chosen.get("name"):
        return False
    return bool(chosen) and _is_registered(group, saved)


def _is_registered(group: str, section: dict[str, Any]) -> bool:
    return section.get("name") in registry.parts(group)
