"""The passes that `lockstep` is made of, each over a row of lanes for every node and slot.

Indices are unsigned in the inner loops: Numba's test for negative ones would keep them from vectorising.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.jit import inner, jit

_LEAST_SCALE = 1e-150  # The product of two such numbers is still a normal one.
_COLUMNS_AT_ONCE = 256  # Their rows stay in the cache until every lane is done.
_LEAST_POWER, _LOG2_E = -708.0, 1 / math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # Whole multiples of the first are exact.
_EXP_SERIES = tuple(1 / math.factorial(degree) for degree in range(13, -1, -1))

Span = tuple[int, int]

uint64: Any = np.uint64  # To a type checker, as much an integer as any other.


class Layers(NamedTuple):
    order: np.ndarray
    first: np.ndarray
    value: np.ndarray
    child: np.ndarray
    starts: np.ndarray  # each layer's first node
    offsets: np.ndarray  # each variable's first slot
    scored: int


class Lanes(NamedTuple):
    """Rows of scratch space, with a column for each example."""

    behind: np.ndarray  # by node: the weight of all ways to reach it
    weights: np.ndarray  # by slot, times its layer's scale
    scales: np.ndarray  # by layer
    rest: np.ndarray
    logs: np.ndarray  # of the total weight
    danger: np.ndarray  # the sum of all that lies ahead of any node
    reached: np.ndarray  # by node: whether any example's evidence leads there
    used: np.ndarray  # by slot: whether any example may take it


class Pull(NamedTuple):
    """More rows, for the derivative of the marginals along a direction."""

    past: np.ndarray  # by node
    direction: np.ndarray  # by slot


@jit
def open_to(layers: Layers, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that any example's evidence leads to, and the slots that any may take."""
    order, first, value, child, starts, offsets, scored = layers
    reached, used = np.zeros(starts[-1], np.bool_), np.zeros(offsets[-1], np.bool_)
    reached[0], used[: offsets[scored]] = True, True
    for row in range(len(given)):
        for variable in range(scored, len(order)):
            used[offsets[variable] + given[row, variable]] = True
    for layer in range(len(order)):
        low = uint64(offsets[order[layer]])
        for node in range(uint64(starts[layer]), uint64(starts[layer + 1])):
            for edge in range(first[node], first[node + uint64(1)] if reached[node] else 0):
                if used[low + uint64(value[edge])]:
                    reached[uint64(child[edge])] = True
    return reached, used


@jit
def lanes_in(space: np.ndarray, layers: Layers, given: np.ndarray) -> Lanes:
    nodes = layers.starts[-1]
    scales = nodes + layers.offsets[-1]
    rest = scales + len(layers.order)
    reached, used = open_to(layers, given)
    rows = space[:nodes], space[nodes:scales], space[scales:rest], space[rest + 2 :]
    return Lanes(*rows, space[rest], space[rest + 1], reached, used)


@inner
def transpose(by_example: np.ndarray, by_slot: np.ndarray, slots: np.ndarray, outward: np.bool_) -> None:
    """Copy each column to or from the row of its slot, for as many lanes at a time as fill a cache line."""
    largest = 3e38 if by_example.itemsize == 4 else np.inf
    for first in range(0, len(slots), _COLUMNS_AT_ONCE):
        for tile in range(0, len(by_example), 8):
            low, high = uint64(tile), uint64(min(tile + 8, len(by_example)))
            for column in range(uint64(first), uint64(min(first + _COLUMNS_AT_ONCE, len(slots)))):
                slot = uint64(slots[column])
                if outward:
                    for lane in range(low, high):
                        by_example[lane, column] = min(max(by_slot[slot, lane], -largest), largest)
                else:
                    for lane in range(low, high):
                        by_slot[slot, lane] = by_example[lane, column]


