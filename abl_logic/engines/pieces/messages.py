"""Belief propagation between compiled pieces, in Numba.

A variable's belief is its weights plus each piece's message times that piece's *share*, all in logarithms.
With shares of 1 the total is Bethe's estimate, which is exact on a tree. With shares that add up to at most 1
at each variable it is an upper bound, by Hölder's inequality, whether or not the messages have settled.
*Trust* moves the shares from the latter, at 0, to the former, at 1.

A belief is -inf only where logic rules the value out: a number that would underflow is raised to a floor.
"""

from typing import NamedTuple

import numpy as np

from abl_logic.engines.pieces.graph import Graph
from abl_logic.jit import inner, jit

_FLOOR = 1e-100  # A product of three is still a number.
DAMPING = 0.5
SETTLED = 1e-3
_WORK_A_VALUE = 16  # An exponential and a logarithm take as long as so many edges.


class State(NamedTuple):
    belief: np.ndarray  # by slot
    message: np.ndarray  # from each port to its variable
    incoming: np.ndarray  # to each port, not in logarithms
    outgoing: np.ndarray
    share: np.ndarray  # by piece; 0 once it allows whatever is left
    stale: np.ndarray  # by piece
    ahead: np.ndarray  # by node: the weight of the paths to it
    behind: np.ndarray
    root: np.ndarray  # by variable: another in its tree
    load: np.ndarray  # by variable: the sum of its pieces' shares
    floored: np.ndarray  # [1]
    work: np.ndarray  # [1]: about how many edges have been swept


@jit
def new_state(graph: Graph) -> State:
    pieces, variables, values = len(graph.ports) - 1, len(graph.slots) - 1, graph.message[-1]
    return State(
        np.empty(graph.slots[-1]),
        np.empty(values),
        np.empty(values),
        np.empty(values),
        np.empty(pieces),
        np.empty(pieces),
        np.empty(len(graph.first)),
        np.empty(len(graph.first)),
        np.empty(variables, np.int64),
        np.empty(variables),
        np.empty(1),
        np.zeros(1),
    )


@inner
def fill(array: np.ndarray, low: int, high: int, value: float) -> None:
    for at in range(low, high):
        array[at] = value


@inner
def copy_into(source: np.ndarray, target: np.ndarray) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@inner
def _rescale(array: np.ndarray, low: int, high: int, floored: np.ndarray) -> float:
    """Make the largest 1, and return what it was."""
    top = 0.0
    for at in range(low, high):
        top = max(top, array[at])
    for at in range(low, high):
        if array[at] > 0:
            array[at] /= top
            if array[at] < _FLOOR:
                array[at], floored[0] = _FLOOR, 1.0
    return top


@inner
def values_left(graph: Graph, state: State, variable: int) -> int:
    """How many values it can still take."""
    count = 0
    for slot in range(graph.slots[variable], graph.slots[variable + 1]):
        count += state.belief[slot] > -np.inf
    return count


@inner
def log_sum(graph: Graph, state: State, variable: int) -> float:
    top, total = -np.inf, 0.0
    for slot in range(graph.slots[variable], graph.slots[variable + 1]):
        top = max(top, state.belief[slot])
    for slot in range(graph.slots[variable], graph.slots[variable + 1]):
        total += np.exp(state.belief[slot] - top)
    return top + np.log(total)


@inner
def wake(graph: Graph, state: State, variable: int) -> None:
    for at in range(graph.readers[variable], graph.readers[variable + 1]):
        state.stale[graph.reader[at]] = 1.0


@inner
def forward(graph: Graph, state: State, piece: int) -> float:
    """The log of the piece's total weight, under what the others tell its variables."""
    first, value, child, ahead, total = graph.first, graph.value, graph.child, state.ahead, 0.0
    ahead[graph.layer[graph.ports[piece], 0]] = 1.0
    for port in range(graph.ports[piece], graph.ports[piece + 1]):
        start, stop, slot = graph.message[port], graph.message[port + 1], graph.slots[graph.variable[port]]
        incoming, top = state.incoming[start:stop], -np.inf
        for at in range(stop - start):
            incoming[at] = state.belief[slot + at] - state.message[start + at]
            top = max(top, incoming[at])
        for at in range(stop - start):
            incoming[at] = max(np.exp(incoming[at] - top), _FLOOR) if incoming[at] > -np.inf else 0.0
            if incoming[at] == _FLOOR:
                state.floored[0] = 1.0
        low, high, end = graph.layer[port, 0], graph.layer[port, 1], graph.layer[port, 2]
        fill(ahead, high, end, 0.0)
        state.work[0] += first[high] - first[low] + _WORK_A_VALUE * (stop - start)
        for node in range(low, high):
            weight = ahead[node]
            if weight > 0:
                for edge in range(first[node], first[node + 1]):
                    ahead[child[edge]] += weight * incoming[value[edge]]
        total += top + np.log(_rescale(ahead, high, end, state.floored))
        if total == -np.inf:
            break
    return total


