"""Text in an observation, as numbers that a policy can read.

Each word stands for a fixed pattern of signs, taken from its hash. So there is no vocabulary to build or to save, and
every process gives the same numbers. A trained policy depends on them: changing anything here breaks saved runs.
"""

import hashlib
import re
from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium import Space, spaces

PLACES = 16  # words that have a place to themselves. Later ones go round again, and are added to those before them.
SIGNS_PER_WORD = 32
TEXT_SHAPE = (PLACES * SIGNS_PER_WORD,)
_WORD = re.compile(r"\w+|[^\w\s]")  # or one mark of punctuation


def is_text_space(space: Space) -> bool:
    """Return whether a space holds strings, as Gymnasium's `Text` and MiniGrid's `MissionSpace` do."""
    return space.dtype is not None and space.dtype.kind == "U"


def encoded_text_space() -> spaces.Box:
    return spaces.Box(-1, 1, TEXT_SHAPE, np.int8)


def encode_text(entry: Any) -> Any:
    """Return a string as [*TEXT_SHAPE] numbers, or B of them as [B, *TEXT_SHAPE]. Anything else is left as it is."""
    if isinstance(entry, str):
        return _encoded(entry).copy()
    strings = entry.tolist() if isinstance(entry, np.ndarray) and entry.dtype.kind in "UO" else entry
    if isinstance(strings, list | tuple) and strings and all(isinstance(text, str) for text in strings):
        return np.stack([_encoded(text) for text in strings])
    return entry


@lru_cache(maxsize=4096)  # a mission is shown again at every step
def _encoded(text: str) -> np.ndarray:
    sums = np.zeros((PLACES, SIGNS_PER_WORD), np.int64)
    for position, word in enumerate(_WORD.findall(text)):
        lap, place = divmod(position, PLACES)
        # With the lap in the hash, swapping two words that share a place still changes the result.
        key = f"{lap} {word}".encode(errors="surrogatepass")
        digest = hashlib.blake2b(key, digest_size=SIGNS_PER_WORD // 8).digest()
        sums[place] += np.where(np.unpackbits(np.frombuffer(digest, np.uint8)), 1, -1)
    return np.sign(sums).astype(np.int8).ravel()
