"""Sweeps with all examples on the same edges, one in each SIMD lane.

Evidence is a weight of 0 or 1, and sums are rescaled at every layer in place of logarithms. That visits more
edges than `sweeps` does, at a small part of the price for each. Where it could lose precision it declines,
and the caller turns to `sweeps`.
"""

import threading
from pathlib import Path

import numpy as np

from abl_logic.engines.diagram.diagram import FREE, Diagram
from abl_logic.engines.diagram.lanes import (
    Layers,
    Pull,
    backward,
    backward_pull,
    forward,
    forward_pull,
    lanes_in,
    open_to,
    transpose,
    uint64,
    weigh,
)
from abl_logic.engines.form import Form
from abl_logic.jit import jit

_LANES = 64
_MOST_ROWS = 1 << 17  # 64 MB of scratch space, and twice that for a pull
_MOST_EVIDENCE_VALUES = 32  # Past this, each example uses too little of the diagram.
# What falls below 1e-308 on the way down is lost, which changes the answer by that times what lies ahead.
_MOST_AHEAD = 1e280

_scratch = threading.local()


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
        self._slots_as_columns = np.arange(offsets[scored]), True, 0, 0, np.inf
        self._rows = len(first) + offsets[-1] + len(order) + 2 * max(np.diff(starts)) + max(sizes) + 4

    @staticmethod
    def suits(diagram: Diagram, sizes: np.ndarray, scored: int) -> bool:
        small = len(diagram.first) + sizes.sum() < _MOST_ROWS
        return bool(small and len(diagram.child) and sizes[scored:].max(initial=0) <= _MOST_EVIDENCE_VALUES)

    def totals(
        self, numbers: np.ndarray, given: np.ndarray, form: Form | None = None, as_shares: bool = False
    ) -> tuple[bool, np.ndarray, np.ndarray]:
        """Whether it took every example; their log totals, NaN where it declined; and the derivatives.

        `numbers` are in that `form`, or else scores. One row of `given` may stand for all. With `as_shares`
        the marginals stand in place of the derivatives.
        """
        totals, derivatives = np.empty(len(numbers)), np.empty_like(numbers)
        how = self._slots_as_columns if form is None else form.fields
        taken = _sum(self._layers, _space(self._rows), numbers, given, *how, as_shares, totals, derivatives)
        return taken, totals, derivatives

    def pull(
        self, numbers: np.ndarray, given: np.ndarray, direction: np.ndarray, form: Form | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which examples it declined, and the derivatives of the marginals' product with `direction`."""
        declined, derivatives = np.empty(len(numbers), bool), np.empty_like(numbers)
        how = self._slots_as_columns if form is None else form.fields
        _pull(self._layers, _space(2 * self._rows), numbers, given, how, direction, declined, derivatives)
        return declined, derivatives

    def best(self, weights: np.ndarray, given: np.ndarray, choices: np.ndarray, scores: np.ndarray) -> None:
        """What `sweeps.top_paths` gives for k = 1, ties included."""
        _viterbi(self._layers, _space(self._rows), weights, given, choices, scores)


def _space(rows: int) -> np.ndarray:
    """Kept, because fresh memory would cost more than the sweep."""
    if len(getattr(_scratch, "space", ())) < rows:
        size = rows * _LANES
        memory = np.empty(size + 8)
        start = -memory.ctypes.data % 64 // 8  # A vector that straddles two cache lines costs more.
        _scratch.space = memory[start : start + size].reshape(rows, _LANES)
    return _scratch.space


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
    as_shares: bool,
    totals: np.ndarray,
    derivatives: np.ndarray,
) -> bool:
    layers, bits, taken = Layers(*fields), (first_bit, end_of_bits), True
    lanes = lanes_in(space, layers, given)
    for begin in range(0, len(totals), _LANES):
        end = min(begin + _LANES, len(totals))
        transpose(numbers[begin:end], lanes.weights, columns, np.bool_(False))
        weigh(layers, lanes, given[begin:end] if len(given) > 1 else given, end - begin, log, bits, most)
        forward(layers, lanes, end - begin)
        # A share is the derivative by a score.
        backward(layers, lanes, end - begin, log or as_shares, (0, 0) if as_shares else bits)
        transpose(derivatives[begin:end], lanes.weights, columns, np.bool_(True))
        for lane in range(end - begin):
            totals[begin + lane] = lanes.logs[lane] if lanes.danger[lane] < _MOST_AHEAD else np.nan
            taken &= not np.isnan(totals[begin + lane])
    return taken


@jit
def _pull(
    fields: tuple,
    space: np.ndarray,
    numbers: np.ndarray,
    given: np.ndarray,
    form: tuple,
    direction: np.ndarray,
    declined: np.ndarray,
    derivatives: np.ndarray,
) -> None:
    columns, log, first_bit, end_of_bits, most = form
    layers, bits = Layers(*fields), (first_bit, end_of_bits)
    nodes, slots = layers.starts[-1], layers.offsets[-1]
    pull = Pull(space[:nodes], space[nodes : nodes + slots])
    lanes = lanes_in(space[nodes + slots :], layers, given)
    for slot in range(slots):
        for lane in range(min(_LANES, len(numbers))):
            pull.direction[slot, lane] = 0
    for begin in range(0, len(numbers), _LANES):
        end = min(begin + _LANES, len(numbers))
        transpose(numbers[begin:end], lanes.weights, columns, np.bool_(False))
        transpose(direction[begin:end], pull.direction, columns, np.bool_(False))
        weigh(layers, lanes, given[begin:end] if len(given) > 1 else given, end - begin, log, bits, most)
        forward(layers, lanes, end - begin)
        forward_pull(layers, lanes, pull, end - begin)
        backward_pull(layers, lanes, pull, end - begin, log, bits)
        transpose(derivatives[begin:end], lanes.weights, columns, np.bool_(True))
        for lane in range(end - begin):
            declined[begin + lane] = np.isnan(lanes.logs[lane]) or not lanes.danger[lane] < _MOST_AHEAD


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
    reached, used = open_to(Layers(*fields), given)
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
