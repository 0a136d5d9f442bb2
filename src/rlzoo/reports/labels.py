"""Short names that still tell different settings apart."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

from rlzoo.reports.settings import Settings, differing

LONGEST_VALUE = 32


class Variant(NamedTuple):
    name: str
    settings: Settings
    scope: Hashable = None  # variants of different scopes may share a label: a method's defaults follow its task


def label(variants: Sequence[Variant], preferred: Collection[str] = ()) -> list[str]:
    """Return each variant's name, with as few `key=value` as it takes to tell it from the others of its scope.

    A key that separates two variants in one scope is written for their namesakes in every scope, so that labels match
    across the tasks of a sweep, even one with jobs missing.
    """
    namesakes = defaultdict(list)
    for index, variant in enumerate(variants):
        namesakes[variant.name].append(index)
    labels = {
        index: text
        for name, indices in namesakes.items()
        for index, text in _refined(name, {index: variants[index] for index in indices}, preferred)
    }
    return [labels[index] for index in range(len(variants))]


def _refined(text: str, variants: dict[int, Variant], preferred: Collection[str]) -> Iterator[tuple[int, str]]:
    """Yield each variant's index and label, adding to `text` the cheapest key that separates any, again and again."""
    scopes = defaultdict(list)
    for variant in variants.values():
        scopes[variant.scope].append(variant.settings)
    keys = dict.fromkeys(key for rivals in scopes.values() for key in differing(rivals))
    if not keys:
        yield from ((index, text) for index in variants)
        return

    def cost(key: str) -> tuple[int, ...]:
        cells = Counter((variant.scope, variant.settings.get(key)) for variant in variants.values())
        values = {value for _, value in cells}
        still_confused = sum(count * (count - 1) for count in cells.values())
        length = len(key) + max(len(value or "") for value in values)
        return key not in preferred, not key.endswith(".name"), still_confused, len(values), length

    key = min(keys, key=cost)
    branches: dict[str | None, dict[int, Variant]] = defaultdict(dict)
    for index, variant in variants.items():
        branches[variant.settings.get(key)][index] = variant
    for number, (value, branch) in enumerate(branches.items(), 1):
        if value is not None and len(value) > LONGEST_VALUE:
            value = f"…{value[8 - LONGEST_VALUE :]}#{number}"  # numbered, since two may end alike
        addition = "" if value is None else f" {key.removesuffix('.name')}={value}"
        yield from _refined(text + addition, branch, preferred)
