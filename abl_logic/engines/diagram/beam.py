"""The likeliest results of an `Automaton`, in Numba: a beam of prefixes, widened until it proves them.

A prefix is a weight for each node. Its bound is the most that it could reach if every node went on to choose
its own best values. The best k are proved once no prefix that was dropped has a bound above the last of them.

Nothing underflows, because whatever is not 0 is raised to a floor. Scores can so come out too high, but only
under extreme weights, and never too low.
"""

from typing import NamedTuple

import numpy as np

from abl_logic.engines.diagram.automaton import MOST_LABELS, NO_PART, Automaton
from abl_logic.jit import inner, jit

_FLOOR = 1e-60
_LEAST_WEIGHT = 1e-180 ** (1 / MOST_LABELS)
_LANES, _MOST_CELLS = 16, 1 << 23
_WIDENING = 16
_TIE = 1e-9


class _Bounds(NamedTuple):
    """Of one example."""

    weights: np.ndarray  # by arc
    gains: np.ndarray  # by arc: its weight times the bound of its target
    ahead: np.ndarray  # by node: its bound, scaled
    scales: np.ndarray  # by step: the log of what the bounds after it were divided by
    sums: np.ndarray  # spare: by value


class _Beam(NamedTuple):
    states: np.ndarray  # [2, width, nodes], scaled; steps take turns
    scales: np.ndarray  # [2, width]
    bounds: np.ndarray  # [width]: a heap of the next prefixes, with the least on top
    links: np.ndarray  # [steps, width]: a prefix's parent times the number of values, plus its value


