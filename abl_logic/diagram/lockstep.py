"""Forward-backward for yes/no labels when nothing is observed, so that all examples walk the same edges.

They go through the diagram together, one in each SIMD lane, with products rescaled at every layer in place
of logarithms. Where that could lose precision the sweep declines, and the caller turns to `sweeps`.
"""

import numpy as np

from abl_logic.jit import jit

_CACHE_BYTES = 1 << 19
_LEAST_SCALE = 1e-150  # The product of two such numbers is still a normal one.
# A weight below 1e-308 is lost, which changes the answer by that much times the flow into its node.
_MOST_FLOW = 1e280


@jit
def mean_loss(
    order: np.ndarray,
    first: np.ndarray,
    value: np.ndarray,
    child: np.ndarray,
    probs: np.ndarray,
    log: bool,
    gradient: np.ndarray,
) -> float:
    """The mean of -log(total weight), with its derivative written to `gradient`; or NaN, to decline.

    `probs` [examples, leading variables] holds P(value 1), or its logarithm. Other variables take value 0.
    """
    (examples, labels), layers, nodes = probs.shape, len(order), len(first) - 1
    starts = np.arange(layers + 2)  # each layer's first node
    for layer in range(layers):
        starts[layer + 2] = child[first[starts[layer]] : first[starts[layer + 1]]].max() + 1
    width, loss = min(examples, 64 if nodes * 64 * 16 < _CACHE_BYTES else 32), 0.0
    weights, ahead, flow = np.empty((layers, 2, width)), np.empty((nodes, width)), np.empty((nodes, width))
    rescale, slope = np.empty((layers, width)), np.empty((2, width))
    total, product = np.empty(width), np.empty(width)

    for begin in range(0, examples, width):
        lanes = min(width, examples - begin)
        # Backwards: ahead[node] is the weight of all ways to finish from it, over the later layers' totals.
        ahead.fill(0.0)
        ahead[nodes - 1], total[:], product[:] = 1.0, 1.0, 1.0
        for layer in range(layers - 1, -1, -1):
            variable = order[layer]
            for lane in range(lanes):
                false, true = 1.0, 0.0
                if variable < labels:
                    given = np.float64(probs[begin + lane, variable])
                    false, true = (-np.expm1(given), np.exp(given)) if log else (1 - given, given)
                    if not (false > 0 and true > 0):
                        return np.nan
                weights[layer, 0, lane], weights[layer, 1, lane] = false, true
            for lane in range(lanes):
                rescale[layer, lane], total[lane] = 1 / total[lane], 0.0
            for node in range(starts[layer], starts[layer + 1]):
                for edge in range(first[node], first[node + 1]):
                    side, below = min(value[edge], 1), child[edge]
                    for lane in range(lanes):
                        way = weights[layer, side, lane] * (rescale[layer, lane] * ahead[below, lane])
                        ahead[node, lane] += way
                        total[lane] += way
            for lane in range(lanes):
                product[lane] *= total[lane]
                if not product[lane] > _LEAST_SCALE:
                    if not total[lane] > _LEAST_SCALE:
                        return np.nan
                    loss, product[lane] = loss - np.log(product[lane]), 1.0
        for lane in range(lanes):
            loss -= np.log(product[lane])

        # Forwards: flow[node] * ahead[node] is the share of the total weight that passes through the node.
        flow.fill(0.0)
        for lane in range(lanes):
            flow[0, lane] = 1 / ahead[0, lane]
        for layer in range(layers):
            slope.fill(0.0)
            for node in range(starts[layer], starts[layer + 1]):
                for edge in range(first[node], first[node + 1]):
                    side, below = min(value[edge], 1), child[edge]
                    for lane in range(lanes):
                        passing = flow[node, lane] * rescale[layer, lane]
                        slope[side, lane] += passing * ahead[below, lane]
                        flow[below, lane] += passing * weights[layer, side, lane]
                for lane in range(lanes):
                    total[lane] += flow[node, lane]
            for lane in range(lanes if order[layer] < labels else 0):
                inner = weights[layer, 1, lane] if log else 1.0
                gradient[begin + lane, order[layer]] = (
                    (slope[0, lane] - slope[1, lane]) * inner * (1 / examples)
                )
        if not total[:lanes].sum() + np.abs(gradient[begin : begin + lanes]).max() < _MOST_FLOW:
            return np.nan
    return loss / examples
