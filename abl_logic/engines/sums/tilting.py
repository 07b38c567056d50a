"""Sums in plain probabilities that stay exact in the tails, in Numba.

Weighing each option by exp(tilt * shift) more changes no posterior given the total, and a tilt can be found
under which the observed total is a likely one. Nothing that matters then underflows.
"""

import numpy as np

from abl_logic.engines.sums.sweeps import (
    TINY,
    Chain,
    Layers,
    backward,
    forward,
    layers_for,
    open_endings,
    reach,
)
from abl_logic.jit import inner, jit

_SURE = 1e-60  # Beside a sum above this, all that was dropped as TINY is far below rounding.
_MOST_TILTS = 80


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
        forward(chain, shares, layers)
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
        chain, last = Chain(first, shift, weights[row][: len(shift)]), weights[row][len(shift) :]
        least, most = reach(chain)
        mine, totals, theirs = open_endings(endings[spans[row, 0] : spans[row, 1]], last, least, most)
        log_totals[row] = -np.inf
        if not len(mine):
            continue
        log_totals[row], parts, layers = summed(chain, least, most, totals, theirs, shares[row])
        if not log_totals[row] > -np.inf:
            continue
        widest = most[-1] - least[-1] + 1
        later = np.empty(widest)
        for at in range(layers.size[-1]):
            later[at] = 0.0
        for ending, part in enumerate(parts):
            if part > 0:
                at = totals[ending] - layers.low[-1]
                later[at] += part / layers.cells[layers.start[-1] + at]
                shares[row, len(shift) + mine[ending] % closing] += part
        backward(chain, shares[row], layers, later, np.empty(widest))
