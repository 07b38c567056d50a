"""Passes over the partial totals of one example, in Numba. Each stage is a convolution, done term by term.

All terms are positive, so nothing cancels, and only underflow can cost precision. Weighing each option by
exp(tilt * shift) more changes no posterior given the total, and under some tilt the observed total is a
likely one. Nothing that matters then underflows.
"""

from typing import NamedTuple

import numpy as np

from abl_logic.jit import inner, jit, regrouping

TINY = 1e-150
"""Less counts as 0 outside logarithms. No product of two numbers is then subnormal, which would be slow."""

_SURE = 1e-60  # Beside a sum above this, all that was dropped as TINY is far below rounding.
_MOST_TILTS = 80


class Chain(NamedTuple):
    first: np.ndarray  # a stage's options are first[stage]:first[stage + 1]
    shift: np.ndarray
    weight: np.ndarray  # a logarithm; -inf rules the option out


class Layers(NamedTuple):
    """Layer i has a cell for each total, from `low[i]` on, that the first i stages may reach."""

    low: np.ndarray
    size: np.ndarray
    start: np.ndarray  # of the layer among the cells
    cells: np.ndarray


@jit
def reach(chain: Chain) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest total of each layer; empty if some stage has no option."""
    first, shift, weight = chain
    least, most = np.empty(len(first), np.int64), np.empty(len(first), np.int64)
    least[0] = most[0] = 0
    for stage in range(len(first) - 1):
        low, high = 1 << 62, -(1 << 62)
        for option in range(first[stage], first[stage + 1]):
            if weight[option] > -np.inf:
                low, high = min(low, shift[option]), max(high, shift[option])
        if low > high:
            return least[:0], most[:0]
        least[stage + 1], most[stage + 1] = least[stage] + low, most[stage] + high
    return least, most


@jit
def open_endings(
    endings: np.ndarray, last: np.ndarray, least: np.ndarray, most: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those in `reach` whose option has some weight in the `last` stage, their totals, and those weights."""
    kept, totals = np.empty(len(endings), np.int64), np.empty(len(endings), np.int64)
    weights, count = np.empty(len(endings)), 0
    for ending in endings if len(least) else endings[:0]:
        if (
            least[-1] * len(last) <= ending < (most[-1] + 1) * len(last)
            and last[ending % len(last)] > -np.inf
        ):
            kept[count], totals[count], weights[count] = ending, ending // len(last), last[ending % len(last)]
            count += 1
    return kept[:count], totals[:count], weights[:count]


@jit
def layers_for(least: np.ndarray, most: np.ndarray, totals: np.ndarray) -> Layers:
    """With only the partial totals from which the stages that are left can still reach one of `totals`."""
    lowest, highest, cells = totals[0], totals[0], 0
    for total in totals:
        lowest, highest = min(lowest, total), max(highest, total)
    low, size, start = (
        np.empty(len(least), np.int64),
        np.empty(len(least), np.int64),
        np.empty(len(least), np.int64),
    )
    for at in range(len(least)):
        low[at], start[at] = max(least[at], most[at] + lowest - most[-1]), cells
        size[at] = min(most[at], least[at] + highest - least[-1]) - low[at] + 1
        cells += size[at]
    return Layers(low, size, start, np.empty(cells))


@inner
def overlap(layers: Layers, stage: int, shift: int) -> tuple[int, int, int]:
    """Where the totals that a shift keeps in range begin in the two layers, and how many they are."""
    low, size = layers.low, layers.size
    begin = max(low[stage], low[stage + 1] - shift)
    end = min(low[stage] + size[stage], low[stage + 1] + size[stage + 1] - shift)
    return begin - low[stage], begin + shift - low[stage + 1], end - begin


@inner
def span(layers: Layers, at: int) -> slice:
    return slice(layers.start[at], layers.start[at] + layers.size[at])


