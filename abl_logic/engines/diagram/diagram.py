"""A set of assignments to discrete variables, stored as a layered graph."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import NamedTuple

import numpy as np

FREE = -1
"""In an array of given values: this variable may take any value."""


class Diagram(NamedTuple):
    """Each path from node 0 to the last node is one assignment, with one edge a layer.

    Nodes are numbered layer by layer. A node's edges are `first[node]:first[node + 1]`, sorted by value.
    """

    order: np.ndarray  # the variable that each layer decides
    first: np.ndarray
    value: np.ndarray
    child: np.ndarray

    @classmethod
    def of(cls, order: object, degrees: object, value: object, child: object) -> "Diagram":
        """From each node's number of edges. The types are fixed so that the sweeps compile once."""
        first = np.append(0, np.cumsum(np.asarray(degrees)))
        return cls(*(np.array(part, dtype=np.int32) for part in (order, first, value, child)))

    @classmethod
    def from_rows(cls, rows: np.ndarray, order: np.ndarray | None = None) -> "Diagram":
        """The smallest diagram, in that order of columns, that holds exactly the rows of a table."""
        order = np.arange(rows.shape[1]) if order is None else order
        if not len(rows):
            return cls.of(order, [0, 0], [], [])
        rows = rows[:, order]
        rows = rows[np.lexsort(rows.T[::-1])]
        differs = rows[1:] != rows[:-1]
        distinct = np.append(True, differs.any(axis=1))
        # A row needs edges of its own from the first column in which it leaves the row before it.
        leaves_at = np.append(-1, differs.argmax(axis=1))[distinct]
        rows = rows[distinct]

        layers = []
        owner, below = np.arange(len(rows)), np.zeros(len(rows), dtype=np.int64)
        for column in reversed(range(len(order))):
            starts = np.flatnonzero(leaves_at[owner] < column)
            degrees = np.diff(starts, append=len(owner))
            value = rows[owner, column].astype(np.int64)
            kept, node = _merge_equal(starts, degrees, below * (value.max() + 1) + value)
            shift = starts[kept] - (np.cumsum(degrees[kept]) - degrees[kept])
            edges = np.repeat(shift, degrees[kept]) + np.arange(degrees[kept].sum())
            layers.append((degrees[kept], value[edges], below[edges]))
            owner, below = owner[starts], node

        widths, values, children = zip(*reversed(layers), strict=True)
        ends = np.cumsum([len(width) for width in widths])
        numbered = [child + end for child, end in zip(children, ends, strict=True)]
        return cls.of(order, np.concatenate([*widths, [0]]), np.concatenate(values), np.concatenate(numbered))

    def assignments(self, given: np.ndarray, counted: int) -> int:
        """How many assignments to the first `counted` variables extend to a path that agrees with `given`.

        In Python, because the answer may have any number of digits.
        """
        first, value, child = self.first.data, self.value.data, self.child.data  # These yield plain ints.
        prefixes = {frozenset([0]): 1}  # by the nodes at which they can arrive
        for variable, wanted in zip(self.order.tolist(), given[self.order].tolist(), strict=True):
            extended: dict[frozenset[int], int] = defaultdict(int)
            for nodes, ways in prefixes.items():
                reached = defaultdict(list)
                for node in nodes:
                    low, high = first[node], first[node + 1]
                    if wanted != FREE:
                        low = bisect_left(value, wanted, low, high)
                        high = bisect_right(value, wanted, low, high)
                    for edge in range(low, high):
                        reached[value[edge] if variable < counted else 0].append(child[edge])
                for targets in reached.values():
                    extended[frozenset(targets)] += ways
            prefixes = extended
        return sum(prefixes.values())


def _merge_equal(starts: np.ndarray, degrees: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the nodes with equal runs of edges: one of each kind, and each node's kind."""
    kinds = np.zeros(len(starts), dtype=np.int64)
    if len(starts) > 1:
        base = edges.max() + 1
        for position in range(degrees.max()):
            longer = np.flatnonzero(degrees > position)
            pairs = kinds[longer] * base + edges[starts[longer] + position]
            kinds[longer] = kinds.max() + 1 + np.unique(pairs, return_inverse=True)[1]
    _, kept, node = np.unique(kinds, return_index=True, return_inverse=True)
    return kept, node
