"""Errors whose message is all that a user needs. The command prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_LISTED = 30  # options in one message


class RlzooError(Exception):
    """The base of rlzoo's own errors."""


class ConfigError(RlzooError, ValueError):
    """The settings or files given cannot work."""


class UnknownKey(ConfigError):
    """A setting that its section does not have."""

    key: str  # its whole path, such as algo.lr
    value: object


class RunError(RlzooError, RuntimeError):
    """A run could not go on."""


def unknown(what: str, name: str, known: Iterable[str], prefix: str = "") -> ConfigError:
    """Return the error for a name that is not among `known`, with the nearest one that is."""
    by_lower_case = {option.lower(): option for option in sorted(known)}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.6)
    if nearest:
        hint = f"Did you mean '{prefix}{by_lower_case[nearest[0]]}'?"
    else:
        options = list(by_lower_case.values())
        listed = ", ".join(options[:MOST_LISTED]) or "nothing"
        ending = ", ..." if len(options) > MOST_LISTED else "."
        hint = f"Choose from: {listed}{ending}"
    return ConfigError(f"Unknown {what} '{prefix}{name}'. {hint}")


def missing_extra(user: str, extra: str) -> ConfigError:
    """Return the error for a feature, named by `user`, whose optional libraries are not installed."""
    return ConfigError(f"{user} needs the {extra} extra. In rlzoo's clone: pip install -e '.[{extra}]'")