@regrouping
def _forward(chain: Chain, shares: np.ndarray, layers: Layers) -> None:
    """The probability of each partial total. Layers shrink to the totals that have any."""
    (first, shift, _), (low, size, start, cells) = chain, layers
    cells[0] = 1.0
    for stage in range(len(first) - 1):
        least, most = 1 << 62, -(1 << 62)
        for option in range(first[stage], first[stage + 1]):
            if shares[option] > 0:
                least, most = min(least, shift[option]), max(most, shift[option])
        end = min(low[stage + 1] + size[stage + 1], low[stage] + size[stage] + most)
        low[stage + 1] = max(low[stage + 1], low[stage] + least)
        size[stage + 1], start[stage + 1] = max(0, end - low[stage + 1]), start[stage] + size[stage]
        before, following = layers.cells[span(layers, stage)], layers.cells[span(layers, stage + 1)]
        for at in range(len(following)):
            following[at] = 0.0
        for option in range(first[stage], first[stage + 1]):
            source, target, count = overlap(layers, stage, shift[option])
            share = shares[option]
            if share > 0 and count > 0:
                read, written = before[source:], following[target:]
                for at in range(count):
                    written[at] += share * read[at]
        for at in range(len(following)):
            following[at] *= following[at] > TINY
        begin, end = 0, len(following)
        while begin < end and following[begin] == 0:
            begin += 1
        while begin < end and following[end - 1] == 0:
            end -= 1
        low[stage + 1], start[stage + 1], size[stage + 1] = (
            low[stage + 1] + begin,
            start[stage + 1] + begin,
            end - begin,
        )


@regrouping
def _backward(chain: Chain, shares: np.ndarray, layers: Layers, later: np.ndarray, spare: np.ndarray) -> None:
    """Turn each option's share into the weight of all that goes through it.

    `later` weighs the totals of the last layer. It and `spare` are as long as the widest.
    """
    first, shift, _ = chain
    for stage in range(len(first) - 2, -1, -1):
        before = layers.cells[span(layers, stage)]
        for at in range(len(before)):
            spare[at] = 0.0
        for option in range(first[stage], first[stage + 1]):
            source, target, count = overlap(layers, stage, shift[option])
            through = 0.0
            share = shares[option]
            if share > 0 and count > 0:
                arriving, leaving, written = before[source:], later[target:], spare[source:]
                for at in range(count):
                    through += arriving[at] * leaving[at]
                    written[at] += share * leaving[at]
            shares[option] = share * through
        for at in range(len(before)):
            later[at] = spare[at] * (spare[at] > TINY)


@inner
def _tilted(chain: Chain, tilt: float, shares: np.ndarray) -> tuple[float, float, float]:
    """Fill in each option's share of its stage. Returns the log of what was divided out, and two moments."""
    first, shift, weight = chain
    scale = mean = variance = 0.0
    for stage in range(len(first) - 1):
        top, centre, mass, moment, square = -np.inf, 0, 0.0, 0.0, 0.0
        for option in range(first[stage], first[stage + 1]):
            if weight[option] + tilt * shift[option] > top:
                top, centre = weight[option] + tilt * shift[option], shift[option]
        for option in range(first[stage], first[stage + 1]):
            share, gap = np.exp(weight[option] + tilt * shift[option] - top), shift[option] - centre
            shares[option] = share * (share > TINY)
            mass, moment, square = mass + share, moment + share * gap, square + share * gap * gap
        for option in range(first[stage], first[stage + 1]):
            shares[option] /= mass
        scale += top + np.log(mass)
        mean += centre + moment / mass
        variance += square / mass - (moment / mass) ** 2
    return scale, mean, variance


