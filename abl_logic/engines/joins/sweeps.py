"""Sweeps of a tree of tables, with an example in each SIMD lane.

Messages are logarithms, so nothing underflows. Indices are unsigned, as in `diagram.lockstep`.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from abl_logic.engines.diagram.lanes import exp
from abl_logic.engines.joins.graph import Joins
from abl_logic.jit import jit, regrouping

_LANES = 32
_MOST_CELLS = 1 << 24  # 128 MB
_LOWEST = -np.finfo(np.float64).max  # Unlike -inf, it can be subtracted.

_ONE: Any = np.uint64(1)


class Lanes:
    """The state of a sweep. Each array has a column for each example."""

    def __init__(self, joins: Joins, width: int) -> None:
        self.joins, self.clusters = joins, np.arange(len(joins.shares))
        lines, rows = int(joins.spans[-1, 1]), int(joins.rows[-1])
        cells = np.empty((2 * lines + rows) * width + 8)
        start = -cells.ctypes.data % 64 // 8  # A vector that straddles two cache lines costs more.
        space = cells[start : start + len(cells) - 8].reshape(-1, width)
        self.messages, self.marginals, self._beliefs = np.split(space, [lines, 2 * lines])

    def collect(self, clusters: np.ndarray, *, is_summed: bool = True) -> np.ndarray:
        """Send those clusters' messages. The log of the total weight, or of the greatest."""
        joins = self.joins
        _collect(*joins[:4], joins.shares * is_summed, clusters, self.messages, self.marginals, self._beliefs)
        return self.messages[joins.roots].sum(axis=0)

    def distribute(self, clusters: np.ndarray) -> None:
        """After a sum: the marginals of the lines that enter those clusters."""
        self.marginals[self.joins.roots] = 1
        _distribute(*self.joins[:4], clusters, self.marginals, self._beliefs)

    def labelling(self, scored: int, random: np.random.Generator | None) -> np.ndarray:
        """[examples, scored]: after a sum, a draw; otherwise the heaviest. Arbitrary where there is none."""
        beliefs, slots = self._beliefs, self.joins.slots[: scored + 1]
        if random:  # The first of several exponential clocks to ring does so in proportion to its rate.
            beliefs = beliefs / random.standard_exponential(beliefs.shape)
        is_taken = np.zeros(self.messages.shape, np.bool_)
        is_taken[self.joins.roots] = True
        _descend(*self.joins[:4], beliefs, is_taken)
        return np.maximum.reduceat(is_taken[: slots[-1]].T * np.arange(slots[-1]), slots[:-1], 1) - slots[:-1]


def in_lanes(joins: Joins, weights: np.ndarray) -> Iterator[tuple[slice, Lanes]]:
    """Some examples at a time, with their weights in place: [examples, the slots of all variables]."""
    width = max(1, min(_LANES, _MOST_CELLS // int(2 * joins.spans[-1, 1] + joins.rows[-1])))
    lanes = None
    for begin in range(0, len(weights), width):
        some = weights[begin : begin + width].T
        lanes = lanes if lanes and some.shape[1] == width else Lanes(joins, some.shape[1])
        lanes.messages[: len(some)] = some
        yield slice(begin, begin + width), lanes


@jit
def _collect(
    rows: np.ndarray,
    ports: np.ndarray,
    spans: np.ndarray,
    lines: np.ndarray,
    shares: np.ndarray,
    clusters: np.ndarray,
    messages: np.ndarray,
    sums: np.ndarray,
    beliefs: np.ndarray,
) -> None:
    """A line out is share * log(sum(exp(belief / share))) over its rows; at a share of 0, their greatest.

    A sum turns each row's belief into its probability, given that line.
    """
    width = messages.shape[1]
    for cluster in clusters:
        first, count, share = rows[cluster], rows[cluster + 1] - rows[cluster], shares[cluster]
        last = ports[cluster + 1] - _ONE
        start, stop, out = spans[last, 0], spans[last, 1], spans[last, 2]
        for line in range(start, stop):
            for lane in range(width):
                messages[line, lane], sums[line, lane] = _LOWEST, 0
        for row in range(count):
            line = lines[spans[ports[cluster], 2] + row]
            for lane in range(width):
                beliefs[first + row, lane] = messages[line, lane]
            for port in range(ports[cluster] + _ONE, last):
                line = lines[spans[port, 2] + row]
                for lane in range(width):
                    beliefs[first + row, lane] += messages[line, lane]
            line = lines[out + row]
            for lane in range(width):
                messages[line, lane] = max(messages[line, lane], beliefs[first + row, lane])
        if share:
            power = 1 / share
            for row in range(count):
                line = lines[out + row]
                for lane in range(width):
                    part = exp((beliefs[first + row, lane] - messages[line, lane]) * power)
                    beliefs[first + row, lane] = part
                    sums[line, lane] += part
        for line in range(start, stop):
            for lane in range(width):
                top, total = messages[line, lane], max(sums[line, lane], 1.0)
                messages[line, lane] = top + share * _log(total) if top > _LOWEST else -np.inf
                sums[line, lane] = 1 / total
        if share:
            for row in range(count):
                line = lines[out + row]
                for lane in range(width):
                    beliefs[first + row, lane] *= sums[line, lane]


@jit
def _distribute(
    rows: np.ndarray,
    ports: np.ndarray,
    spans: np.ndarray,
    lines: np.ndarray,
    clusters: np.ndarray,
    marginals: np.ndarray,
    beliefs: np.ndarray,
) -> None:
    width = marginals.shape[1]
    part = np.empty(width)
    for cluster in clusters[::-1]:
        first, last = rows[cluster], ports[cluster + 1] - _ONE
        for port in range(ports[cluster], last):
            for line in range(spans[port, 0], spans[port, 1]):
                for lane in range(width):
                    marginals[line, lane] = 0
        for row in range(rows[cluster + 1] - first):
            line = lines[spans[last, 2] + row]
            for lane in range(width):
                part[lane] = beliefs[first + row, lane] * marginals[line, lane]
            for port in range(ports[cluster], last):
                line = lines[spans[port, 2] + row]
                for lane in range(width):
                    marginals[line, lane] += part[lane]


@jit
def _descend(
    rows: np.ndarray,
    ports: np.ndarray,
    spans: np.ndarray,
    lines: np.ndarray,
    beliefs: np.ndarray,
    is_taken: np.ndarray,
) -> None:
    """Each cluster takes its best row among those of the line that was taken from it."""
    for cluster in range(len(rows) - 2, -1, -1):
        first, last = rows[cluster], ports[cluster + 1] - _ONE
        for lane in range(is_taken.shape[1]):
            taken, most = _ONE - _ONE, -np.inf
            for row in range(rows[cluster + 1] - first):
                if is_taken[lines[spans[last, 2] + row], lane] and beliefs[first + row, lane] > most:
                    taken, most = row, beliefs[first + row, lane]
            for port in range(ports[cluster], last if most > -np.inf else ports[cluster]):
                is_taken[lines[spans[port, 2] + taken], lane] = True


@regrouping
def _log(x: float) -> float:
    """For x of 1 or more. Unlike the C library's, it runs in lanes."""
    power = (np.float64(x * np.sqrt(2)).view(np.int64) >> 52) - 1023
    near_one = np.int64(np.float64(x).view(np.int64) - (power << 52)).view(np.float64)
    ratio, series = (near_one - 1) / (near_one + 1), 0.0
    for term in range(19, 0, -2):
        series = series * (ratio * ratio) + 2 / term
    return np.int32(power) * np.log(2) + ratio * series
