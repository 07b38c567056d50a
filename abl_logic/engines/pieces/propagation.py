"""What pieces say about a batch, and how far they are trusted."""

import time
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.engine import Request, Status, allowed
from abl_logic.engines.pieces import branching
from abl_logic.engines.pieces.beliefs import beliefs_of
from abl_logic.engines.pieces.draws import draw_labellings
from abl_logic.engines.pieces.graph import Pieces

_ROUNDS, _FEWEST_ROUNDS = 30, 2
_EDGES_A_SECOND = 5e7  # Work is counted and not timed, so that an answer is the same each time.
_MOST_SURVEY_SECONDS = 4
_REMEMBERED = 1 << 14
_SURVEY_DRAWS, _SURVEY_TRUST, _TRUST_WITHOUT_DRAWS = (2, 6), 0.5, 0.8
_DRAWS_FOR_EACH = 4


class Survey(NamedTuple):
    """Of the labellings that suit an example's evidence."""

    log_count: float | None  # an estimate; None if none was found
    trust: float
    exact: bool = False


class Propagation:
    def __init__(self, pieces: Pieces, scored: int) -> None:
        self.pieces, self._scored = pieces, scored
        self._surveys = lru_cache(_REMEMBERED)(partial(_survey, pieces))
        # Numba loads or compiles its code now, and not out of the first example's budget.
        nothing = np.full((1, pieces.graph.slots[-1]), -np.inf)
        beliefs_of(pieces.graph, nothing, 0, np.ones(1))
        draw_labellings(pieces.graph, nothing[0], 0, 1.0, 0, np.random.default_rng(0), 0)

    def __reduce__(self) -> tuple[object, ...]:
        return Propagation, (self.pieces, self._scored)

    def surveys(self, request: Request) -> list[Survey]:
        effort = self._rounds(request), min(request.budget, _MOST_SURVEY_SECONDS) * _EDGES_A_SECOND
        return [
            self._surveys(given.tobytes(), *effort) for given in request.given.astype(np.int32, copy=False)
        ]

    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        graph, weights, slots = self.pieces.graph, self._weights(request), request.weights.shape[1]
        trust = np.array([survey.trust for survey in self.surveys(request)])
        found = beliefs_of(graph, weights, self._rounds(request), trust)
        status = np.where(found.exact & self.pieces.determined, Status.OPTIMAL, Status.APPROXIMATE)
        status[found.totals == -np.inf] = Status.IMPOSSIBLE
        everything = np.logaddexp.reduceat(weights[:, :slots], graph.slots[: self._scored], axis=1).sum(
            axis=1
        )
        return status.astype(np.int8), np.minimum(found.totals, everything), np.exp(found.beliefs[:, :slots])

    def drawn(self, example: Request, n: int, random: np.random.Generator) -> np.ndarray:
        """Up to n consistent labellings. A draw that comes to a dead end is made again, while time allows."""
        (weights,), (survey,), rounds = self._weights(example), self.surveys(example), self._rounds(example)
        deadline, found, tried = time.monotonic() + example.budget, np.empty((0, self._scored), np.int64), 0
        while len(found) < n and tried < _DRAWS_FOR_EACH * (n + 2) and time.monotonic() < deadline:
            count = min(n - len(found), 1 + tried // 2)
            work = example.budget * _EDGES_A_SECOND
            choices, _ = draw_labellings(
                self.pieces.graph, weights, rounds, survey.trust, work, random, count
            )
            found, tried = np.concatenate([found, choices[:, : self._scored]]), tried + count
        return found

    def bounds(self, example: Request, deadline: float) -> tuple[float, float]:
        rounds = self._rounds(replace(example, budget=example.budget / 2))
        return branching.bounds(self.pieces, self._weights(example)[0], self._scored, rounds, deadline)

    def _weights(self, request: Request) -> np.ndarray:
        weights = _even_weights(self.pieces, request.given)
        weights[:, : request.weights.shape[1]] += request.weights
        return weights

    def _rounds(self, request: Request) -> int:
        affordable = request.budget * _EDGES_A_SECOND / (1 + self.pieces.edges)
        return int(max(_FEWEST_ROUNDS, min(affordable, _ROUNDS)))


def _even_weights(pieces: Pieces, given: np.ndarray) -> np.ndarray:
    """For every slot of the graph: 0, or -inf for a value other than one that is given."""
    sizes = np.diff(pieces.graph.slots)
    padded = np.pad(given, ((0, 0), (0, len(sizes) - given.shape[1])), constant_values=FREE)
    return np.where(allowed(padded, sizes), 0, -np.inf)


def _survey(pieces: Pieces, given: bytes, rounds: int, work: float) -> Survey:
    """Where pieces overlap in short loops, full trust counts what they know many times over.

    It then finds far too few labellings and is sure of one, while no trust finds too many. A few draws
    estimate the true number (Knuth's way), and the trust is taken that gives it.
    """
    graph, weights = pieces.graph, _even_weights(pieces, np.frombuffer(given, np.int32)[None])
    trusting = beliefs_of(graph, weights, rounds, np.ones(1))
    if trusting.exact[0]:
        return Survey(trusting.totals[0], 1.0, exact=True)
    random, tried = np.random.default_rng(0), 0
    for count in _SURVEY_DRAWS:
        _, chances = draw_labellings(graph, weights[0], rounds, _SURVEY_TRUST, work, random, count)
        tried += count
        if len(chances):
            estimate = np.logaddexp.reduce(-chances) - np.log(tried)
            (low,), (high,) = trusting.totals, beliefs_of(graph, weights, rounds, np.zeros(1)).totals
            return Survey(estimate, float(np.clip((high - estimate) / max(high - low, 1e-9), 0, 1)))
    return Survey(None, _TRUST_WITHOUT_DRAWS)
