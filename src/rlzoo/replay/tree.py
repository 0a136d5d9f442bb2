"""Sums and minima that stay up to date in logarithmic time."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Tree(Generic[T]):
    """A segment tree: node n combines nodes 2n and 2n + 1, and the root is node 1.

    Nodes are recomputed, never adjusted, so rounding cannot build up.
    """

    def __init__(self, capacity: int, combine: Callable[[T, T], T], empty: T) -> None:
        self.leaves = 1 << (capacity - 1).bit_length()  # the next power of two, and so the number of the first leaf
        self.combine = combine
        self.nodes = [empty] * (2 * self.leaves)

    @property
    def root(self) -> T:
        return self.nodes[1]

    def __setitem__(self, index: int, value: T) -> None:
        nodes = self.nodes
        combine = self.combine
        node = self.leaves + index
        nodes[node] = value
        while node := node >> 1:
            nodes[node] = combine(nodes[2 * node], nodes[2 * node + 1])


def find(sums: Tree[float], fraction: float) -> int:
    """Return the index at which the running sum passes `fraction` of the whole."""
    nodes = sums.nodes
    remaining = fraction * sums.root
    node = 1
    while node < sums.leaves:
        node *= 2
        if remaining >= nodes[node] and nodes[node + 1]:  # rounding must not lead into empty leaves
            remaining -= nodes[node]
            node += 1
    return node - sums.leaves
