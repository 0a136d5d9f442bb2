"""The jobs that a sweep's overrides stand for."""

from collections.abc import Mapping, Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser

from rlzoo.config import hydra_adapter


def with_params(params: Mapping[Any, Any] | None, lines: Sequence[str]) -> list[str]:
    """Return the overrides that a sweeper goes by: `hydra.sweeper.params`, and then the command's own."""
    return [*(f"{key}={value}" for key, value in (params or {}).items()), *lines]


def grid(lines: list[str]) -> list[list[str]]:
    """Return each job's overrides, as Hydra's basic sweeper writes and orders them."""
    return hydra_adapter.combinations(OverridesParser.create().parse_overrides(lines))
