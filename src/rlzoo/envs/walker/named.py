"""The walker's test terrains. Each is the least and the greatest values of the eight parameters."""

from typing import NamedTuple

Parameters = tuple[float, ...]


class Named(NamedTuple):
    low: Parameters
    high: Parameters
    limit: int = 2000
    hardcore: bool = False  # Gymnasium's own generator, which takes no parameters


def _fixed(
    roughness: float = 0,
    pits: Parameters = (0, 0),
    stumps: Parameters = (0, 0),
    stairs: Parameters = (0, 0),
    count: int = 1,
) -> Named:
    parameters = (roughness, *pits, *stumps, *stairs, count)
    return Named(parameters, parameters)


_ROSES = {  # POET's hardest solved levels (Wang et al., arXiv:1901.01753): roughness, stumps, pits
    "1a": (5.6, (2.4, 2.82), (4.48, 6.4)),
    "1b": (5.44, (1.8, 2.82), (4.48, 6.72)),
    "2a": (7.2, (1.98, 2.82), (5.6, 7.2)),
    "2b": (5.76, (2.16, 2.76), (1.6, 7.2)),
    "3a": (5.28, (1.98, 2.76), (4.8, 7.2)),
    "3b": (4.8, (2.4, 2.76), (4.48, 4.8)),
}
TERRAINS = {
    "Plain": _fixed(roughness=1)._replace(limit=1600),
    "Hardcore": _fixed()._replace(hardcore=True),
    "MediumStairs": _fixed(stairs=(2, 2), count=5),
    "MediumPits": _fixed(pits=(5, 5)),
    "MediumStumps": _fixed(stumps=(2, 2)),
    "MediumRoughness": _fixed(roughness=5),
    "HighStairs": _fixed(stairs=(5, 5), count=9),
    "HighPits": _fixed(pits=(10, 10)),
    "HighStumps": _fixed(stumps=(5, 5)),
    "HighRoughness": _fixed(roughness=9),
    "Insane": _fixed(9, (10, 10), (5, 5), (5, 5), 9),
    "XChal": Named(_fixed(4.5, (0, 6), (0, 2.4)).low, _fixed(8, (0, 8), (0, 3)).high),
} | {f"Rose{name}": _fixed(roughness, pits, stumps) for name, (roughness, stumps, pits) in _ROSES.items()}
SETS = {
    "standard": ["Plain", "Hardcore", *(name for name in TERRAINS if name.startswith("Medium"))],
    "high": [name for name in TERRAINS if name.startswith("High")],
    "roses": [name for name in TERRAINS if name.startswith("Rose")],
}
