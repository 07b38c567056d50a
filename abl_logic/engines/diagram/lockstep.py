"""Sweeps with all examples on the same edges, one in each SIMD lane.

Evidence is a weight of 0 or 1, and sums are rescaled at every layer in place of logarithms. That visits more
edges than `sweeps` does, at a small part of the price for each. Where it could lose precision it declines,
and the caller turns to `sweeps`.

Indices are unsigned in the inner loops: Numba's test for negative ones would keep them from vectorising.
"""

import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from abl_logic.engines.diagram.diagram import FREE, Diagram
from abl_logic.engines.form import Form
from abl_logic.jit import inner, jit

_LANES = 64
_MOST_ROWS = 1 << 17  # 64 MB of scratch space
_MOST_EVIDENCE_VALUES = 32  # Past this, each example uses too little of the diagram.
_LEAST_SCALE = 1e-150  # The product of two such numbers is still a normal one.
# What falls below 1e-308 on the way down is lost, which changes the answer by that times what lies ahead.
_MOST_AHEAD = 1e280

Span = tuple[int, int]

uint64: Any = np.uint64  # To a type checker, as much an integer as any other.
_scratch = threading.local()


class _Layers(NamedTuple):
    order: np.ndarray
    first: np.ndarray
    value: np.ndarray
    child: np.ndarray
    starts: np.ndarray  # each layer's first node
    offsets: np.ndarray  # each variable's first slot
    scored: int


class _Lanes(NamedTuple):
    """Rows of scratch space, with a column for each example."""

    behind: np.ndarray  # by node: the weight of all ways to reach it
    weights: np.ndarray  # by slot, times its layer's scale
    scales: np.ndarray  # by layer
    rest: np.ndarray
    logs: np.ndarray  # of the total weight
    danger: np.ndarray  # the sum of all that lies ahead of any node
    reached: np.ndarray  # by node: whether any example's evidence leads there
    used: np.ndarray  # by slot: whether any example may take it


def needs_compiling() -> bool:
    """Whether Numba has a cache for the sums, and nothing in it yet."""
    folder = _sum.stats.cache_path  # type: ignore[attr-defined]
    return bool(folder) and not any(Path(folder).glob("lockstep._sum-*.nbi"))


class Lockstep:
    """For the diagrams that it `suits`."""

    def __init__(self, diagram: Diagram, sizes: np.ndarray, scored: int) -> None:
        order, first, _, child = diagram
        starts = [0, 1]
        for _ in order:
            starts.append(int(child[first[starts[-2]] : first[starts[-1]]].max()) + 1)
        offsets = np.append(0, np.cumsum(sizes))
        self._layers = *diagram, np.array(starts), offsets, scored  # Numba is slow to unpack a named tuple.
        self._slots = np.arange(offsets[scored])
        self._rows = len(first) + offsets[-1] + len(order) + 2 * max(np.diff(starts)) + max(sizes) + 4

    @staticmethod
    def suits(diagram: Diagram, sizes: np.ndarray, scored: int) -> bool:
        small = len(diagram.first) + sizes.sum() < _MOST_ROWS
        return bool(small and len(diagram.child) and sizes[scored:].max(initial=0) <= _MOST_EVIDENCE_VALUES)

    def totals(
        self, numbers: np.ndarray, given: np.ndarray, form: Form | None = None
    ) -> tuple[bool, np.ndarray, np.ndarray]:
        """Whether it took every example; their log totals, NaN where it declined; and the derivatives.

        `numbers` are in that `form`, or else scores. One row of `given` may stand for all.
        """
        totals, derivatives = np.empty(len(numbers)), np.empty_like(numbers)
        if form is None:
            how = self._slots, True, 0, 0, np.inf
        else:
            how = form.slots, form.log, form.bits.start, form.bits.stop, form.most
        taken = _sum(self._layers, self._space(), numbers, given, *how, totals, derivatives)
        return taken, totals, derivatives

    def best(self, weights: np.ndarray, given: np.ndarray, choices: np.ndarray, scores: np.ndarray) -> None:
        """What `sweeps.top_paths` gives for k = 1, ties included."""
        _viterbi(self._layers, self._space(), weights, given, choices, scores)

    def _space(self) -> np.ndarray:
        """Kept, because fresh memory would cost more than the sweep."""
        if len(getattr(_scratch, "space", ())) < self._rows:
            size = self._rows * _LANES
            memory = np.empty(size + 8)
            start = -memory.ctypes.data % 64 // 8  # A vector that straddles two cache lines costs more.
            _scratch.space = memory[start : start + size].reshape(self._rows, _LANES)
        return _scratch.space


