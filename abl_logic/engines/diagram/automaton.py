"""A diagram as a weighted automaton that reads a result part by part.

A *step* is a run of layers with at most one part among them, and its labels are summed out. An *arc* joins a
node before a step to one after it, under one value of the part. The longer the steps, the more of the sum
stands inside each maximum, and so the tighter the bounds of a search.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from abl_logic.engines.diagram.diagram import Diagram

MOST_LABELS = 6
"""In one step, so that no product of their weights underflows."""

_GROWTH, _SMALL = 4, 1 << 10  # A step may hold so many times the terms that its layers have edges.
_PRIME = (1 << 31) - 1

NO_PART = -1


class Automaton(NamedTuple):
    """An example's arcs are weighed by its *terms*: each adds a cell times a slot's weight to another cell.

    The first cells are the arcs, and the next holds 1. So does the slot after those of labels and facts.
    """

    terms: np.ndarray  # [any, 3]: the cell that is added to, the cell that is read, and the slot
    arcs: np.ndarray  # [any, 3]: the source, value and target, sorted. Nodes count from 0 around each step.
    first: np.ndarray  # [steps + 1]: each step's first arc
    nodes: np.ndarray  # [steps + 2]: how many come before those that each step starts from
    part: np.ndarray  # [steps]: the one that each reads, or NO_PART
    cells: int


class _Layer(NamedTuple):
    """Its edges, with nodes counted from 0 in each layer."""

    first: np.ndarray
    value: np.ndarray
    child: np.ndarray


class _Step(NamedTuple):
    terms: list[np.ndarray]  # by layer, with cells counted from 0 in each
    arcs: np.ndarray
    part: int


def automaton_of(diagram: Diagram, offsets: np.ndarray, scored: int, free: int) -> Automaton | None:
    """The variables from `free` on are the parts. None if some labelling's results are not paths of it."""
    order = diagram.order.tolist()
    if not len(diagram.child) or (layers := _observing(layers_of(diagram), order, free)) is None:
        return None
    widths = np.array([len(layer.first) - 1 for layer in layers] + [1])
    parts = [at for at, variable in enumerate(order) if variable >= free]
    cuts = [0, *(_narrowest(widths, low + 1, high + 1) for low, high in pairwise(parts)), len(order)]
    waiting, steps, ends = list(pairwise(cuts))[::-1], [], [0]
    while waiting:
        low, high = waiting.pop()
        is_short = sum(variable < scored for variable in order[low:high]) <= MOST_LABELS
        if is_short and (step := _step(layers[low:high], order[low:high], offsets, free)):
            steps.append(step)
            ends.append(high)
        else:
            middle = _narrowest(widths, low + 1 + (high - low) // 4, high - (high - low) // 4)
            waiting += [(middle, high), (low, middle)]
    return _assembled(steps, widths[ends])


def layers_of(diagram: Diagram) -> list[_Layer]:
    order, first, value, child = (each.astype(np.int64) for each in diagram)
    layers, low, high = [], 0, 1
    for _ in order:
        edges = slice(first[low], first[high])
        layers.append(_Layer(first[low : high + 1] - first[low], value[edges], child[edges] - high))
        low, high = high, child[edges].max() + 1
    return layers


def _observing(layers: list[_Layer], order: list[int], free: int) -> list[_Layer] | None:
    """With the edge for "unobserved" only where a part has no value, and with no node that is then unreached.

    Elsewhere the values must cover all that lies beyond that edge. One does so if it leads to the same node;
    whether several do is told by comparing sums under random weights, modulo a prime.
    """
    random, sums, kept = np.random.default_rng(0), np.ones(1, np.int64), []
    for (first, value, child), variable in zip(reversed(layers), reversed(order), strict=True):
        owner, keep = np.arange(len(first) - 1).repeat(np.diff(first)), np.ones(len(value), bool)
        if variable >= free:
            blank, valued = child[first[:-1]], value > 0
            same, count, total = (
                np.add.reduceat(valued * each, first[:-1]) for each in (child == blank[owner], 1, sums[child])
            )
            if not ((count == 0) | (same > 0) | (total % _PRIME == sums[blank])).all():
                return None
            keep = valued | (count == 0)[owner]
        weights = random.integers(1, _PRIME, value.max() + 1)
        sums = np.add.reduceat(weights[value] * sums[child] % _PRIME, first[:-1]) % _PRIME
        kept.append((owner[keep], value[keep], child[keep]))
    reached, pruned = np.zeros(1, np.int64), []
    for owner, value, child in reversed(kept):
        mine = np.isin(owner, reached)
        first = np.append(owner[mine].searchsorted(reached), mine.sum())
        reached, below = np.unique(child[mine], return_inverse=True)
        pruned.append(_Layer(first, value[mine], below))
    return pruned


def _narrowest(widths: np.ndarray, low: int, high: int) -> int:
    return low + int(widths[low:high].argmin())


def _step(layers: list[_Layer], order: list[int], offsets: np.ndarray, free: int) -> _Step | None:
    """The ways through these layers, by where they start and by the part's value; None if too many."""
    start = node = np.arange(len(layers[0].first) - 1)
    symbol, terms, part = np.zeros_like(node), [], NO_PART
    room = _SMALL + _GROWTH * sum(len(layer.value) for layer in layers)
    for (first, value, child), variable in zip(layers, order, strict=True):
        degrees = first[node + 1] - first[node]
        if (room := room - degrees.sum()) < 0:
            return None
        cell = np.arange(len(node)).repeat(degrees)
        edge = np.arange(len(cell)) + (first[node] - degrees.cumsum() + degrees)[cell]
        if variable >= free:
            symbol, slot, part = value[edge], np.full(len(edge), offsets[free]), variable - free
        else:
            symbol, slot = symbol[cell], offsets[variable] + value[edge]
        shape = start[-1] + 1, symbol.max() + 1, child.max() + 1
        keys, into = np.unique(
            np.ravel_multi_index((start[cell], symbol, child[edge]), shape), return_inverse=True
        )
        start, symbol, node = np.unravel_index(keys, shape)
        terms.append(np.column_stack([into, cell, slot])[into.argsort(kind="stable")])
    return _Step(terms, np.column_stack([start, symbol, node]), part)


def _assembled(steps: list[_Step], widths: np.ndarray) -> Automaton:
    first = np.cumsum([0, *(len(step.arcs) for step in steps)])
    one = cells = int(first[-1])
    for step, arc in zip(steps, first.tolist(), strict=False):
        read, spare = one, one + 1  # Every step uses the same spare cells.
        step.terms[0][:, 1] = 0
        for terms in step.terms:
            written = arc if terms is step.terms[-1] else spare
            spare += 0 if terms is step.terms[-1] else int(terms[-1, 0]) + 1
            terms += [written, read, 0]
            read = written
        cells = max(cells, spare)
    return Automaton(
        np.concatenate([terms for step in steps for terms in step.terms], dtype=np.uint32, casting="unsafe"),
        np.concatenate([step.arcs for step in steps], dtype=np.uint32, casting="unsafe"),
        first,
        np.append(0, widths.cumsum()),
        np.array([step.part for step in steps]),
        cells,
    )
