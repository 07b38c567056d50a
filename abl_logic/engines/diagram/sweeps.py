"""The weighted queries on a diagram, for a batch, in Numba.

Each example first unfolds the part of the diagram that its evidence leaves open, so a query costs what
that part holds and not what the diagram does. All sums are in logarithms: nothing underflows.

A *slot* is one value of one variable, numbered `offsets[variable] + value`. `weights` has a column for
each slot of the variables that are scored; these come first.
"""

import heapq
from typing import NamedTuple

import numpy as np

from abl_logic.engines.diagram.diagram import FREE, Diagram
from abl_logic.jit import inner, jit

SEVERAL = -2
"""From `open_values`: the variable can take more than one value besides 0."""

PLACE_FIELDS = 6
"""Where a diagram lies in an array of many: both ends of its order, its other starts, and its end."""

_DEAD = -1


class Batch(NamedTuple):
    offsets: np.ndarray  # [variables]
    weights: np.ndarray  # [examples, scored slots]
    given: np.ndarray  # [examples, variables]
    around: np.ndarray  # [examples, leading variables whose changes count]
    allowance: np.ndarray  # [examples]: how many of them may change
    places: np.ndarray  # [examples or 1, PLACE_FIELDS] if each has its own diagram, and otherwise empty


class _Graph(NamedTuple):
    """One example's part of the diagram, with the root first and parents before children."""

    first: np.ndarray
    slot: np.ndarray
    target: np.ndarray
    weight: np.ndarray  # of an edge; a sweep turns it into the edge's share or regret
    score: np.ndarray  # of a node: all or the best of the ways to finish from it
    variable: np.ndarray  # that a node decides
    state: np.ndarray  # of a node: its node in the diagram * lanes + the changes made so far
    stamp: np.ndarray  # by state: the last example that met it
    found: np.ndarray  # by state: its node here


@jit
def _workspace(diagram: Diagram, batch: Batch) -> _Graph:
    lanes = 1
    for allowance in batch.allowance:
        lanes = max(lanes, allowance + 1)
    nodes, edges = (0, 0) if len(batch.places) else (len(diagram.first) - 1, len(diagram.child))
    for place in batch.places:
        nodes, edges = max(nodes, place[3] - place[2] - 1), max(edges, place[5] - place[4])
    nodes, edges = nodes * lanes, edges * lanes
    return _Graph(
        np.empty(nodes + 1, np.int64),
        np.empty(edges, np.int32),
        np.empty(edges, np.int32),
        np.empty(edges, np.float64),
        np.empty(nodes, np.float64),
        np.empty(nodes, np.int32),
        np.empty(nodes, np.int64),
        np.zeros(nodes, np.int32),
        np.empty(nodes, np.int32),
    )


@inner
def _unfold(diagram: Diagram, batch: Batch, row: int, graph: _Graph) -> tuple[int, int]:
    """Fill `graph` for one example; return the number of nodes that decide a variable, and of all nodes."""
    order, first, value, child = diagram
    if len(batch.places):
        at = batch.places[min(row, len(batch.places) - 1)]
        order, first, value, child = order[at[0] : at[1]], first[at[2] :], value[at[3] :], child[at[4] :]
    weights, given, around = batch.weights[row], batch.given[row], batch.around[row]
    lanes, stamp, scored = batch.allowance[row] + 1, row + 1, len(weights)
    begin = end = edges = 0
    layer = -1  # A made-up layer, with one edge into the root, lets the root skip evidence like any node.
    while layer < len(order):
        stop = layer + 1
        while stop < len(order) and given[order[stop]] != FREE and batch.offsets[order[stop]] >= scored:
            stop += 1
        variable = order[max(layer, 0)]
        offset, wanted, nodes = batch.offsets[variable], given[variable], end
        centre = around[variable] if variable < len(around) else FREE
        for node in range(begin, end if layer >= 0 else 1):
            low, high, changes = 0, 1, 0
            if layer >= 0:
                source = graph.state[node]
                if lanes > 1:
                    source, changes = source // lanes, source % lanes
                low, high = first[source], first[source + 1]
                graph.first[node], graph.variable[node] = edges, variable
            for edge in range(low, high):
                below, used, slot, weight = 0, changes, 0, 0.0
                if layer >= 0:
                    below, slot = child[edge], offset + value[edge]
                    weight = weights[slot] if slot < scored else 0.0
                    used += centre != FREE and centre != value[edge]
                    if weight == -np.inf or used == lanes or (wanted != FREE and wanted != value[edge]):
                        continue
                state = below * lanes + used
                if graph.stamp[state] != stamp:
                    for skipped in range(layer + 1, stop):
                        left, right, seen = first[below], first[below + 1], given[order[skipped]]
                        while right - left > 1:
                            middle = (left + right) >> 1
                            left, right = (middle, right) if value[middle] <= seen else (left, middle)
                        below = child[left] if left < right and value[left] == seen else _DEAD
                        if below == _DEAD:
                            break
                    target = _DEAD
                    if below != _DEAD:
                        landing = below * lanes + used
                        if graph.stamp[landing] != stamp:
                            graph.stamp[landing], graph.found[landing] = stamp, nodes
                            graph.state[nodes] = landing
                            nodes += 1
                        target = graph.found[landing]
                    graph.stamp[state], graph.found[state] = stamp, target
                if layer >= 0 and graph.found[state] != _DEAD:
                    graph.slot[edges], graph.target[edges], graph.weight[edges] = (
                        slot,
                        graph.found[state],
                        weight,
                    )
                    edges += 1
        begin, end, layer = end, nodes, stop
    graph.first[begin] = edges
    return begin, end


