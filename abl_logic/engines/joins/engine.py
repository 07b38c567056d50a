"""The engines that answer from a join graph. Each has a solver for what that cannot answer."""

from dataclasses import replace

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.engine import Engine, Request, Status, allowed, differenced, status_of
from abl_logic.engines.joins import sweeps
from abl_logic.engines.joins.closure import Closure
from abl_logic.engines.joins.graph import Joins

_EXACT_STEP, _ROUGH_STEP = 1e-4, 1e-2  # of a difference; the latter is well above what is left unsettled


class _Joined(Engine):
    def __init__(self, joins: Joins, solver: Engine) -> None:
        super().__init__(solver.sizes, solver.scored)
        self._joins, self._solver = joins, solver
        self._graph = sweeps.Graph(*joins[: len(sweeps.Graph._fields)])

    def open_values(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._solver.open_values(request)

    def _swept(self, request: Request) -> tuple[np.ndarray, ...]:
        totals, marginals = np.empty(len(request)), np.empty(request.weights.shape)
        sweeps.marginals_of(self._graph, request.weights, request.given, totals, marginals)
        return status_of(totals > -np.inf), totals, marginals

    def _ranked(self, weights: np.ndarray, choices: np.ndarray) -> tuple[np.ndarray, ...]:
        """What `best` answers, given one choice for each example."""
        scores = np.take_along_axis(weights, np.maximum(choices, 0) + self.offsets[: self.scored], 1).sum(1)
        scores[choices[:, 0] < 0] = -np.inf
        choices[scores == -np.inf] = -1
        return status_of(scores > -np.inf), choices[:, None], scores[:, None]

    def _even(self, request: Request) -> Request:
        return replace(request, weights=np.zeros((len(request), self._joins.slots[self.scored])))


class TreeEngine(_Joined):
    """Exact. The solver finds the second best and later, and keeps to a limit on changes."""

    is_compiled = True

    def best(self, request: Request, k: int) -> tuple[np.ndarray, ...]:
        if k > 1 or request.around is not None:
            return self._solver.best(request, k)
        return self._ranked(request.weights, self._labellings(request, 1, None)[:, 0])

    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._swept(request) if request.around is None else self._solver.posterior(request)

    def covariances(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        return differenced(self, self.posterior, request, direction, _EXACT_STEP)

    def sample(self, request: Request, uniforms: np.ndarray) -> tuple[np.ndarray, ...]:
        choices = self._labellings(request, uniforms.shape[1], uniforms[:1, :1].ravel().view(np.uint64))
        return status_of(choices[:, 0, 0] >= 0), choices

    def holds(self, request: Request) -> tuple[np.ndarray, ...]:
        return self.best(self._even(request), 1)[:1]

    def count(self, request: Request, counted: int) -> tuple[np.ndarray, ...]:
        if (request.given[:, counted:] == FREE).any():  # The tree would count each of their values.
            return self._solver.count(request, counted)
        counts = np.array([self._count(given) for given in request.given], dtype=object)
        return status_of(counts > 0), counts

    def _labellings(self, request: Request, n: int, seed: np.ndarray | None) -> np.ndarray:
        choices, random = self.no_choices(len(request), n)[0], np.random.default_rng(seed)
        sweeps.labellings_of(self._graph, request.weights, request.given, choices, seed is not None, random)
        return choices

    def _count(self, given: np.ndarray) -> int:
        """In Python's integers, because the answer may have any number of digits."""
        graph, total = self._graph, 1
        messages = np.zeros((graph.lines[:, 0] + graph.lines[:, 2]).max(), object)
        messages[: graph.slots[-1]] = 1
        messages[np.flatnonzero(~allowed(given[None], self.sizes))] = 0
        for rows, (first, _, upward, end) in zip(graph.rows, graph.ports, strict=True):
            ways = np.ones(rows, object)
            for inward, _, _, place in graph.lines[first:upward]:
                ways *= messages[inward + graph.state[place : place + rows]]
            for _, outward, _, place in graph.lines[upward:end]:
                np.add.at(messages, outward + graph.state[place : place + rows], ways)
            total *= ways.sum() if upward == end else 1
        return total


class LoopedEngine(_Joined):
    """Exact too: the solver answers, but under implications alone a minimum cut finds the best."""

    def __init__(self, joins: Joins, solver: Engine) -> None:
        super().__init__(joins, solver)
        self._closure = Closure(joins.implications, self.scored) if joins.is_closure else None

    def best(self, request: Request, k: int) -> tuple[np.ndarray, ...]:
        if not self._closure or k > 1 or request.around is not None:
            return self._solver.best(request, k)
        weights = self.open_weights(request)
        weights[:, self._joins.barred] = -np.inf
        return self._ranked(weights, self._closure.best(weights))

    def holds(self, request: Request) -> tuple[np.ndarray, ...]:
        return self.best(self._even(request), 1)[:1] if self._closure else self._solver.holds(request)

    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._solver.posterior(request)

    def covariances(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._solver.covariances(request, direction)

    def sample(self, request: Request, uniforms: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._solver.sample(request, uniforms)

    def count(self, request: Request, counted: int) -> tuple[np.ndarray, ...]:
        return self._solver.count(request, counted)

    def bounds(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._solver.bounds(request)

    def approximating(self) -> Engine:
        return _Estimating(self)


class _Estimating(LoopedEngine):
    """Its sums come from messages that go round the loops until they settle."""

    def __init__(self, exact: LoopedEngine) -> None:
        vars(self).update(vars(exact), _solver=exact._solver.approximating())

    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        if request.around is not None:
            return self._solver.posterior(request)
        status, totals, marginals = self._swept(request)
        status[status == Status.OPTIMAL.value] = Status.APPROXIMATE
        if not self._closure:  # Other constraints may leave nothing, and the messages not notice.
            found = self._search_for_any(request)
            rows = found != Status.OPTIMAL.value
            status[rows], totals[rows], marginals[rows] = found[rows], -np.inf, 0
        return status, totals, marginals

    def covariances(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        return differenced(self, self.posterior, request, direction, _ROUGH_STEP)

    def _search_for_any(self, request: Request) -> np.ndarray:
        """Each example's status. Most have the same values open, so one search does for all."""
        is_open = self.open_weights(request) > -np.inf
        _, firsts, same = np.unique(np.packbits(is_open, 1), True, True, axis=0)
        some = replace(request[firsts], weights=np.where(is_open[firsts], 0, -np.inf))
        status, _, scores = self._solver.best(some, 1)
        return np.where(scores[:, 0] > -np.inf, Status.OPTIMAL, status)[same.ravel()]
