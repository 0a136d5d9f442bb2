"""Ways to turn levels' scores or ages into a distribution (Jiang et al., arXiv:2010.03934)."""

from typing import Literal

import numpy as np

TransformName = Literal["constant", "max", "eps_greedy", "rank", "power", "softmax", "match", "match_rank"]


class Priorities:
    """Call it with a value for each level, to get their probabilities. `floor` is added to values under `power`."""

    def __init__(self, name: TransformName, temperature: float, eps: float = 0.0, floor: float = 0.0) -> None:
        self.name = name
        self.exponent = 1 / temperature
        self.eps = eps
        self.floor = floor
        self._order: np.ndarray = np.empty(0, np.int64)
        self._by_rank: np.ndarray = np.empty(0)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        weights = self._weights(x)
        total = weights.sum()
        return weights / total if total > 0 else np.full(len(x), 1 / len(x))

    def _weights(self, x: np.ndarray) -> np.ndarray:
        match self.name:
            case "constant":
                return np.ones(len(x))
            case "max" | "eps_greedy":
                eps = self.eps if self.name == "eps_greedy" else 0
                return eps / len(x) + (1 - eps) * (np.arange(len(x)) == x.argmax())
            case "rank":
                return self._ranked(x)
            case "match_rank":
                return self._ranked(x * (1 - x))
            case "power":
                return self._raised(np.maximum(x, 0.0) + self.floor)
            case "match":
                return self._raised(np.maximum(x * (1 - x), 0.0))
            case "softmax":
                return np.exp((x - x.max()) * self.exponent)

    def _raised(self, x: np.ndarray) -> np.ndarray:
        # Scaled first, so that a low temperature neither overflows nor takes every weight to 0.
        return x if self.exponent == 1 else (x / (x.max() or 1)) ** self.exponent

    def _ranked(self, x: np.ndarray) -> np.ndarray:
        """Rank 1 is the largest, and ties go to the lower index."""
        if len(self._order) != len(x):
            self._order = np.concatenate([self._order, np.arange(len(self._order), len(x))])
            self._by_rank = np.arange(1, len(x) + 1) ** -self.exponent
        # Few values change between calls, and a stable sort of the last order takes linear time then.
        keys = np.empty(len(x), complex)  # which sort by their real part, then by their imaginary one
        keys.real = -x[self._order]
        keys.imag = self._order
        keys.sort(kind="stable")
        self._order = keys.imag.astype(np.int64)
        weights = np.empty(len(x))
        weights[self._order] = self._by_rank
        return weights