@inner
def _sweep_back(
    diagram: Diagram, batch: Batch, row: int, graph: _Graph, summing: np.bool_
) -> tuple[float, int]:
    """Unfold and score every node; return the root's score and the number of deciding nodes.

    `summing` is no literal, for which Numba would compile a second copy.
    Summing leaves in each edge its share of its node's total; otherwise, how far it falls short of the best.
    """
    deciding, nodes = _unfold(diagram, batch, row, graph)
    if deciding == nodes:
        return -np.inf, 0
    first, target, weight, score = graph.first, graph.target, graph.weight, graph.score
    for node in range(deciding, nodes):
        score[node] = 0.0
    for node in range(deciding - 1, -1, -1):
        low, high, top = first[node], first[node + 1], -np.inf
        for edge in range(low, high):
            weight[edge] += score[target[edge]]
            top = max(top, weight[edge])
        score[node] = top
        if top == -np.inf:
            continue
        total = 0.0
        for edge in range(low, high):
            gap = top - weight[edge]
            weight[edge] = gap if not summing else 1.0 if gap == 0 else 0.0 if gap == np.inf else np.exp(-gap)
            total += weight[edge]
        if summing and total != 1.0:
            score[node] += np.log(total)
            for edge in range(low, high):
                weight[edge] /= total
    return score[0], deciding


@jit
def forward_backward(diagram: Diagram, batch: Batch, totals: np.ndarray, marginals: np.ndarray) -> None:
    """The log of the total weight, and each slot's share of it, which is also that log's gradient."""
    graph = _workspace(diagram, batch)
    flow = np.empty(len(graph.score))
    for row in range(len(totals)):
        totals[row], deciding = _sweep_back(diagram, batch, row, graph, np.bool_(True))
        for node in range(deciding):
            flow[node] = node == 0
        for node in range(deciding):
            if flow[node] > 0:
                for edge in range(graph.first[node], graph.first[node + 1]):
                    passing = flow[node] * graph.weight[edge]
                    marginals[row, graph.slot[edge]] += passing
                    if graph.target[edge] < deciding:
                        flow[graph.target[edge]] += passing


@jit
def covary(
    diagram: Diagram, batch: Batch, direction: np.ndarray, totals: np.ndarray, covariances: np.ndarray
) -> None:
    """Of each slot with the sum of `direction` over a path's slots.

    That sum, less its mean, is the sum over the path's edges of how much each changes what is expected of it.
    """
    graph = _workspace(diagram, batch)
    first, slot, target, share = graph.first, graph.slot, graph.target, graph.weight
    flow, past, expected = np.empty(len(graph.score)), np.empty(len(graph.score)), graph.score
    for row in range(len(totals)):
        totals[row], deciding = _sweep_back(diagram, batch, row, graph, np.bool_(True))
        for node in range(deciding - 1, -1, -1):
            flow[node], past[node], expected[node] = node == 0, 0, 0
            for edge in range(first[node], first[node + 1]):
                if share[edge] > 0:
                    expected[node] += share[edge] * (direction[row, slot[edge]] + expected[target[edge]])
        for node in range(deciding):
            for edge in range(first[node], first[node + 1] if flow[node] > 0 else 0):
                if share[edge] > 0:
                    change = direction[row, slot[edge]] + expected[target[edge]] - expected[node]
                    passing = share[edge] * (past[node] + flow[node] * change)
                    covariances[row, slot[edge]] += passing
                    if target[edge] < deciding:
                        flow[target[edge]] += flow[node] * share[edge]
                        past[target[edge]] += passing


