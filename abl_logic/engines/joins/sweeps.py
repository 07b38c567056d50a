"""Messages between the clusters of a join graph, with an example in each SIMD lane.

All are logarithms, so nothing underflows. Indices are unsigned in the inner loops, as in `diagram.lockstep`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.joins.graph import NO_VARIABLE
from abl_logic.jit import inner, jit, regrouping

_LANES = 32
_MOST_CELLS = 1 << 24  # 128 MB of messages
_MOST_ROUNDS = 100
_SETTLED = 1e-5  # the most that a state's probability may have changed in the last round
_LOWEST = -np.finfo(np.float64).max  # Unlike -inf, it can be subtracted.
_EXP_SERIES = tuple(1 / math.factorial(term) for term in range(12, -1, -1))

uint64: Any = np.uint64


class Graph(NamedTuple):
    """The first fields of `Joins`."""

    slots: np.ndarray
    rows: np.ndarray
    variable: np.ndarray
    ports: np.ndarray
    lines: np.ndarray
    state: np.ndarray
    looped: np.ndarray


class _Lanes(NamedTuple):
    """Scratch space, with a column for each example."""

    messages: np.ndarray
    beliefs: np.ndarray  # by row of one cluster
    tops: np.ndarray  # by state of one port: its greatest belief
    sums: np.ndarray  # likewise
    peak: np.ndarray  # the greatest of the last message's states, which was taken off
    change: np.ndarray  # the most that a state's probability has changed


@jit
def marginals_of(
    graph: Graph, weights: np.ndarray, given: np.ndarray, totals: np.ndarray, marginals: np.ndarray
) -> None:
    """The log of the total weight, and each slot's share. With loops they are Kikuchi's estimates."""
    lanes, ports, summing = _lanes(graph, len(totals)), graph.ports, np.bool_(True)
    for begin in range(0, len(totals), len(lanes.peak)):
        mine = slice(begin, begin + len(lanes.peak))
        count = len(totals[mine])
        _collect(graph, lanes, weights[mine], given[mine], summing)
        for _ in range(_MOST_ROUNDS if len(graph.looped) else 0):
            lanes.change.fill(0)
            for cluster in graph.looped[::-1]:
                _visit(graph, lanes, count, cluster, ports[cluster, 1], ports[cluster, 2], summing)
            for cluster in graph.looped:
                _visit(graph, lanes, count, cluster, ports[cluster, 2], ports[cluster, 3], summing)
            if lanes.change.max() < _SETTLED:
                break
        _distribute(graph, lanes, totals[mine], marginals[mine])


@jit
def labellings_of(
    graph: Graph,
    weights: np.ndarray,
    given: np.ndarray,
    choices: np.ndarray,
    is_drawn: bool,
    random: np.random.Generator,
) -> None:
    """Of a tree: the heaviest, or draws in proportion to their weight. Without any, nothing is written."""
    lanes, lines = _lanes(graph, len(choices)), graph.lines
    wanted = np.empty((len(lanes.messages), len(lanes.peak)), np.int32)  # by the message that leads there
    for begin in range(0, len(choices), len(lanes.peak)):
        mine = slice(begin, begin + len(lanes.peak))
        count = len(choices[mine])
        _collect(graph, lanes, weights[mine], given[mine], np.bool_(is_drawn))
        for draw in range(choices.shape[1]):
            possible = np.ones(count, np.bool_)
            for cluster in range(len(graph.rows) - 1, -1, -1):
                _believe(graph, lanes, count, cluster)
                first, _, upward, end = graph.ports[cluster]
                for lane in range(count):
                    taken, most = 0, -np.inf
                    for row in range(graph.rows[cluster]):
                        if (
                            upward == end
                            or graph.state[lines[upward, 3] + row] == wanted[lines[upward, 1], lane]
                        ):
                            # With Gumbel's noise, the greatest is a draw.
                            score = lanes.beliefs[row, lane]
                            score -= np.log(random.standard_exponential()) if is_drawn else 0
                            if score > most:
                                taken, most = row, score
                    possible[lane] &= most > -np.inf
                    for port in range(first, upward if possible[lane] else first):
                        wanted[lines[port, 0], lane] = graph.state[lines[port, 3] + taken]
            for lane in range(count):
                for variable in range(choices.shape[2] if possible[lane] else 0):
                    choices[begin + lane, draw, variable] = wanted[graph.slots[variable], lane]


@jit
def _lanes(graph: Graph, examples: int) -> _Lanes:
    lines, widest = 0, graph.rows.max()
    for inward, _, length, _ in graph.lines:
        lines, widest = max(lines, inward + length), max(widest, length)
    width = max(1, min(examples, _LANES, _MOST_CELLS // lines))
    cells = np.empty((lines + 3 * widest + 2) * width + 8)
    start = -np.int64(cells.ctypes.data) % 64 // 8  # A vector that straddles two cache lines costs more.
    space = cells[start : start + len(cells) - 8].reshape(-1, width)
    rest = space[lines:]
    return _Lanes(space[:lines], rest[:widest], rest[widest:], rest[2 * widest :], rest[-2], rest[-1])


@inner
def _collect(graph: Graph, lanes: _Lanes, weights: np.ndarray, given: np.ndarray, summing: np.bool_) -> None:
    """Weigh the variables, and send every message to a later cluster."""
    messages, count = lanes.messages, len(given)
    for line in range(uint64(len(messages))):
        for lane in range(count):
            messages[line, lane] = 0
    for slot in range(uint64(weights.shape[1])):
        for lane in range(count):
            messages[slot, lane] = weights[lane, slot]
    for lane in range(count):
        for variable in range(given.shape[1]):
            if given[lane, variable] != FREE:
                for slot in range(graph.slots[variable], graph.slots[variable + 1]):
                    if slot != graph.slots[variable] + given[lane, variable]:
                        messages[slot, lane] = -np.inf
    for cluster in range(len(graph.rows)):
        _visit(graph, lanes, count, cluster, graph.ports[cluster, 2], graph.ports[cluster, 3], summing)


@inner
def _distribute(graph: Graph, lanes: _Lanes, totals: np.ndarray, marginals: np.ndarray) -> None:
    """Send every message to an earlier cluster. The total is the clusters' less that of each link."""
    beliefs, sums, peak, count = lanes.beliefs, lanes.sums, lanes.peak, len(totals)
    total = lanes.change
    for lane in range(count):
        totals[lane] = 0
    for cluster in range(len(graph.rows) - 1, -1, -1):
        first, _, upward, _ = graph.ports[cluster]
        variable, rows = graph.variable[cluster], uint64(graph.rows[cluster])
        _believe(graph, lanes, count, cluster)
        for port in range(first + (variable != NO_VARIABLE), upward):
            _send(graph, lanes, count, rows, port, np.bool_(True))
            for lane in range(count):
                totals[lane] += peak[lane]
        slot, _, length, place = graph.lines[first]
        for lane in range(count):
            peak[lane], total[lane] = _LOWEST, 0
        for row in range(rows):
            for lane in range(count):
                peak[lane] = max(peak[lane], beliefs[row, lane])
        for state in range(uint64(length)):
            for lane in range(count):
                sums[state, lane] = 0
        for row in range(rows):
            state = uint64(graph.state[uint64(place) + row])
            for lane in range(count):
                share = _exp(beliefs[row, lane] - peak[lane])
                sums[state, lane] += share
                total[lane] += share
        times = 1 - (upward - first - (variable != NO_VARIABLE))
        for lane in range(count):
            totals[lane] += times * (peak[lane] + _log(total[lane])) if total[lane] > 0 else np.nan
        for state in range(length if variable != NO_VARIABLE and slot < marginals.shape[1] else 0):
            for lane in range(count):
                marginals[lane, slot + state] = sums[state, lane] / total[lane]
    for lane in range(count):
        if np.isnan(totals[lane]):
            totals[lane] = -np.inf
            for slot in range(marginals.shape[1]):
                marginals[lane, slot] = 0


