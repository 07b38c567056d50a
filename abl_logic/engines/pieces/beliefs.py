"""Totals and marginals from settled messages, and whether they are exact."""

from typing import NamedTuple

import numpy as np

from abl_logic.engines.pieces.graph import Graph
from abl_logic.engines.pieces.messages import (
    DAMPING,
    SETTLED,
    State,
    copy_into,
    forward,
    log_sum,
    narrow,
    new_state,
    settle,
    share_out,
    values_left,
    weigh,
)
from abl_logic.jit import inner, jit

_SETTLED_EXACTLY = 1e-12


class Beliefs(NamedTuple):
    totals: np.ndarray  # [examples]: the log of the total weight
    exact: np.ndarray  # [examples]
    beliefs: np.ndarray  # [examples, slots]: the logs of the marginals
    loads: np.ndarray  # [examples, variables]: how many pieces still ask something of it


@inner
def _is_forest(graph: Graph, state: State) -> bool:
    root = state.root
    for variable in range(len(root)):
        root[variable] = variable
    for piece in range(len(state.share)):
        joined = -1
        for port in range(graph.ports[piece], graph.ports[piece + 1]):
            top = graph.variable[port]
            if state.share[piece] and values_left(graph, state, top) > 1:
                while root[top] != top:
                    root[top] = root[root[top]]
                    top = root[top]
                if top == joined:
                    return False
                joined = top if joined < 0 else joined
                root[top] = joined
    return True


@inner
def _total(graph: Graph, state: State) -> float:
    total = 0.0
    weigh(graph, state)
    for piece in range(len(state.share)):
        if state.share[piece]:
            total += state.share[piece] * forward(graph, state, piece)
    if total > -np.inf:
        for variable in range(len(state.load)):
            total += (1 - state.load[variable]) * log_sum(graph, state, variable)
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
    state = new_state(graph)
    for row in range(len(totals)):
        if not narrow(graph, state, weights[row]):
            continue
        weigh(graph, state)
        copy_into(state.load, loads[row])
        forest, outcome = _is_forest(graph, state), 0
        if forest:
            outcome = settle(graph, state, len(state.share) + 2, 0.0, _SETTLED_EXACTLY)
            if trust[row] == 0 and (outcome == 0 or state.floored[0]):  # That is no bound, so start again.
                forest = not narrow(graph, state, weights[row])
        if not forest:
            share_out(graph, state, trust[row])
            outcome = settle(graph, state, rounds, DAMPING, SETTLED)
        if outcome >= 0:
            totals[row] = _total(graph, state)
        if totals[row] > -np.inf:
            exact[row] = forest and outcome == 1 and not state.floored[0]
            for variable in range(len(state.load)):
                total = log_sum(graph, state, variable)
                for slot in range(graph.slots[variable], graph.slots[variable + 1]):
                    beliefs[row, slot] = state.belief[slot] - total