@jit
def _open(layers: _Layers, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
def _sum(
    fields: tuple,
    space: np.ndarray,
    numbers: np.ndarray,
    given: np.ndarray,
    columns: np.ndarray,
    log: bool,
    first_bit: int,
    end_of_bits: int,
    most: float,
    totals: np.ndarray,
    derivatives: np.ndarray,
) -> bool:
    layers, bits, taken = _Layers(*fields), (first_bit, end_of_bits), True
    nodes, slots = layers.starts[-1], layers.offsets[-1]
    scales, rest = nodes + slots, nodes + slots + len(layers.order)
    flags = _open(layers, given)
    lanes = _Lanes(
        space[:nodes],
        space[nodes:scales],
        space[scales:rest],
        space[rest + 2 :],
        space[rest],
        space[rest + 1],
        *flags,
    )
    for begin in range(0, len(totals), _LANES):
        end = min(begin + _LANES, len(totals))
        _transpose(numbers[begin:end], lanes.weights, columns, np.bool_(False))
        _weigh(layers, lanes, given[begin:end] if len(given) > 1 else given, end - begin, log, bits, most)
        _forward(layers, lanes, end - begin)
        _backward(layers, lanes, end - begin, log, bits)
        _transpose(derivatives[begin:end], lanes.weights, columns, np.bool_(True))
        for lane in range(end - begin):
            totals[begin + lane] = lanes.logs[lane] if lanes.danger[lane] < _MOST_AHEAD else np.nan
            taken &= not np.isnan(totals[begin + lane])
    return taken


@inner
def _transpose(by_example: np.ndarray, by_slot: np.ndarray, slots: np.ndarray, outward: np.bool_) -> None:
    """Copy each column to or from the row of its slot, for as many lanes at a time as fill a cache line."""
    largest = 3e38 if by_example.itemsize == 4 else np.inf
    for tile in range(0, len(by_example), 8):
        low, high = uint64(tile), uint64(min(tile + 8, len(by_example)))
        for column in range(uint64(len(slots))):
            slot = uint64(slots[column])
            if outward:
                for lane in range(low, high):
                    by_example[lane, column] = min(max(by_slot[slot, lane], -largest), largest)
            else:
                for lane in range(low, high):
                    by_slot[slot, lane] = by_example[lane, column]


@inner
def _weigh(
    layers: _Layers, lanes: _Lanes, given: np.ndarray, count: int, log: bool, bits: Span, most: float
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
                    weights[slot, lane] = np.exp(weights[slot, lane] - top[lane])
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
def _forward(layers: _Layers, lanes: _Lanes, count: int) -> None:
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
        for node in range(uint64(starts[layer + 1]), uint64(starts[layer + 2])):
            for lane in range(count if reached[node] else 0):
                behind[node, lane] = 0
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
def _backward(layers: _Layers, lanes: _Lanes, count: int, log: bool, bits: Span) -> None:
    """Leave in place of each weight the derivative by its number; for a bit, in place of the second."""
    order, first, value, child, starts, offsets, scored = layers
    behind, weights, scales, rest, _, danger, reached, used = lanes
    widest = 0
    for layer in range(len(order)):
        widest = max(widest, starts[layer + 1] - starts[layer])
    ahead, slopes = rest[: 2 * widest], rest[2 * widest :]  # Two layers take turns in `ahead`.
    for lane in range(count):
        ahead[len(order) % 2 * widest, lane] = 1 / behind[-1, lane]
    for layer in range(len(order) - 1, -1, -1):
        variable = order[layer]
        is_bit = bits[0] <= variable < bits[1]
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
        # A value of probability 0 adds nothing to a derivative, here as on every engine.
        for lane in range(wanted if is_bit else 0):
            no, yes = weights[low, lane], weights[low + uint64(1), lane]
            slope = slopes[1, lane] * (yes > 0) - slopes[0, lane] * (no > 0)
            weights[low + uint64(1), lane] = slope * (yes if log else scales[layer, lane])
        for side in range(uint64(0) if is_bit else size):
            for lane in range(wanted):
                weight = weights[low + side, lane]
                weights[low + side, lane] = slopes[side, lane] * (
                    weight if log else scales[layer, lane] * (weight > 0)
                )


@jit
def _viterbi(
    fields: tuple,
    space: np.ndarray,
    weights: np.ndarray,
    given: np.ndarray,
    choices: np.ndarray,
    scores: np.ndarray,
) -> None:
    order, first, value, child, starts, offsets, scored = fields
    reached, used = _open(_Layers(*fields), given)
    ahead, gains, at = space[: starts[-1]], space[starts[-1] :], np.empty(_LANES, np.uint64)
    for begin in range(0, len(scores), _LANES):
        count = min(_LANES, len(scores) - begin)
        for lane in range(count):
            ahead[-1, lane] = 0
        for layer in range(len(order) - 1, -1, -1):
            variable = order[layer]
            low, high = uint64(offsets[variable]), uint64(offsets[variable + 1])
            for slot in range(low, high):
                for lane in range(count):
                    gains[slot, lane] = weights[uint64(begin + lane), slot] if variable < scored else 0
            for lane in range(count):
                wanted = given[uint64(begin + lane), variable]
                if wanted != FREE:
                    kept = gains[low + uint64(wanted), lane]
                    for slot in range(low, high):
                        gains[slot, lane] = -np.inf
                    gains[low + uint64(wanted), lane] = kept
            for node in range(uint64(starts[layer]), uint64(starts[layer + 1])):
                for lane in range(count if reached[node] else 0):
                    ahead[node, lane] = -np.inf
                for edge in range(first[node], first[node + uint64(1)] if reached[node] else 0):
                    slot, below = low + uint64(value[edge]), uint64(child[edge])
                    for lane in range(count if used[slot] else 0):
                        way = gains[slot, lane] + ahead[below, lane]
                        ahead[node, lane] = way if way > ahead[node, lane] else ahead[node, lane]
        for lane in range(count):
            scores[begin + lane, 0], at[lane] = ahead[0, lane] if reached[-1] else -np.inf, 0
        for variable in order:
            low = uint64(offsets[variable])
            for lane in range(count):
                if scores[begin + lane, 0] > -np.inf:
                    here, chosen = at[lane], 0
                    # The first best edge, found with no branch to mispredict.
                    for option in range(first[here + uint64(1)] - 1, first[here] - 1, -1):
                        gain = gains[low + uint64(value[uint64(option)]), lane]
                        best = gain + ahead[uint64(child[uint64(option)]), lane] == ahead[here, lane]
                        chosen = option if best else chosen
                    at[lane] = child[chosen]
                    if variable < scored:
                        choices[begin + lane, 0, variable] = value[chosen]