@inner
def _tilt_towards(chain: Chain, target: int, shares: np.ndarray) -> tuple[float, float, float]:
    """A tilt under which the target is within five deviations of the mean, its scale, and that mean.

    With no target, which is -1, no tilt.
    """
    tilt, below, above = 0.0, -np.inf, np.inf
    for step in range(_MOST_TILTS):
        scale, mean, variance = _tilted(chain, tilt, shares)
        gap = target - mean
        if target < 0 or gap * gap <= 25 * variance + 1e-4 or step == _MOST_TILTS - 1:
            break
        below, above = (tilt, above) if gap > 0 else (below, tilt)
        longest = 2 + 2 * abs(tilt)  # A sure network makes Newton's step far too long.
        tilt += max(-longest, min(longest, gap / max(variance, TINY)))
        tilt = tilt if below < tilt < above else (below + above) / 2
    return tilt, scale, mean


@jit
def summed(
    chain: Chain,
    least: np.ndarray,
    most: np.ndarray,
    totals: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
) -> tuple[float, np.ndarray, Layers]:
    """The log of the total weight, each ending's share of it, and the layers under the options' `shares`.

    The first is NaN where no tilt serves, as for a total in a gap, or two that lie far out on either side.
    """
    target, parts = totals[0] if len(totals) == 1 else -1, np.empty(len(totals))
    while True:
        tilt, scale, mean = _tilt_towards(chain, target, shares)
        layers, top, whole, nearest = layers_for(least, most, totals), -np.inf, 0.0, totals[0]
        _forward(chain, shares, layers)
        for ending, total in enumerate(totals):
            top = max(top, weights[ending] - tilt * total)
            nearest = total if abs(total - mean) < abs(nearest - mean) else nearest
        for ending, total in enumerate(totals):
            at = total - layers.low[-1]
            reached = layers.cells[layers.start[-1] + at] if 0 <= at < layers.size[-1] else 0.0
            parts[ending] = reached * np.exp(weights[ending] - tilt * total - top)
            whole += parts[ending]
        if whole > _SURE or target >= 0:
            for ending in range(len(parts)):
                parts[ending] /= whole
            return scale + top + np.log(whole) if whole > _SURE else np.nan, parts, layers
        target = nearest


@jit
def summed_row(
    first: np.ndarray, shift: np.ndarray, weights: np.ndarray, endings: np.ndarray, shares: np.ndarray
) -> tuple[float, Chain, Layers, int, np.ndarray, np.ndarray, np.ndarray]:
    """`summed` for one example, with its chain, the most cells of a layer, its open endings and totals."""
    chain = Chain(first, shift, weights[: len(shift)])
    least, most = reach(chain)
    mine, totals, theirs = open_endings(endings, weights[len(shift) :], least, most)
    if not len(mine):
        return -np.inf, chain, Layers(mine, mine, mine, theirs), 0, mine, totals, theirs
    log_total, parts, layers = summed(chain, least, most, totals, theirs, shares)
    return log_total, chain, layers, most[-1] - least[-1] + 1, mine, totals, parts


@jit
def posteriors(
    first: np.ndarray,
    shift: np.ndarray,
    weights: np.ndarray,
    endings: np.ndarray,
    spans: np.ndarray,
    log_totals: np.ndarray,
    shares: np.ndarray,
) -> None:
    """`summed`, and the `shares` of all options, for rows of their `weights` with a span of `endings`."""
    closing = weights.shape[1] - len(shift)
    for row in range(len(weights)):
        log_totals[row], chain, layers, widest, mine, totals, parts = summed_row(
            first, shift, weights[row], endings[spans[row, 0] : spans[row, 1]], shares[row]
        )
        if not log_totals[row] > -np.inf:
            continue
        later = np.empty(widest)
        for at in range(layers.size[-1]):
            later[at] = 0.0
        for ending, part in enumerate(parts):
            if part > 0:
                at = totals[ending] - layers.low[-1]
                later[at] += part / layers.cells[layers.start[-1] + at]
                shares[row, len(shift) + mine[ending] % closing] += part
        _backward(chain, shares[row], layers, later, np.empty(widest))