@jit
def draw(
    diagram: Diagram, batch: Batch, uniforms: np.ndarray, choices: np.ndarray, found: np.ndarray
) -> None:
    """Assignments drawn in proportion to their weight, one for each row of an example's `uniforms`."""
    graph = _workspace(diagram, batch)
    for row in range(len(found)):
        total, deciding = _sweep_back(diagram, batch, row, graph, np.bool_(True))
        found[row] = 0 if total == -np.inf else choices.shape[1]
        for sample in range(found[row]):
            node = 0
            while node < deciding:
                variable, taken = graph.variable[node], 0
                left = uniforms[row, sample, variable]
                for edge in range(graph.first[node], graph.first[node + 1]):
                    if graph.weight[edge] > 0:
                        taken, left = edge, left - graph.weight[edge]
                        if left < 0:
                            break
                choices[row, sample, variable] = graph.slot[taken] - batch.offsets[variable]
                node = graph.target[taken]


@jit
def top_paths(diagram: Diagram, batch: Batch, choices: np.ndarray, scores: np.ndarray) -> None:
    """The heaviest assignments, best first.

    Every path but the best leaves an earlier one by one edge and goes on greedily, so the candidates are
    those edges, ranked by the regret gathered on the way. Ties go to the one met first, whatever k is.
    """
    graph = _workspace(diagram, batch)
    k, depth = choices.shape[1:]
    paths = np.empty((k, depth), np.int64)
    for row in range(len(scores)):
        best, _ = _sweep_back(diagram, batch, row, graph, np.bool_(False))
        if best == -np.inf:
            continue
        waiting = [
            (0.0, 0, 0, -1, 0)
        ]  # regret, arrival, the path that it leaves, at which step, by which edge
        least = [-0.0]  # the k least regrets so far, negated: anything worse is never needed
        arrivals = 0
        for rank in range(k):
            if not waiting:
                break
            regret, _, parent, fork, detour = heapq.heappop(waiting)
            scores[row, rank] = best - regret
            node = 0
            for step in range(depth):
                taken = paths[parent, step] if step < fork else detour if step == fork else -1
                if step > fork:
                    for edge in range(graph.first[node], graph.first[node + 1]):
                        further = regret + graph.weight[edge]
                        if taken < 0 and graph.weight[edge] == 0:
                            taken = edge
                        elif further < (np.inf if len(least) < k else -least[0]):
                            arrivals += 1
                            heapq.heappush(waiting, (further, arrivals, rank, step, edge))
                            heapq.heappush(least, -further)
                            if len(least) > k:
                                heapq.heappop(least)
                paths[rank, step], variable = taken, graph.variable[node]
                choices[row, rank, variable] = graph.slot[taken] - batch.offsets[variable]
                node = graph.target[taken]


@jit
def open_values(diagram: Diagram, batch: Batch, possible: np.ndarray, values: np.ndarray) -> None:
    """Whether any path fits the evidence, and the nonzero value that such paths give a free variable."""
    graph = _workspace(diagram, batch)
    live = np.empty(len(graph.score), np.bool_)
    for row in range(len(possible)):
        best, deciding = _sweep_back(diagram, batch, row, graph, np.bool_(False))
        possible[row] = best > -np.inf
        for node in range(deciding):
            live[node] = node == 0
        for node in range(deciding):
            variable = graph.variable[node]
            for edge in range(graph.first[node], graph.first[node + 1]):
                if live[node] and graph.weight[edge] < np.inf:
                    if graph.target[edge] < deciding:
                        live[graph.target[edge]] = True
                    value, held = graph.slot[edge] - batch.offsets[variable], values[row, variable]
                    if value != 0 and value != held:
                        values[row, variable] = value if held == 0 else SEVERAL
