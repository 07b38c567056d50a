"""Labellings drawn one variable at a time from the beliefs, which are renewed after each choice."""

import numpy as np

from abl_logic.engines.pieces import messages
from abl_logic.engines.pieces.graph import Graph
from abl_logic.engines.pieces.messages import State
from abl_logic.jit import inner, jit

_SETTLED_FOR_A_DRAW = 5e-2
_ROUNDS_A_DRAW = 2


@inner
def _decide(graph: Graph, state: State, spare: State, uniforms: np.ndarray, work: float) -> float:
    """Draw a value for one variable after another, those with fewest first.

    Returns the log of the chance of that, and -inf at a dead end or past so much `work`.
    """
    chance, rounds = 0.0, min(_ROUNDS_A_DRAW, len(state.belief))  # no literal, for which Numba compiles anew
    for step in range(len(state.belief) + 1):
        variable, fewest = -1, len(state.belief) + 1
        for other in range(len(state.load)):
            left = messages.values_left(graph, state, other)
            if 1 < left < fewest:
                variable, fewest = other, left
        if variable < 0:
            break
        state.work[0] += len(state.belief) + len(state.message)
        if state.work[0] > work:
            return -np.inf
        low, high = graph.slots[variable], graph.slots[variable + 1]
        total, rest, taken = messages.log_sum(graph, state, variable), uniforms[step], low
        for slot in range(low, high):
            if state.belief[slot] > -np.inf and rest >= 0:
                taken, rest = slot, rest - np.exp(state.belief[slot] - total)
        chance += state.belief[taken] - total
        messages.copy_into(state.belief, spare.belief)
        messages.copy_into(state.message, spare.message)
        messages.fill(state.belief, low, high, -np.inf)
        state.belief[taken] = 0.0
        for retreating in range(2):
            messages.wake(graph, state, variable)
            alive = messages.settle(graph, state, rounds, 0.0, _SETTLED_FOR_A_DRAW) >= 0
            if alive and messages.settle(graph, state, len(state.belief) + 2, 1.0, 0.0) >= 0:
                break
            if retreating:
                return -np.inf
            chance -= spare.belief[taken] - total
            messages.copy_into(spare.belief, state.belief)
            messages.copy_into(spare.message, state.message)
            state.belief[taken] = -np.inf
    for piece in range(len(state.share)):
        if not messages.allows_all(graph, state, piece):
            return -np.inf
    return chance


def draw_labellings(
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
    start, state, spare = messages.new_state(graph), messages.new_state(graph), messages.new_state(graph)
    if not messages.narrow(graph, start, weights):
        return
    messages.share_out(graph, start, trust)
    messages.settle(graph, start, rounds, messages.DAMPING, messages.SETTLED)
    messages.copy_into(start.share, state.share)
    for row in range(len(choices)):
        messages.copy_into(start.belief, state.belief)
        messages.copy_into(start.message, state.message)
        messages.fill(state.stale, 0, len(state.stale), 0.0)
        chances[row] = _decide(graph, state, spare, uniforms[row], work)
        for variable in range(choices.shape[1]):
            for slot in range(graph.slots[variable], graph.slots[variable + 1]):
                if state.belief[slot] > -np.inf:
                    choices[row, variable] = slot - graph.slots[variable]
