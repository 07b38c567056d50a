"""Counting the triplets that are wrong, from rows of distances, without listing them.

A row holds the distances from one X to every item at A's site, with NaN where the pair is ruled out.
Errors are counted in halves, so that a tie is 1 and all sums are exact.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from abl_logic.jit import jit


class Rows(NamedTuple):
    """For each row: its X, the items of its site and of its A, and the groups and slots of its cells."""

    x: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    a_first: np.ndarray
    a_stop: np.ndarray
    group: np.ndarray
    slot: np.ndarray


class Tally(NamedTuple):
    """The counts by slot. Given `weights` by slot, also each item's `influence` on the weighted mean.

    That is the sum of `weight * (error - centre)` over the triplets that hold the item.
    """

    halves: np.ndarray
    sizes: np.ndarray
    weights: np.ndarray
    centre: float
    influence: np.ndarray


@jit
def count_by_rank(
    distances: np.ndarray, bounds: np.ndarray, rows: Rows, group_bounds: np.ndarray, tally: Tally
) -> None:
    """Where any A may meet any B: the As that a B beats are given by its rank among them."""
    for row in range(len(rows.x)):
        line, first = distances[bounds[row] : bounds[row + 1]], rows.first[row]
        own = line[rows.a_first[row] - first : rows.a_stop[row] - first]
        ranked, order, count = _sort(own)
        if not count:
            continue
        nearer = _ranks(ranked, count, line)
        # For the influence of A: the weight of the Bs that have each number of As nearer, and no farther.
        weight_at = np.zeros(count + 1 if len(tally.weights) else 0)
        tie_stop = np.empty(count + 1, np.int64)
        tie_stop[count] = count
        for k in range(count - 1, -1, -1):
            tie_stop[k] = tie_stop[k + 1] if ranked[k] == ranked[k + 1] else k + 1
        group, slot = rows.group[row], rows.slot[row]
        while group_bounds[group] < rows.stop[row]:
            halves = size = 0
            if group_bounds[group] != rows.a_first[row]:
                for b in range(group_bounds[group] - first, group_bounds[group + 1] - first):
                    if np.isnan(line[b]):
                        continue
                    low = nearer[b]
                    high = tie_stop[low] if ranked[low] == line[b] else low
                    halves += 2 * count - low - high
                    size += count
                    if len(weight_at):
                        share = tally.weights[slot] * (count - (low + high) / 2 - count * tally.centre)
                        tally.influence[first + b] += share
                        tally.influence[rows.x[row]] += share
                        weight_at[low] += tally.weights[slot] / 2
                        weight_at[high] += tally.weights[slot] / 2
            tally.halves[slot] += halves
            tally.sizes[slot] += size
            group, slot = group + 1, slot + 1
        if len(weight_at):
            share = 0.0
            for k in range(count + 1):
                share -= tally.centre * weight_at[k]
            for k in range(count):
                share += weight_at[k]
                tally.influence[rows.a_first[row] + order[k]] += share


@jit
def _sort(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The values that are not NaN, ascending and padded with infinity; their indices; and their number.

    A merge sort without branches, which runs and compiles several times faster than Numba's own.
    """
    ranked, order, count = np.full(2 * len(values) + 1, np.inf), np.empty(len(values), np.int64), 0
    for i in range(len(values)):
        if not np.isnan(values[i]):
            order[count] = i
            count += 1
    merged, width = np.empty_like(order), 1
    while width < count:
        for start in range(0, count, 2 * width):
            middle, stop = min(start + width, count), min(start + 2 * width, count)
            i, j = start, middle
            while i < middle and j < stop:
                later = values[order[j]] < values[order[i]]
                merged[i + j - middle] = order[i + later * (j - i)]
                i, j = i + 1 - later, j + later
            for k in range(i, middle):
                merged[k + j - middle] = order[k]
            for k in range(j, stop):
                merged[k] = order[k]
        order, merged, width = merged, order, 2 * width
    for k in range(count):
        ranked[k] = values[order[k]]
    return ranked, order, count


@jit
def _ranks(ranked: np.ndarray, count: int, values: np.ndarray) -> np.ndarray:
    """How many of `ranked` lie below each value. All the binary searches advance together, to overlap."""
    ranks, step = np.zeros(len(values), np.int64), 1
    while 2 * step <= count:
        step *= 2
    while step:
        for i in range(len(values)):
            ranks[i] += step * (ranked[np.uint64(ranks[i] + step - 1)] < values[i])
        step //= 2
    return ranks


@jit
def count_under_masks(
    distances: np.ndarray,
    bounds: np.ndarray,
    rows: Rows,
    group_bounds: np.ndarray,
    tally: Tally,
    a_items: np.ndarray,
    row_firsts: np.ndarray,
    row_stops: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Where a constraint links A to B: each of `a_items` has a mask of Bs, valid for a range of rows."""
    mask_start = run = 0
    while run < len(a_items):
        run_stop = run + 1
        while run_stop < len(a_items) and row_firsts[run_stop] == row_firsts[run]:
            run_stop += 1
        first, width = rows.first[row_firsts[run]], rows.stop[row_firsts[run]] - rows.first[row_firsts[run]]
        halves, sizes, weights = np.empty(width, np.int32), np.empty(width, np.int32), np.zeros(width)
        for row in range(row_firsts[run], row_stops[run]):
            line = distances[bounds[row] : bounds[row + 1]]
            halves[:] = sizes[:] = 0
            group, slot = rows.group[row], rows.slot[row]
            while len(tally.weights) and group_bounds[group] < rows.stop[row]:
                weight = tally.weights[slot] if group_bounds[group] != rows.a_first[row] else 0
                weights[group_bounds[group] - first : group_bounds[group + 1] - first] = weight
                group, slot = group + 1, slot + 1
            for each in range(run, run_stop):
                to_a, mask = line[a_items[each] - first], masks[mask_start + (each - run) * width :]
                if np.isnan(to_a):
                    continue
                for b in range(width):
                    halves[b] += mask[b] * ((to_a > line[b]) + (to_a >= line[b]))
                    sizes[b] += mask[b] & (line[b] == line[b])
                if len(tally.weights):
                    tally.influence[a_items[each]] += _share_of_a(to_a, line, mask, weights, tally.centre)
            group, slot = rows.group[row], rows.slot[row]
            while group_bounds[group] < rows.stop[row]:
                for b in range(group_bounds[group] - first, group_bounds[group + 1] - first):
                    tally.halves[slot] += halves[b]
                    tally.sizes[slot] += sizes[b]
                    if len(tally.weights):
                        share = weights[b] * (halves[b] / 2 - sizes[b] * tally.centre)
                        tally.influence[first + b] += share
                        tally.influence[rows.x[row]] += share
                group, slot = group + 1, slot + 1
        mask_start += (run_stop - run) * width
        run = run_stop


@register_jitable(fastmath={"reassoc"})
def _share_of_a(to_a: float, line: np.ndarray, mask: np.ndarray, weights: np.ndarray, centre: float) -> float:
    share = 0.0
    for b in range(len(line)):
        error = ((to_a > line[b]) + (to_a >= line[b])) / 2
        share += (mask[b] & (line[b] == line[b])) * weights[b] * (error - centre)
    return share
