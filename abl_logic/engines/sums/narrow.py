"""The diagram of a sum that is short, or of which little is asked: a parity needs two nodes a layer."""

import math
from collections import defaultdict
from itertools import accumulate

import numpy as np

from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.sums.table import FORBIDDEN, SumTable, after

_DEAD = -1

_Layer = tuple[int, np.ndarray, np.ndarray, np.ndarray]
"""Its variable, its nodes' degrees, and its edges' values and children, which count from 0 in each layer."""


def narrow_diagram(table: SumTable, sizes: list[int], most_edges: int) -> Diagram | None:
    """Built from the result upwards, merging the totals that no later stage tells apart."""
    *stages, last = table.stages()
    ends = np.cumsum([math.prod(sizes[variable] for variable in stage) for stage in stages])
    shifts = np.split(table.shifts, ends[:-1])
    reached = list(accumulate(shifts, after, initial=np.ones(1, bool)))
    layers: list[_Layer] = []
    nodes = np.where(table.accepted.ravel(), 0, _DEAD)
    for variable in reversed(range(sum(map(len, stages)) + len(last), len(sizes))):
        nodes = _add_part(layers, nodes, variable, table.derived[1:, table.derived[0] == variable])
    for variable in reversed(last):
        nodes = _add_choice(layers, nodes.reshape(-1, sizes[variable]), variable)
    edges = sum(len(layer[2]) for layer in layers)
    for stage, mine, before in reversed(list(zip(stages, shifts, reached, strict=False))):
        totals = np.flatnonzero(before)
        children = np.where(mine == FORBIDDEN, _DEAD, nodes[totals[:, None] + mine])
        for variable in reversed(stage):
            children = _add_choice(layers, children.reshape(-1, sizes[variable]), variable)
            edges += len(layers[-1][2])
        if edges > most_edges:
            return None
        nodes = np.full(len(before), _DEAD)
        nodes[totals] = children
    order, degrees, values, below = zip(*reversed(layers), strict=True)
    if nodes[0] == _DEAD:
        return Diagram.of(order, [0, 0], [], [])
    numbered = [child + end for child, end in zip(below, accumulate(map(len, degrees)), strict=True)]
    return Diagram.of(
        order, np.concatenate([*degrees, [0]]), np.concatenate(values), np.concatenate(numbered)
    )


def _add_choice(layers: list[_Layer], children: np.ndarray, variable: int) -> np.ndarray:
    """From rows with a child for each value, a layer with a node for each different row, and their nodes."""
    children = np.ascontiguousarray(children, np.int32)
    alive, nodes = children.max(axis=1) > _DEAD, np.full(len(children), _DEAD)
    rows = children[alive]
    whole_rows = rows.view(f"V{rows.itemsize * rows.shape[1]}")[:, 0]
    _, kept, nodes[alive] = np.unique(whole_rows, return_index=True, return_inverse=True)
    edges = rows[kept] != _DEAD
    layers.append((variable, edges.sum(axis=1), edges.nonzero()[1], rows[kept][edges]))
    return nodes


def _add_part(layers: list[_Layer], children: np.ndarray, variable: int, derived: np.ndarray) -> np.ndarray:
    """Likewise for a part of the result, where an ending allows 0 and each value that it derives."""
    codes: dict[int, tuple[int, ...]] = defaultdict(lambda: (0,))
    for code, ending in derived.T.tolist():
        codes[ending] += (code,)
    found: dict[tuple[tuple[int, ...], int], int] = {}
    nodes = [
        _DEAD if child == _DEAD else found.setdefault((codes[ending], child), len(found))
        for ending, child in enumerate(children.tolist())
    ]
    degrees = np.array([len(values) for values, _ in found], np.int64)
    below = np.array([child for _, child in found], np.int64).repeat(degrees)
    layers.append((variable, degrees, np.array([code for values, _ in found for code in values]), below))
    return np.array(nodes)
