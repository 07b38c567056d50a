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
_DAMPING = 0.5
_SETTLED, _SETTLED_FOR_A_DRAW, _SETTLED_EXACTLY = 1e-3, 5e-2, 1e-12
_ROUNDS_A_DRAW = 2
_WORK_A_VALUE = 16  # An exponential and a logarithm take as long as so many edges.


class Beliefs(NamedTuple):
    totals: np.ndarray  # [examples]: the log of the total weight
    exact: np.ndarray  # [examples]
    beliefs: np.ndarray  # [examples, slots]: the logs of the marginals
    loads: np.ndarray  # [examples, variables]: how many pieces still ask something of it


class _State(NamedTuple):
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
def _state(graph: Graph) -> _State:
    pieces, variables, values = len(graph.ports) - 1, len(graph.slots) - 1, graph.message[-1]
    return _State(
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
def _fill(array: np.ndarray, low: int, high: int, value: float) -> None:
    for at in range(low, high):
        array[at] = value


@inner
def _copy(source: np.ndarray, target: np.ndarray) -> None:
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
def _left(graph: Graph, state: _State, variable: int) -> int:
    """How many values it can still take."""
    count = 0
    for slot in range(graph.slots[variable], graph.slots[variable + 1]):
        count += state.belief[slot] > -np.inf
    return count


@inner
def _log_sum(graph: Graph, state: _State, variable: int) -> float:
    top, total = -np.inf, 0.0
    for slot in range(graph.slots[variable], graph.slots[variable + 1]):
        top = max(top, state.belief[slot])
    for slot in range(graph.slots[variable], graph.slots[variable + 1]):
        total += np.exp(state.belief[slot] - top)
    return top + np.log(total)


@inner
def _wake(graph: Graph, state: _State, variable: int) -> None:
    for at in range(graph.readers[variable], graph.readers[variable + 1]):
        state.stale[graph.reader[at]] = 1.0


@inner
def _forward(graph: Graph, state: _State, piece: int) -> float:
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
        _fill(ahead, high, end, 0.0)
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
def _send(graph: Graph, state: _State, piece: int, damping: float, settled: float) -> None:
    """After `_forward`: renew the piece's messages, and wake the pieces to which that is news."""
    first, value, child, ahead, behind = graph.first, graph.value, graph.child, state.ahead, state.behind
    behind[graph.layer[graph.ports[piece + 1] - 1, 1]], again = 1.0, 0.0
    for port in range(graph.ports[piece + 1] - 1, graph.ports[piece] - 1, -1):
        start, stop, variable = graph.message[port], graph.message[port + 1], graph.variable[port]
        incoming, outgoing = state.incoming[start:stop], state.outgoing[start:stop]
        _fill(state.outgoing, start, stop, 0.0)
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
            _wake(graph, state, variable)
            again = 1.0 if 0 < damping < 1 or state.share[piece] < 1 else again
    state.stale[piece] = again


@inner
def _settle(graph: Graph, state: _State, rounds: int, damping: float, settled: float) -> int:
    """-1 if nothing suits the pieces, 1 if the messages have settled, and otherwise 0."""
    pieces = len(state.share)
    for turn in range(rounds):
        quiet = True
        for at in range(pieces):
            piece = pieces - 1 - at if turn % 2 else at
            if state.stale[piece] and state.share[piece]:
                if _forward(graph, state, piece) == -np.inf:
                    return -1
                _send(graph, state, piece, damping, settled)
                quiet = False
        if quiet:
            return 1
    return 0


@inner
def _allows_all(graph: Graph, state: _State, piece: int) -> bool:
    reached = state.ahead
    reached[graph.layer[graph.ports[piece], 0]] = 1.0
    for port in range(graph.ports[piece], graph.ports[piece + 1]):
        slot, left = graph.slots[graph.variable[port]], _left(graph, state, graph.variable[port])
        _fill(reached, graph.layer[port, 1], graph.layer[port, 2], 0.0)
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
def _narrow(graph: Graph, state: _State, weights: np.ndarray) -> bool:
    """Rule out what a piece forbids, and retire those that ask no more. False if nothing is left."""
    pieces = len(state.share)
    _copy(weights, state.belief)
    _fill(state.message, 0, len(state.message), 0.0)
    _fill(state.stale, 0, pieces, 1.0)
    for variable in range(len(state.load)):
        if not _left(graph, state, variable):
            return False
    for piece in range(pieces):
        state.share[piece] = not _allows_all(graph, state, piece)
    if _settle(graph, state, len(weights) + 2, 1.0, 0.0) < 0:
        return False
    for piece in range(pieces):
        state.share[piece] = state.share[piece] and not _allows_all(graph, state, piece)
    _fill(state.stale, 0, pieces, 1.0)
    state.floored[0] = 0.0
    return True


@inner
def _is_forest(graph: Graph, state: _State) -> bool:
    root = state.root
    for variable in range(len(root)):
        root[variable] = variable
    for piece in range(len(state.share)):
        joined = -1
        for port in range(graph.ports[piece], graph.ports[piece + 1]):
            top = graph.variable[port]
            if state.share[piece] and _left(graph, state, top) > 1:
                while root[top] != top:
                    root[top] = root[root[top]]
                    top = root[top]
                if top == joined:
                    return False
                joined = top if joined < 0 else joined
                root[top] = joined
    return True


@inner
def _weigh(graph: Graph, state: _State) -> None:
    _fill(state.load, 0, len(state.load), 0.0)
    for piece in range(len(state.share)):
        for port in range(graph.ports[piece], graph.ports[piece + 1]):
            state.load[graph.variable[port]] += state.share[piece]


@inner
def _share_out(graph: Graph, state: _State, trust: float) -> None:
    """With no trust, a piece gets one over the most pieces that any of its undecided variables has."""
    _weigh(graph, state)
    for piece in range(len(state.share)):
        most = 1.0
        for port in range(graph.ports[piece], graph.ports[piece + 1]):
            if _left(graph, state, graph.variable[port]) > 1:
                most = max(most, state.load[graph.variable[port]])
        state.share[piece] *= trust + (1 - trust) / most


@inner
def _total(graph: Graph, state: _State) -> float:
    total = 0.0
    _weigh(graph, state)
    for piece in range(len(state.share)):
        if state.share[piece]:
            total += state.share[piece] * _forward(graph, state, piece)
    if total > -np.inf:
        for variable in range(len(state.load)):
            total += (1 - state.load[variable]) * _log_sum(graph, state, variable)
    return total


def beliefs_of(graph: Graph, weights: np.ndarray, rounds: int, trust: np.ndarray) -> Beliefs:
    """For each row of `weights` [examples, slots]. Where its `trust` is 0, the total is an upper bound."""
    examples, variables = len(weights), len(graph.slots) - 1
    found = Beliefs(
        np.full(examples, -np.inf),
        np.ones(examples, bool),
        np.full(weights.shape, -np.inf),
        np.zeros((examples, variables)),
    )
    _propagate(graph, weights, trust, rounds, found)
    return found


@jit
def _propagate(graph: Graph, weights: np.ndarray, trust: np.ndarray, rounds: int, found: Beliefs) -> None:
    totals, exact, beliefs, loads = found
    state = _state(graph)
    for row in range(len(totals)):
        if not _narrow(graph, state, weights[row]):
            continue
        _weigh(graph, state)
        _copy(state.load, loads[row])
        forest, outcome = _is_forest(graph, state), 0
        if forest:
            outcome = _settle(graph, state, len(state.share) + 2, 0.0, _SETTLED_EXACTLY)
            if trust[row] == 0 and (outcome == 0 or state.floored[0]):  # That is no bound, so start again.
                forest = not _narrow(graph, state, weights[row])
        if not forest:
            _share_out(graph, state, trust[row])
            outcome = _settle(graph, state, rounds, _DAMPING, _SETTLED)
        if outcome >= 0:
            totals[row] = _total(graph, state)
        if totals[row] > -np.inf:
            exact[row] = forest and outcome == 1 and not state.floored[0]
            for variable in range(len(state.load)):
                total = _log_sum(graph, state, variable)
                for slot in range(graph.slots[variable], graph.slots[variable + 1]):
                    beliefs[row, slot] = state.belief[slot] - total


@inner
def _decide(graph: Graph, state: _State, spare: _State, uniforms: np.ndarray, work: float) -> float:
    """Draw a value for one variable after another, those with fewest first.

    Returns the log of the chance of that, and -inf at a dead end or past so much `work`.
    """
    chance, rounds = 0.0, min(_ROUNDS_A_DRAW, len(state.belief))  # no literal, for which Numba compiles anew
    for step in range(len(state.belief) + 1):
        variable, fewest = -1, len(state.belief) + 1
        for other in range(len(state.load)):
            left = _left(graph, state, other)
            if 1 < left < fewest:
                variable, fewest = other, left
        if variable < 0:
            break
        state.work[0] += len(state.belief) + len(state.message)
        if state.work[0] > work:
            return -np.inf
        low, high = graph.slots[variable], graph.slots[variable + 1]
        total, rest, taken = _log_sum(graph, state, variable), uniforms[step], low
        for slot in range(low, high):
            if state.belief[slot] > -np.inf and rest >= 0:
                taken, rest = slot, rest - np.exp(state.belief[slot] - total)
        chance += state.belief[taken] - total
        _copy(state.belief, spare.belief)
        _copy(state.message, spare.message)
        _fill(state.belief, low, high, -np.inf)
        state.belief[taken] = 0.0
        for retreating in range(2):
            _wake(graph, state, variable)
            alive = _settle(graph, state, rounds, 0.0, _SETTLED_FOR_A_DRAW) >= 0
            if alive and _settle(graph, state, len(state.belief) + 2, 1.0, 0.0) >= 0:
                break
            if retreating:
                return -np.inf
            chance -= spare.belief[taken] - total
            _copy(spare.belief, state.belief)
            _copy(spare.message, state.message)
            state.belief[taken] = -np.inf
    for piece in range(len(state.share)):
        if not _allows_all(graph, state, piece):
            return -np.inf
    return chance


def drawn(
    graph: Graph,
    weights: np.ndarray,
    rounds: int,
    trust: float,
    work: float,
    random: np.random.Generator,
    n: int,
) -> tuple[np.ndarray, np.ndarray]:
    """For one example, the values and log-chances of those of n draws that come to no dead end."""
    choices, chances = np.empty((n, len(graph.slots) - 1), np.int64), np.full(n, -np.inf)
    _draw(graph, weights, rounds, trust, float(work), random.random((n, len(weights) + 1)), choices, chances)
    return choices[chances > -np.inf], chances[chances > -np.inf]


@jit
def _draw(
    graph: Graph,
    weights: np.ndarray,
    rounds: int,
    trust: float,
    work: float,
    uniforms: np.ndarray,
    choices: np.ndarray,
    chances: np.ndarray,
) -> None:
    start, state, spare = _state(graph), _state(graph), _state(graph)
    if not _narrow(graph, start, weights):
        return
    _share_out(graph, start, trust)
    _settle(graph, start, rounds, _DAMPING, _SETTLED)
    _copy(start.share, state.share)
    for row in range(len(choices)):
        _copy(start.belief, state.belief)
        _copy(start.message, state.message)
        _fill(state.stale, 0, len(state.stale), 0.0)
        chances[row] = _decide(graph, state, spare, uniforms[row], work)
        for variable in range(choices.shape[1]):
            for slot in range(graph.slots[variable], graph.slots[variable + 1]):
                if state.belief[slot] > -np.inf:
                    choices[row, variable] = slot - graph.slots[variable]