@inner
def _send(graph: Graph, state: State, piece: int, damping: float, settled: float) -> None:
    """After `forward`: renew the piece's messages, and wake the pieces to which that is news."""
    first, value, child, ahead, behind = graph.first, graph.value, graph.child, state.ahead, state.behind
    behind[graph.layer[graph.ports[piece + 1] - 1, 1]], again = 1.0, 0.0
    for port in range(graph.ports[piece + 1] - 1, graph.ports[piece] - 1, -1):
        start, stop, variable = graph.message[port], graph.message[port + 1], graph.variable[port]
        incoming, outgoing = state.incoming[start:stop], state.outgoing[start:stop]
        fill(state.outgoing, start, stop, 0.0)
        for node in range(graph.layer[port, 0], graph.layer[port, 1]):
            weight, total = ahead[node], 0.0
            if weight > 0:
                for edge in range(first[node], first[node + 1]):
                    outgoing[value[edge]] += weight * behind[child[edge]]
                    total += incoming[value[edge]] * behind[child[edge]]
            behind[node] = total
        _rescale(behind, graph.layer[port, 0], graph.layer[port, 1], state.floored)
        _rescale(state.outgoing, start, stop, state.floored)
        slot, least, most, narrowed = graph.slots[variable], np.inf, -np.inf, False
        for at in range(stop - start):
            if incoming[at] > 0 and outgoing[at] == 0:
                state.belief[slot + at], narrowed = -np.inf, True
            elif incoming[at] > 0 and damping < 1:
                step = (1 - damping) * (np.log(outgoing[at]) - state.message[start + at])
                state.message[start + at] += step
                state.belief[slot + at] += state.share[piece] * step
                least, most = min(least, step), max(most, step)
        if narrowed or most - least > settled:
            wake(graph, state, variable)
            again = 1.0 if 0 < damping < 1 or state.share[piece] < 1 else again
    state.stale[piece] = again


@inner
def settle(graph: Graph, state: State, rounds: int, damping: float, settled: float) -> int:
    """-1 if nothing suits the pieces, 1 if the messages have settled, and otherwise 0."""
    pieces = len(state.share)
    for turn in range(rounds):
        quiet = True
        for at in range(pieces):
            piece = pieces - 1 - at if turn % 2 else at
            if state.stale[piece] and state.share[piece]:
                if forward(graph, state, piece) == -np.inf:
                    return -1
                _send(graph, state, piece, damping, settled)
                quiet = False
        if quiet:
            return 1
    return 0


@inner
def allows_all(graph: Graph, state: State, piece: int) -> bool:
    reached = state.ahead
    reached[graph.layer[graph.ports[piece], 0]] = 1.0
    for port in range(graph.ports[piece], graph.ports[piece + 1]):
        slot, left = graph.slots[graph.variable[port]], values_left(graph, state, graph.variable[port])
        fill(reached, graph.layer[port, 1], graph.layer[port, 2], 0.0)
        for node in range(graph.layer[port, 0], graph.layer[port, 1]):
            if reached[node]:
                allowed = 0
                for edge in range(graph.first[node], graph.first[node + 1]):
                    if state.belief[slot + np.int64(graph.value[edge])] > -np.inf:
                        reached[graph.child[edge]] = 1.0
                        allowed += 1
                if allowed < left:
                    return False
    return True


@inner
def narrow(graph: Graph, state: State, weights: np.ndarray) -> bool:
    """Rule out what a piece forbids, and retire those that ask no more. False if nothing is left."""
    pieces = len(state.share)
    copy_into(weights, state.belief)
    fill(state.message, 0, len(state.message), 0.0)
    fill(state.stale, 0, pieces, 1.0)
    for variable in range(len(state.load)):
        if not values_left(graph, state, variable):
            return False
    for piece in range(pieces):
        state.share[piece] = not allows_all(graph, state, piece)
    if settle(graph, state, len(weights) + 2, 1.0, 0.0) < 0:
        return False
    for piece in range(pieces):
        state.share[piece] = state.share[piece] and not allows_all(graph, state, piece)
    fill(state.stale, 0, pieces, 1.0)
    state.floored[0] = 0.0
    return True


@inner
def weigh(graph: Graph, state: State) -> None:
    fill(state.load, 0, len(state.load), 0.0)
    for piece in range(len(state.share)):
        for port in range(graph.ports[piece], graph.ports[piece + 1]):
            state.load[graph.variable[port]] += state.share[piece]


@inner
def share_out(graph: Graph, state: State, trust: float) -> None:
    """With no trust, a piece gets one over the most pieces that any of its undecided variables has."""
    weigh(graph, state)
    for piece in range(len(state.share)):
        most = 1.0
        for port in range(graph.ports[piece], graph.ports[piece + 1]):
            if values_left(graph, state, graph.variable[port]) > 1:
                most = max(most, state.load[graph.variable[port]])
        state.share[piece] *= trust + (1 - trust) / most