@inner
def exp(power: float) -> float:
    """For a power of at most 0, and 0 below the normal numbers. Unlike the C library's, it runs in lanes."""
    twos = np.rint(power * _LOG2_E)
    rest, series = (power - twos * _LN2_HIGH) - twos * _LN2_LOW, 0.0
    for factor in _EXP_SERIES:
        series = series * rest + factor
    # Added to 2 ** 52, an integer stands in the low bits, from where it is moved to the exponent's.
    scale = np.int64(np.float64(twos + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)
    return 0.0 if power < _LEAST_POWER else series * scale


@inner
def weigh(
    layers: Layers, lanes: Lanes, given: np.ndarray, count: int, log: bool, bits: Span, most: float
) -> None:
    """Turn the caller's numbers, already in `weights`, into weights."""
    weights, logs, danger, top = lanes.weights, lanes.logs, lanes.danger, lanes.rest[0]
    for lane in range(count):
        logs[lane] = danger[lane] = 0
    for variable in range(len(layers.order)):
        low, high = uint64(layers.offsets[variable]), uint64(layers.offsets[variable + 1])
        is_bit = bits[0] <= variable < bits[1]
        if variable >= layers.scored:
            for slot in range(low, high):
                for lane in range(count):
                    weights[slot, lane] = 1
        elif is_bit and log:
            for lane in range(count):
                number = weights[low + uint64(1), lane]
                weights[low, lane], weights[low + uint64(1), lane] = -np.expm1(number), np.exp(number)
        elif is_bit:
            for lane in range(count):
                weights[low, lane] = 1 - weights[low + uint64(1), lane]
        elif log:
            for lane in range(count):
                top[lane] = -np.inf
            for slot in range(low, high):
                for lane in range(count):
                    top[lane] = max(top[lane], weights[slot, lane])
            for slot in range(low, high):
                for lane in range(count):
                    weights[slot, lane] = exp(weights[slot, lane] - top[lane])
            for lane in range(count):
                logs[lane] += top[lane] if top[lane] <= most else np.nan
        ceiling = 1.0 if log else most
        for slot in range(low, high if variable < layers.scored else low):
            for lane in range(count):
                danger[lane] += 0 if (weights[slot, lane] >= 0) & (weights[slot, lane] <= ceiling) else np.inf
        fixed = False
        for row in range(len(given)):
            fixed |= given[row, variable] != FREE
        for lane in range(count if fixed else 0):
            wanted = given[lane if len(given) > 1 else 0, variable]
            for slot in range(low, high if wanted != FREE else low):
                weights[slot, lane] *= slot == low + uint64(wanted)


@inner
def _clear(cells: np.ndarray, low: int, high: int, reached: np.ndarray, count: int) -> None:
    for node in range(uint64(low), uint64(high)):
        for lane in range(count if reached[node] else 0):
            cells[node, lane] = 0


@inner
def forward(layers: Layers, lanes: Lanes, count: int) -> None:
    order, first, value, child, starts, offsets, _ = layers
    behind, weights, scales, rest, logs, danger, reached, used = lanes
    total, product = rest[0], rest[1]
    for lane in range(count):
        behind[0, lane] = total[lane] = product[lane] = 1
    for layer in range(len(order)):
        low = uint64(offsets[order[layer]])
        for lane in range(count):
            scales[layer, lane], total[lane] = 1 / total[lane], 0
        for slot in range(low, uint64(offsets[order[layer] + 1])):
            for lane in range(count):
                weights[slot, lane] *= scales[layer, lane]
        _clear(behind, starts[layer + 1], starts[layer + 2], reached, count)
        for node in range(uint64(starts[layer]), uint64(starts[layer + 1])):
            for edge in range(first[node], first[node + uint64(1)] if reached[node] else 0):
                slot, below = low + uint64(value[edge]), uint64(child[edge])
                for lane in range(count if used[slot] else 0):
                    behind[below, lane] += behind[node, lane] * weights[slot, lane]
        for node in range(uint64(starts[layer + 1]), uint64(starts[layer + 2])):
            for lane in range(count if reached[node] else 0):
                total[lane] += behind[node, lane]
        fold = layer == len(order) - 1  # A logarithm at every layer would cost more than the layer.
        for lane in range(count):
            product[lane] *= total[lane]
            fold |= not (product[lane] > _LEAST_SCALE) & (product[lane] < 1 / _LEAST_SCALE)
        for lane in range(count if fold else 0):
            if not total[lane] > _LEAST_SCALE:
                danger[lane], total[lane] = np.inf, 1
            logs[lane], product[lane] = logs[lane] + np.log(product[lane]), 1


@inner
def backward(layers: Layers, lanes: Lanes, count: int, log: bool, bits: Span) -> None:
    """Leave in place of each weight the derivative by its number; for a bit, in place of the second."""
    order, first, value, child, starts, offsets, scored = layers
    behind, weights, _, rest, _, danger, reached, used = lanes
    widest = _widest(layers)
    ahead, slopes = rest[: 2 * widest], rest[2 * widest :]  # Two layers take turns in `ahead`.
    for lane in range(count):
        ahead[len(order) % 2 * widest, lane] = 1 / behind[-1, lane]
    for layer in range(len(order) - 1, -1, -1):
        variable = order[layer]
        low, size = uint64(offsets[variable]), uint64(offsets[variable + 1] - offsets[variable])
        wanted = count if variable < scored else 0  # Evidence has no derivative.
        for side in range(size):
            for lane in range(wanted):
                slopes[side, lane] = 0
        for source in range(starts[layer], starts[layer + 1]):
            if not reached[source]:
                continue
            node, here = uint64(source), uint64(layer % 2 * widest + source - starts[layer])
            for lane in range(count):
                ahead[here, lane] = 0
            for edge in range(first[source], first[source + 1]):
                side, there = (
                    uint64(value[edge]),
                    uint64((layer + 1) % 2 * widest + child[edge] - starts[layer + 1]),
                )
                for lane in range(count if used[low + side] else 0):
                    ahead[here, lane] += weights[low + side, lane] * ahead[there, lane]
                for lane in range(wanted):
                    slopes[side, lane] += behind[node, lane] * ahead[there, lane]
            for lane in range(count):
                danger[lane] += ahead[here, lane]
        if variable < scored:
            _settle(lanes, slopes, layer, low, size, count, log, bits[0] <= variable < bits[1])


@inner
def _settle(
    lanes: Lanes, slopes: np.ndarray, layer: int, low: int, size: int, count: int, log: bool, is_bit: bool
) -> None:
    """From the `slopes` by one variable's scaled weights, the derivatives by its numbers."""
    weights, scales = lanes.weights, lanes.scales
    # A value of probability 0 adds nothing to a derivative, here as on every engine.
    for lane in range(count if is_bit else 0):
        no, yes = weights[low, lane], weights[low + uint64(1), lane]
        slope = slopes[1, lane] * (yes > 0) - slopes[0, lane] * (no > 0)
        weights[low + uint64(1), lane] = slope * (yes if log else scales[layer, lane])
    for side in range(uint64(0) if is_bit else size):
        for lane in range(count):
            weight = weights[low + side, lane]
            weights[low + side, lane] = slopes[side, lane] * (
                weight if log else scales[layer, lane] * (weight > 0)
            )


@inner
def forward_pull(layers: Layers, lanes: Lanes, pull: Pull, count: int) -> None:
    """After `forward`: the ways to each node again, each weighed also by the sum of the direction on it."""
    order, first, value, child, starts, offsets, _ = layers
    behind, weights, reached, used = lanes.behind, lanes.weights, lanes.reached, lanes.used
    past, pulled = pull
    for lane in range(count):
        past[0, lane] = 0
    for layer in range(len(order)):
        low = uint64(offsets[order[layer]])
        _clear(past, starts[layer + 1], starts[layer + 2], reached, count)
        for node in range(uint64(starts[layer]), uint64(starts[layer + 1])):
            for edge in range(first[node], first[node + uint64(1)] if reached[node] else 0):
                slot, below = low + uint64(value[edge]), uint64(child[edge])
                for lane in range(count if used[slot] else 0):
                    past[below, lane] += weights[slot, lane] * (
                        past[node, lane] + behind[node, lane] * pulled[slot, lane]
                    )


@inner
def backward_pull(layers: Layers, lanes: Lanes, pull: Pull, count: int, log: bool, bits: Span) -> None:
    """As `backward`, for the mean of the direction's sum in place of the log of the total weight."""
    order, first, value, child, starts, offsets, scored = layers
    behind, weights, _, rest, _, danger, reached, used = lanes
    past, pulled = pull
    widest = _widest(layers)
    ahead, future, slopes = rest[: 2 * widest], rest[2 * widest : 4 * widest], rest[4 * widest :]
    last = len(order) % 2 * widest
    for lane in range(count):  # Each way starts back with minus the mean, which centres every sum.
        ahead[last, lane] = 1 / behind[-1, lane]
        future[last, lane] = -past[-1, lane] * ahead[last, lane] * ahead[last, lane]
    for layer in range(len(order) - 1, -1, -1):
        variable = order[layer]
        low, size = uint64(offsets[variable]), uint64(offsets[variable + 1] - offsets[variable])
        for side in range(size):
            for lane in range(count if used[low + side] else 0):
                slopes[side, lane] = 0
        for source in range(starts[layer], starts[layer + 1]):
            if not reached[source]:
                continue
            node, here = uint64(source), uint64(layer % 2 * widest + source - starts[layer])
            for lane in range(count):
                ahead[here, lane] = future[here, lane] = 0
            for edge in range(first[source], first[source + 1]):
                side = uint64(value[edge])
                slot = low + side
                there = uint64((layer + 1) % 2 * widest + child[edge] - starts[layer + 1])
                for lane in range(count if used[slot] else 0):
                    ahead[here, lane] += weights[slot, lane] * ahead[there, lane]
                for lane in range(count if used[slot] else 0):
                    future[here, lane] += weights[slot, lane] * (
                        future[there, lane] + ahead[there, lane] * pulled[slot, lane]
                    )
                for lane in range(count if variable < scored else 0):
                    slopes[side, lane] += past[node, lane] * ahead[there, lane] + behind[node, lane] * (
                        future[there, lane] + ahead[there, lane] * pulled[slot, lane]
                    )
            for lane in range(count):
                danger[lane] += ahead[here, lane] + abs(future[here, lane])
        if variable < scored:
            _settle(lanes, slopes, layer, low, size, count, log, bits[0] <= variable < bits[1])


@inner
def _widest(layers: Layers) -> int:
    widest = 0
    for layer in range(len(layers.order)):
        widest = max(widest, layers.starts[layer + 1] - layers.starts[layer])
    return widest
