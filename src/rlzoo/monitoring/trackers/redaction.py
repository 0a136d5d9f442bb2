"""Taking passwords and tokens out of what a tracker is sent."""

import os
import re
from typing import Any

HIDDEN = "<hidden>"
SHORTEST_SECRET = 8  # characters. A shorter value of a variable could be part of any text by chance.

_SECRET_NAME = re.compile(
    r"password|passwd|passphrase|secret|credential|authorization|cookie"
    r"|(token|apikey|(api|access|private|licen[cs]e)_key|(?<![a-z])auth)(?![a-z])"
)
_KEY_NAME = re.compile(r"(^|_)key$")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")
_ASSIGNMENT = re.compile(r"(?<![\w-])([\w-]+)=([^\s&;]+)")  # as in a URL's query, or a command's options


def redacted(value: Any, *, in_kwargs: bool = False) -> Any:
    """Return a copy of plain settings, without those whose names or forms show them to be secrets."""
    if isinstance(value, dict):
        return {
            name: HIDDEN
            if item is not None and _is_secret(str(name), or_a_key=in_kwargs)
            else redacted(item, in_kwargs=in_kwargs or name == "kwargs")
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [redacted(item, in_kwargs=in_kwargs) for item in value]
    return redacted_text(value) if isinstance(value, str) else value


def redacted_text(text: str) -> str:
    """Hide a URL's login, `token=...` and the like, and the values of secret environment variables."""
    for name, secret in os.environ.copy().items():
        if len(secret) >= SHORTEST_SECRET and secret in text and _is_secret(name):
            text = text.replace(secret, HIDDEN)
    text = _URL_LOGIN.sub(HIDDEN, text)
    return _ASSIGNMENT.sub(lambda match: f"{match[1]}={HIDDEN}" if _is_secret(match[1]) else match[0], text)


def _is_secret(name: str, *, or_a_key: bool = True) -> bool:
    """In rlzoo's own settings a `key` is that of a dictionary. Anywhere else it may open something."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name).lower()
    return bool(_SECRET_NAME.search(words) or (or_a_key and _KEY_NAME.search(words)))
