"""Bounds from pieces: the labellings are divided again and again, where most weight may lie."""

import heapq
import time
from collections.abc import Iterator
from itertools import count

import numpy as np

from abl_logic.engines.pieces.beliefs import beliefs_of
from abl_logic.engines.pieces.graph import Pieces

_MOST_AT_ONCE = 16
_MOST_BYTES = 1 << 27
_NEGLIGIBLE = 25.0  # So far below the weight in hand, in logarithms, nothing is worth dividing.


def bounds(
    pieces: Pieces, weights: np.ndarray, scored: int, rounds: int, deadline: float
) -> tuple[float, float]:
    """For one example, with `weights` for every slot. A set whose pieces form a tree is summed outright."""
    graph, arrivals = pieces.graph, count()
    waiting: list[tuple[float, int, int, np.ndarray]] = []  # -bound, arrival, slot to divide by, slots left
    sets, ceilings = (weights > -np.inf)[None], np.array([np.inf])
    summed, high, faithful = -np.inf, np.inf, pieces.complete and pieces.determined
    while True:
        start = time.monotonic()
        found = beliefs_of(graph, np.where(sets, weights, -np.inf), rounds, np.zeros(len(sets)))
        left = found.beliefs > -np.inf
        unconstrained = np.logaddexp.reduceat(np.where(left, weights, -np.inf), graph.slots[:-1], axis=1)
        tops = np.minimum(np.minimum(found.totals, ceilings), unconstrained[:, :scored].sum(axis=1))
        # The likeliest value of a variable that is in doubt and that many pieces read.
        shares, sizes = np.exp(found.beliefs), np.diff(graph.slots)
        doubt = np.maximum(1 - np.maximum.reduceat(shares, graph.slots[:-1], axis=1), 1e-12)
        merit = doubt * found.loads * (np.add.reduceat(left, graph.slots[:-1], axis=1, dtype=int) > 1)
        for row, variable in enumerate(merit.argmax(axis=1).tolist()):
            if found.exact[row] or not merit[row, variable]:
                summed = np.logaddexp(summed, tops[row])
                faithful &= bool(found.exact[row])
            else:
                first = graph.slots[variable]
                slot = first + found.beliefs[row, first : first + sizes[variable]].argmax()
                heapq.heappush(waiting, (-tops[row], next(arrivals), slot, left[row].copy()))
        high = min(high, np.logaddexp.reduce([summed, *(-each[0] for each in waiting)]))
        now = time.monotonic()
        fitting = (deadline - now) * len(sets) / max(now - start, 1e-6) / 2
        if (
            fitting < 1
            or not waiting
            or -waiting[0][0] < summed - _NEGLIGIBLE
            or len(waiting) * len(weights) > _MOST_BYTES
        ):
            return float(summed if faithful else -np.inf), float(high)
        most = int(min(fitting, 1 + len(waiting) // 8, _MOST_AT_ONCE + len(waiting) // 64))
        taken = [heapq.heappop(waiting) for _ in range(most)]
        sets = np.array([half for _, _, slot, mask in taken for half in _halves(graph.slots, slot, mask)])
        ceilings = -np.repeat([each[0] for each in taken], 2)


def _halves(slots: np.ndarray, slot: int, mask: np.ndarray) -> Iterator[np.ndarray]:
    """With that value, and without it."""
    variable, having = slots.searchsorted(slot, "right") - 1, mask.copy()
    having[slots[variable] : slots[variable + 1]] = False
    having[slot], mask[slot] = True, False
    yield from (having, mask)
