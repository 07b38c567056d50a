"""Passes over the partial totals in logarithms: for the best options, draws, and where no tilt serves."""

import numpy as np

from abl_logic.engines.sums.sweeps import TINY, Chain, Layers, overlap, span
from abl_logic.jit import jit


@jit
def forward_in_logs(chain: Chain, layers: Layers, summing: bool, spare: np.ndarray) -> None:
    """The log of the weight of all the ways to each partial total, or of the best."""
    first, shift, weight = chain
    layers.cells[0] = 0.0
    for stage in range(len(first) - 1):
        before, following = layers.cells[span(layers, stage)], layers.cells[span(layers, stage + 1)]
        for at in range(len(following)):
            following[at] = -np.inf
        for option in range(first[stage], first[stage + 1]):
            source, target, count = overlap(layers, stage, shift[option])
            own = weight[option]
            if own > -np.inf and count > 0:
                read, written = before[source:], following[target:]
                for at in range(count):
                    written[at] = max(written[at], read[at] + own)
        if not summing:
            continue
        for at in range(len(following)):
            spare[at] = 0.0
        for option in range(first[stage], first[stage + 1]):
            source, target, count = overlap(layers, stage, shift[option])
            for at in range(count):
                gap = before[source + at] + weight[option] - following[target + at]
                if gap > -45:  # Less is lost beside the best way's 1.
                    spare[target + at] += np.exp(gap)
        for at in range(len(following)):
            following[at] += np.log(spare[at])


@jit
def flow_back(
    chain: Chain, layers: Layers, summing: bool, later: np.ndarray, spare: np.ndarray, passing: np.ndarray
) -> None:
    """From the last layer's shares in `later`, each option's; unless `summing`, above 0 if it has any."""
    first, shift, weight = chain
    for stage in range(len(first) - 2, -1, -1):
        before, following = layers.cells[span(layers, stage)], layers.cells[span(layers, stage + 1)]
        for at in range(len(before)):
            spare[at] = 0.0
        for option in range(first[stage], first[stage + 1]):
            source, target, count = overlap(layers, stage, shift[option])
            passing[option] = 0.0
            for at in range(count if weight[option] > -np.inf else 0):
                if later[target + at] > TINY and before[source + at] > -np.inf:
                    gap = before[source + at] + weight[option] - following[target + at]
                    flow = later[target + at] * np.exp(gap) if summing else 1.0
                    passing[option] += flow
                    spare[source + at] += flow
        later, spare = spare, later


@jit
def trace(
    chain: Chain,
    layers: Layers,
    stages: int,
    total: int,
    uniforms: np.ndarray,
    path: np.ndarray,
    regrets: np.ndarray,
) -> None:
    """Fill `path` with an option for each of the first `stages`, back from a total, on layers in logs.

    With `uniforms` they are drawn; with none they are the best. `regrets` gets how far the others fall short.
    """
    first, shift, weight = chain
    for stage in range(stages - 1, -1, -1):
        before, here = (
            layers.cells[span(layers, stage)],
            layers.cells[span(layers, stage + 1)][total - layers.low[stage + 1]],
        )
        left, taken = uniforms[stage] if len(uniforms) else 0.0, -1
        for option in range(first[stage], first[stage + 1]):
            at = total - shift[option] - layers.low[stage]
            regret = here - (before[at] + weight[option]) if 0 <= at < len(before) else np.inf
            regrets[option] = regret
            share = np.exp(-regret) if len(uniforms) else 1.0 * (regret == 0)
            if left >= 0 and share > 0:
                left, taken = left - share, option
        path[stage], regrets[taken] = taken, np.inf
        total -= shift[taken]
