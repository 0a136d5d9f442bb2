"""The settings that a run had in each of its launches. config.yaml holds only those of the last."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pydantic

from rlzoo.reports.commands import values_given
from rlzoo.reports.settings import UNSET, Settings, differing, flat

UNKNOWN = "?"


class Launch(pydantic.BaseModel):
    """As much of a line of launches.jsonl as a report relies on."""

    command: list[str]
    step: int = 0
    changes: dict[str, tuple[Any, Any]] | None = None  # from the launch before: the old value and the new


class Phase(NamedTuple):
    step: int  # from which the run had these settings
    settings: Settings


def phases(config: dict[str, Any], launches: Sequence[Launch], steps: int) -> list[Phase]:
    """Return the settings of each launch whose steps are among the run's `steps`, the earliest first."""
    settings = flat(config)
    if len(launches) < 2:
        return [Phase(0, settings)]
    last = Phase(0, settings)
    given = _given_so_far(launches)
    found: list[Phase] = []
    end = steps
    for index, launch in reversed(list(enumerate(launches))):
        if launch.step < end:  # or else it took no step, or the next launch went back to a checkpoint before it
            found.insert(0, Phase(launch.step, settings))
            end = launch.step
        if launch.changes is not None:
            settings = _before_changes(settings, launch.changes)
        elif index:
            settings = _before_command(settings, given[index - 1], given[index])
    return found or [last]


def _before_changes(settings: Settings, changes: dict[str, tuple[Any, Any]]) -> Settings:
    new_keys = flat({key: new for key, (_, new) in changes.items()}).keys() | changes.keys()
    kept = {key: value for key, value in settings.items() if key not in new_keys}
    return kept | flat({key: old for key, (old, _) in changes.items()})


def _given_so_far(launches: Sequence[Launch]) -> list[dict[str, list[str]]]:
    """Return the overrides in force at each launch: `resume=DIR` keeps the earlier ones, and `resume=auto` does not."""
    in_force: list[dict[str, list[str]]] = []
    for launch in launches:
        given = values_given(launch.command)
        keeps_earlier = in_force and given.get("resume") != ["auto"]
        in_force.append(in_force[-1] | given if keeps_earlier else given)
    return in_force


def _before_command(settings: Settings, earlier: dict[str, list[str]], later: dict[str, list[str]]) -> Settings:
    """Work out from two commands what a launch changed, for one that did not record it."""
    before = dict(settings)
    for key in earlier | later:
        old = earlier.get(key, [UNKNOWN])
        new = later.get(key, [])
        if old == new:
            continue
        if key not in settings and f"{key}.name" in settings:  # a group, whose option a config does not name
            option = settings.get(f"{key}.game", settings[f"{key}.name"])
            swapped = len(old) == 1 and option not in old and (option in new or len(new) == 1)
            if swapped and (key in earlier or f"{key}.game" in settings):  # a resume cannot change a part's name
                before[f"{key}.name"] = old[0]
        elif len(old) == 1:
            before[key] = old[0]
        elif settings.get(key) in new:  # a sweep, whose jobs took the folders in order
            before[key] = dict(zip(new, old, strict=False)).get(settings[key], UNKNOWN)
        elif settings.get(key) not in old:
            before[key] = UNKNOWN
    return {key: value for key, value in before.items() if value != UNSET or key in settings}


def over_time(history: Sequence[Phase]) -> Settings:
    """Return one value for each key, which for a key that changed reads `0.001→0.0003@50000`."""
    merged = dict(history[-1].settings)
    for key in changed_keys(history):
        value = history[0].settings.get(key, UNSET)
        merged[key] = value
        for step, settings in history[1:]:
            if settings.get(key, UNSET) != value:
                value = settings.get(key, UNSET)
                merged[key] += f"→{value}@{step}"
    return merged


def changed_keys(history: Sequence[Phase]) -> list[str]:
    return differing(phase.settings for phase in history) if len(history) > 1 else []