@inner
def _visit(
    graph: Graph, lanes: _Lanes, count: int, cluster: int, low: int, high: int, summing: np.bool_
) -> None:
    if low < high:
        _believe(graph, lanes, count, cluster)
    for port in range(low, high):
        _send(graph, lanes, count, uint64(graph.rows[cluster]), port, summing)


@inner
def _believe(graph: Graph, lanes: _Lanes, count: int, cluster: int) -> None:
    """Add up, for each row, the messages that come in."""
    messages, beliefs, rows = lanes.messages, lanes.beliefs, uint64(graph.rows[cluster])
    for row in range(rows):
        for lane in range(count):
            beliefs[row, lane] = 0
    for port in range(graph.ports[cluster, 0], graph.ports[cluster, 3]):
        inward, place = uint64(graph.lines[port, 0]), uint64(graph.lines[port, 3])
        for row in range(rows):
            line = inward + uint64(graph.state[place + row])
            for lane in range(count):
                beliefs[row, lane] += messages[line, lane]


@inner
def _send(graph: Graph, lanes: _Lanes, count: int, rows: int, port: int, summing: np.bool_) -> None:
    """The sum, or the greatest, of each state's beliefs, less what came in there."""
    messages, beliefs, tops, sums, peak, change = lanes
    inward, outward = uint64(graph.lines[port, 0]), uint64(graph.lines[port, 1])
    length, place = uint64(graph.lines[port, 2]), uint64(graph.lines[port, 3])
    for state in range(length):
        for lane in range(count):
            tops[state, lane], sums[state, lane] = _LOWEST, 0
    for row in range(rows):
        state = uint64(graph.state[place + row])
        for lane in range(count):
            tops[state, lane] = max(tops[state, lane], beliefs[row, lane])
    for row in range(rows if summing else uint64(0)):
        state = uint64(graph.state[place + row])
        for lane in range(count):
            sums[state, lane] += _exp(beliefs[row, lane] - tops[state, lane])
    for lane in range(count):
        peak[lane] = _LOWEST
    for state in range(length):
        for lane in range(count if summing else 0):
            tops[state, lane] += _log(max(sums[state, lane], 1.0))
        for lane in range(count):
            peak[lane] = max(peak[lane], tops[state, lane])
    for state in range(length):
        for lane in range(count):
            incoming, before = messages[inward + state, lane], messages[outward + state, lane]
            is_open = tops[state, lane] > _LOWEST
            message = tops[state, lane] - peak[lane] - incoming if is_open else -np.inf
            moved = min(abs(message - before), 1.0) * _exp(min(max(message, before) + incoming, 0.0))
            messages[outward + state, lane], change[lane] = (
                message,
                moved if moved > change[lane] else change[lane],
            )


# The library's exp and log take one number at a time. These two go through SIMD lanes.


@regrouping
def _exp(x: float) -> float:
    """For x of 0 or less."""
    scaled = max(x, -700.0) * np.log2(np.e)
    power = np.rint(scaled)
    rest, series = (scaled - power) * np.log(2), 0.0
    for coefficient in _EXP_SERIES:
        series = series * rest + coefficient
    return series * np.int64((np.int64(np.int32(power)) + 1023) << 52).view(np.float64) * (x > -700)


@regrouping
def _log(x: float) -> float:
    """For x of 1 or more."""
    power = (np.float64(x * np.sqrt(2)).view(np.int64) >> 52) - 1023
    near_one = np.int64(np.float64(x).view(np.int64) - (power << 52)).view(np.float64)
    ratio, series = (near_one - 1) / (near_one + 1), 0.0
    for term in range(19, 0, -2):
        series = series * (ratio * ratio) + 2 / term
    return np.int32(power) * np.log(2) + ratio * series
