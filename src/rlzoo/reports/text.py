"""Numbers as text, and the templates, which escape whatever they are given."""

import math
from functools import cache
from typing import Any

import jinja2

from rlzoo.reports.statistics import Estimate

NOTHING = "\N{EN DASH}"


def number(value: float | None) -> str:
    """Return a number to about four significant digits."""
    if value is None or math.isnan(value):
        return NOTHING
    size = abs(value)
    if 0 < size < 0.01:
        return f"{value:.2g}"
    decimals = sum(size < limit for limit in (10, 100, 1000))
    return f"{value:,.{decimals}f}"


def interval(estimate: Estimate | None) -> str:
    if estimate is None or math.isnan(estimate.low):
        return NOTHING
    return f"{number(float(estimate.low))} to {number(float(estimate.high))}"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rlzoo.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "interval": interval, "counted": count, "whole": "{:,.0f}".format}
    return environment
