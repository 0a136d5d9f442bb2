"""What a command's overrides ask for: its values, in the form of a run's settings."""

from collections.abc import Iterable
from contextlib import suppress

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from rlzoo.reports.settings import UNSET, as_text, flat


def values_given(words: Iterable[str]) -> dict[str, list[str]]:
    """Return each key's value, or its several in a sweep. Words that are not overrides are passed over."""
    values: dict[str, list[str]] = {}
    for word in words:
        if word.startswith("-") or word.lstrip("+~").startswith(("hydra.", "hydra/")):
            continue
        with suppress(HydraException):
            values |= _values_of(word)
    return values


def _values_of(word: str) -> dict[str, list[str]]:
    (override,) = OverridesParser.create().parse_overrides([word])
    key = override.key_or_group
    if override.is_delete():
        return {key: [UNSET]}
    if override.is_discrete_sweep():
        choices = [f"{key}={text}" for text in override.sweep_string_iterator()]
        return {key: [as_text(choice.value()) for choice in OverridesParser.create().parse_overrides(choices)]}
    if isinstance(override.value(), dict) and key != "preprocess":
        return {name: [text] for name, text in flat({key: override.value()}).items()}
    return {key: [as_text(override.value())]}
