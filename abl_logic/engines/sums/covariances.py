"""The derivative of a sum's posterior along a direction, by a second pair of passes over its partial totals.

Beside each weight that `sweeps` keeps goes the same weight times the mean of the direction's sum so far.
"""

import numpy as np

from abl_logic.engines.sums.sweeps import TINY, Chain, Layers, overlap, span, summed_row
from abl_logic.jit import jit, regrouping


@jit
def covariances(
    first: np.ndarray,
    shift: np.ndarray,
    weights: np.ndarray,
    endings: np.ndarray,
    spans: np.ndarray,
    directions: np.ndarray,
    log_totals: np.ndarray,
    found: np.ndarray,
) -> None:
    """As `sweeps.posteriors`, with each option's covariance with the sum of a direction for its share."""
    closing = weights.shape[1] - len(shift)
    for row in range(len(weights)):
        log_totals[row], chain, layers, widest, mine, totals, parts = summed_row(
            first, shift, weights[row], endings[spans[row, 0] : spans[row, 1]], found[row]
        )
        if not log_totals[row] > -np.inf:
            continue
        direction, past, mean = directions[row], np.empty(len(layers.cells)), 0.0
        _forward(chain, found[row], direction, layers, past)
        rows = np.zeros((4, widest))
        for is_centred in False, True:
            for ending, part in enumerate(parts):
                if part > 0:
                    at, option = totals[ending] - layers.low[-1], len(shift) + mine[ending] % closing
                    reached = layers.cells[layers.start[-1] + at]
                    expected = past[layers.start[-1] + at] / reached + direction[option]
                    if not is_centred:
                        mean += part * expected
                        continue
                    rows[0, at] += part / reached
                    rows[1, at] += part / reached * (direction[option] - mean)
                    found[row, option] += part * (expected - mean)
        _backward(chain, found[row], direction, layers, past, rows)


@regrouping
def _forward(
    chain: Chain, shares: np.ndarray, direction: np.ndarray, layers: Layers, past: np.ndarray
) -> None:
    first, shift, _ = chain
    past[0] = 0.0
    for stage in range(len(first) - 1):
        before, earlier = layers.cells[span(layers, stage)], past[span(layers, stage)]
        following, pulled = layers.cells[span(layers, stage + 1)], past[span(layers, stage + 1)]
        for at in range(len(pulled)):
            pulled[at] = 0.0
        for option in range(first[stage], first[stage + 1]):
            source, target, count = overlap(layers, stage, shift[option])
            share, own = shares[option], shares[option] * direction[option]
            if share > 0 and count > 0:
                read, also, written = before[source:], earlier[source:], pulled[target:]
                for at in range(count):
                    written[at] += share * also[at] + own * read[at]
        for at in range(len(pulled)):
            pulled[at] *= following[at] > 0


@regrouping
def _backward(
    chain: Chain,
    shares: np.ndarray,
    direction: np.ndarray,
    layers: Layers,
    past: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Turn each option's share into its covariance. The first two `rows` start from the last layer."""
    first, shift, _ = chain
    later, future, spare, pulled = rows[0], rows[1], rows[2], rows[3]
    for stage in range(len(first) - 2, -1, -1):
        before, earlier = layers.cells[span(layers, stage)], past[span(layers, stage)]
        for at in range(len(before)):
            spare[at] = pulled[at] = 0.0
        for option in range(first[stage], first[stage + 1]):
            source, target, count = overlap(layers, stage, shift[option])
            share, own, through = shares[option], direction[option], 0.0
            if share > 0 and count > 0:
                arriving, also, leaving, beyond = (
                    before[source:],
                    earlier[source:],
                    later[target:],
                    future[target:],
                )
                written = spare[source:]
                for at in range(count):
                    written[at] += share * leaving[at]
                written = pulled[source:]
                for at in range(count):
                    onward = beyond[at] + own * leaving[at]
                    through += also[at] * leaving[at] + arriving[at] * onward
                    written[at] += share * onward
            shares[option] = share * through
        for at in range(len(before)):
            later[at], future[at] = spare[at] * (spare[at] > TINY), pulled[at] * (spare[at] > TINY)
