"""Walking the part of a diagram that agrees with what is given."""

from collections.abc import Iterator

import numpy as np

from abl_logic.engines.diagram.diagram import FREE, Diagram

State = tuple[int, bool]
"""A node, and whether a part of the result was observed on the way to it."""


class Paths:
    """With `parts`, a path must observe one of them: a labelling with no result makes no example."""

    def __init__(self, diagram: Diagram, given: np.ndarray, parts: range = range(0)) -> None:
        self._diagram, self._parts = diagram, parts
        self.order: list[int] = diagram.order.tolist()
        self.start: State = 0, not parts
        first, value, child = diagram.first, diagram.value, diagram.child
        layers, low, high = [], 0, 1
        for variable in self.order if len(child) else ():
            layers.append((variable, edges := slice(first[low], first[high])))
            low, high = high, child[edges].max() + 1
        owner = np.repeat(np.arange(len(first) - 1), np.diff(first))
        # Both are indexed first by whether a part has been observed already.
        ends = np.zeros((2, len(first) - 1), dtype=bool)
        self._usable = np.zeros((2, len(child)), dtype=bool)
        ends[1, -1] = True
        for variable, edges in reversed(layers):
            agrees = (given[variable] == FREE) | (value[edges] == given[variable])
            for before in 0, 1:
                after = (value[edges] > 0) * (variable in parts) | before
                usable = self._usable[before, edges] = agrees & ends[after.astype(int), child[edges]]
                ends[before, owner[edges][usable]] = True
        self._options: dict[State, dict[int, int]] = {}

    def options(self, node: int, observed: bool = True) -> dict[int, int]:
        """The child for each value by which a path can go on to the end."""
        if (node, observed) not in self._options:
            _, first, value, child = self._diagram
            edges = first[node] + np.flatnonzero(self._usable[int(observed), first[node] : first[node + 1]])
            self._options[node, observed] = dict(
                zip(value[edges].tolist(), child[edges].tolist(), strict=True)
            )
        return self._options[node, observed]

    def steps(self, state: State, variable: int) -> Iterator[tuple[int, State]]:
        for value, child in self.options(*state).items():
            yield value, (child, state[1] or (value > 0 and variable in self._parts))