def likeliest(
    automaton: Automaton, scores: np.ndarray, sizes: np.ndarray, parts: int, k: int, work: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whether each example's results are proved, their codes [examples, k, parts], and their scores.

    `scores` has the slots of variables of these `sizes`. An example may visit about `work` arcs.
    """
    examples, values = len(scores), int(automaton.arcs[:, 1].max()) + 1
    proved, found = np.empty(examples, bool), np.full((examples, k), -np.inf)
    codes, widest = np.zeros((examples, k, parts), np.int32), int(np.diff(automaton.nodes).max())
    most = min(work / len(automaton.arcs), _MOST_CELLS / (len(automaton.part) + 2 * widest))
    lanes = int(np.clip(_MOST_CELLS // automaton.cells, 1, min(examples, _LANES) or 1))
    shape = np.append(0, sizes.cumsum()), lanes, values, widest, max(int(most), k)
    _search_all(tuple(automaton), scores, *shape, proved, codes, found)
    return proved, codes, found


@jit
def _search_all(
    fields: tuple,
    scores: np.ndarray,
    offsets: np.ndarray,
    lanes: int,
    values: int,
    widest: int,
    most: int,
    proved: np.ndarray,
    codes: np.ndarray,
    found: np.ndarray,
) -> None:
    automaton, k = Automaton(*fields), found.shape[1]
    arcs, steps = len(automaton.arcs), len(automaton.part)
    cells, slots, tops = np.ones((automaton.cells, lanes)), np.ones((offsets[-1] + 1, lanes)), np.empty(lanes)
    bounds = _Bounds(
        np.empty(arcs), np.empty(arcs), np.empty(automaton.nodes[-1]), np.empty(steps), np.zeros(values)
    )
    for row in range(len(scores)):
        lane = row % lanes
        if lane == 0:
            _weigh(automaton, scores[row : row + lanes], offsets, slots, tops, cells)
        for arc in range(arcs):
            bounds.weights[arc] = cells[arc, lane]
        _bound(automaton, bounds)
        width, mass = k, -np.inf
        while True:
            links = np.empty((steps, width), np.int64)
            beam = _Beam(np.empty((2, width, widest)), np.empty((2, width)), np.empty(width), links)
            count, dropped = _search(automaton, bounds, beam, found[row, k - 1] - _TIE)
            mass = _keep(automaton, beam, count, values, mass, codes[row], found[row])
            proved[row] = dropped <= found[row, k - 1] + _TIE
            if proved[row] or width >= most:
                break
            width = min(width * _WIDENING, most)
        for rank in range(k):
            found[row, rank] += tops[lane]


@inner
def _weigh(
    automaton: Automaton,
    scores: np.ndarray,
    offsets: np.ndarray,
    slots: np.ndarray,
    tops: np.ndarray,
    cells: np.ndarray,
) -> None:
    """The arcs of these examples, each in a lane, and in `tops` the log of what was divided out."""
    for lane in range(len(scores)):
        tops[lane] = 0
        for variable in range(len(offsets) - 1):
            top = -np.inf
            for slot in range(offsets[variable], offsets[variable + 1]):
                top = max(top, scores[lane, slot])
            for slot in range(offsets[variable], offsets[variable + 1]):
                score = scores[lane, slot]
                slots[slot, lane] = max(np.exp(score - top), _LEAST_WEIGHT) if score > -np.inf else 0
            tops[lane] += top
    terms, count = automaton.terms, len(scores)
    for term in range(len(terms)):
        written, read, slot = terms[term, 0], terms[term, 1], terms[term, 2]
        if term and terms[term - 1, 0] == written:
            for lane in range(count):
                cells[written, lane] += cells[read, lane] * slots[slot, lane]
        else:
            for lane in range(count):
                cells[written, lane] = cells[read, lane] * slots[slot, lane]


@inner
def _rescale(weights: np.ndarray) -> float:
    """Returns the log of what they were divided by."""
    top = 0.0
    for at in range(len(weights)):
        top = max(top, weights[at])
    for at in range(len(weights)):
        weights[at] = max(weights[at] / top, _FLOOR) if weights[at] > 0 else 0
    return np.log(top)


@inner
def _bound(automaton: Automaton, bounds: _Bounds) -> None:
    arcs, first, nodes = automaton.arcs, automaton.first, automaton.nodes
    bounds.ahead[-1], scale = 1.0, 0.0
    for step in range(len(first) - 2, -1, -1):
        here, there = bounds.ahead[nodes[step] : nodes[step + 1]], bounds.ahead[nodes[step + 1] :]
        for node in range(len(here)):
            here[node] = 0
        total, bounds.scales[step] = 0.0, scale
        for arc in range(first[step], first[step + 1]):
            if arcs[arc, 0] != arcs[arc - 1, 0] or arcs[arc, 1] != arcs[arc - 1, 1]:
                total = 0.0
            bounds.gains[arc] = gain = bounds.weights[arc] * there[arcs[arc, 2]]
            total += gain
            here[arcs[arc, 0]] = max(here[arcs[arc, 0]], total)
        scale += _rescale(here)


@inner
def _search(automaton: Automaton, bounds: _Bounds, beam: _Beam, least: float) -> tuple[int, float]:
    """Among results above `least`. Returns the size of the heap, and the greatest bound that was dropped."""
    arcs, first, nodes, sums = automaton.arcs, automaton.first, automaton.nodes, bounds.sums
    beam.states[0, 0, 0], beam.scales[0, 0], count, dropped = 1.0, 0.0, 1, -np.inf
    for step in range(len(first) - 1):
        states, scales, links, kept = beam.states[step % 2], beam.scales[step % 2], beam.links[step], 0
        for prefix in range(count):
            for arc in range(first[step], first[step + 1]):
                sums[arcs[arc, 1]] += states[prefix, arcs[arc, 0]] * bounds.gains[arc]
            scale = scales[prefix] + bounds.scales[step]
            cut = np.exp(max(least, min(dropped, beam.bounds[0]) if kept == len(links) else least) - scale)
            for value in range(len(sums)):
                if sums[value] > cut:
                    bound = np.log(sums[value]) + scale
                    kept, lost = _push(beam.bounds, links, kept, bound, prefix * len(sums) + value)
                    dropped = max(dropped, lost)
                sums[value] = 0
        count, width = kept, nodes[step + 2] - nodes[step + 1]
        for prefix in range(count):
            parent, value = divmod(links[prefix], len(sums))
            state = beam.states[1 - step % 2, prefix, :width]
            for node in range(width):
                state[node] = 0
            for arc in range(first[step], first[step + 1]):
                if arcs[arc, 1] == value:
                    state[arcs[arc, 2]] += states[parent, arcs[arc, 0]] * bounds.weights[arc]
            beam.scales[1 - step % 2, prefix] = scales[parent] + _rescale(state)
    return count, dropped


@inner
def _push(bounds: np.ndarray, links: np.ndarray, count: int, bound: float, link: int) -> tuple[int, float]:
    """Into a heap of `count`. Returns its new size, and the bound that found no room."""
    at, lost = count, -np.inf
    if count < len(bounds):
        while at and bounds[(at - 1) // 2] > bound:
            bounds[at], links[at], at = bounds[(at - 1) // 2], links[(at - 1) // 2], (at - 1) // 2
    elif bound <= bounds[0]:
        return count, bound
    else:
        at, lost = 0, bounds[0]
        while 2 * at + 1 < count:
            below = 2 * at + 1
            if below + 1 < count and bounds[below + 1] < bounds[below]:
                below += 1
            if bounds[below] >= bound:
                break
            bounds[at], links[at], at = bounds[below], links[below], below
    bounds[at], links[at] = bound, link
    return min(count + 1, len(bounds)), lost


@inner
def _keep(
    automaton: Automaton,
    beam: _Beam,
    count: int,
    values: int,
    mass: float,
    codes: np.ndarray,
    found: np.ndarray,
) -> float:
    """Take the beam's best, unless those already `found` have more `mass`. Returns the mass of those kept."""
    kept, best, places = 0, beam.scales[0, : len(found)], beam.scales[1, : len(found)]
    for prefix in range(count):
        kept, _ = _push(best, places, kept, beam.bounds[prefix], prefix)
    total = -np.inf
    for at in range(kept):
        total = np.logaddexp(total, best[at])
    if total < mass - _TIE:
        return mass
    for at in range(len(found)):  # They stay a heap, back to front, so the last is the least.
        rank, prefix = len(found) - 1 - at, at - (len(found) - kept)
        found[rank] = best[prefix] if prefix >= 0 else -np.inf
        prefix = int(places[prefix]) if prefix >= 0 else prefix
        for step in range(len(automaton.part) - 1 if prefix >= 0 else -1, -1, -1):
            prefix, value = divmod(beam.links[step, prefix], values)
            if automaton.part[step] != NO_PART:
                codes[rank, automaton.part[step]] = value
    return total
