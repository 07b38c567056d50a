"""The engines that answer from a join graph. Each has a solver for what that cannot answer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.engine import Engine, Request, Status, allowed, differenced, status_of
from abl_logic.engines.joins.agreement import CLOSE, FINE, ROUGH, Agreement, Patience
from abl_logic.engines.joins.closure import Closure
from abl_logic.engines.joins.graph import Joins
from abl_logic.engines.joins.sweeps import Lanes, in_lanes

_STEP = 1e-4  # of a difference


class _Joined(Engine):
    def __init__(self, joins: Joins, solver: Engine) -> None:
        super().__init__(solver.sizes, solver.scored)
        self._joins, self._solver = joins, solver

    def open_values(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._solver.open_values(request)

    def _swept(self, request: Request, collect: Callable[[Lanes], np.ndarray]) -> tuple[np.ndarray, ...]:
        totals, marginals = np.empty(len(request)), np.empty(request.weights.shape)
        for some, lanes in in_lanes(self._joins, self._all_weights(request)):
            totals[some] = collect(lanes)
            lanes.distribute(lanes.clusters)
            marginals[some] = lanes.marginals[: request.weights.shape[1]].T
        marginals[totals == -np.inf] = 0
        return status_of(totals > -np.inf), totals, marginals

    def _all_weights(self, request: Request) -> np.ndarray:
        """For every slot: the evidence and the helper atoms weigh nothing."""
        weights = np.pad(request.weights, [(0, 0), (0, self._joins.slots[-1] - request.weights.shape[1])])
        if (request.given != FREE).any():
            weights[:, : self.sizes.sum()][~allowed(request.given, self.sizes)] = -np.inf
        return weights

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
        if request.around is not None:
            return self._solver.posterior(request)
        return self._swept(request, lambda lanes: lanes.collect(lanes.clusters))

    def covariances(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        return differenced(self, self.posterior, request, direction, _STEP)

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
        for some, lanes in in_lanes(self._joins, self._all_weights(request)):
            is_possible = lanes.collect(lanes.clusters, is_summed=seed is not None)[:, None] > -np.inf
            for draw in range(n):
                found = lanes.labelling(self.scored, None if seed is None else random)
                choices[some, draw] = np.where(is_possible, found, -1)
        return choices

    def _count(self, given: np.ndarray) -> int:
        """In Python's integers, because the answer may have any number of digits."""
        joins = self._joins
        messages = np.zeros(joins.spans[-1, 1], object)
        messages[: joins.slots[-1]] = 1
        messages[np.flatnonzero(~allowed(given[None], self.sizes))] = 0
        for rows, (first, end) in zip(np.diff(joins.rows), pairwise(joins.ports), strict=True):
            lines = joins.lines[joins.spans[first:end, 2:] + np.arange(rows, dtype=np.uint64)]
            np.add.at(messages, lines[-1], messages[lines[:-1]].prod(axis=0))
        return messages[joins.roots].prod()


class LoopedEngine(_Joined):
    """Exact too: the solver answers, but under implications alone a minimum cut finds the best."""

    def __init__(self, joins: Joins, solver: Engine) -> None:
        super().__init__(joins, solver)
        self._closure = Closure(joins.implications, self.scored) if joins.is_closure else None
        self._agreement = Agreement(joins.copies)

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
        status, low, high = self._solver.bounds(request)
        return status, low, self._agreed(request, ROUGH)[1].clip(low, high)

    def approximating(self) -> Engine:
        return _Estimating(self)

    def _agreed(self, request: Request, patience: Patience) -> tuple[np.ndarray, ...]:
        return self._swept(request, partial(self._agreement.totals, patience=patience))


class _Estimating(LoopedEngine):
    """Its totals are upper bounds, and its marginals their derivatives."""

    def __init__(self, exact: LoopedEngine) -> None:
        vars(self).update(vars(exact), _solver=exact._solver.approximating())

    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._estimate(request, ROUGH if request.is_rough else FINE)

    def covariances(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        # A difference needs a step that is well above what is left unsettled.
        patience, step = (CLOSE, 3e-2) if request.is_rough else (FINE, 1e-3)
        return differenced(self, partial(self._estimate, patience=patience), request, direction, step)

    def _estimate(self, request: Request, patience: Patience) -> tuple[np.ndarray, ...]:
        if request.around is not None:
            return self._solver.posterior(request)
        _, totals, marginals = self._agreed(request, patience)
        if self._closure:
            self._closure.make_coherent(marginals)
        # Copies that cannot agree only lower the bound without end.
        status = self._search_for_any(request).astype(np.int8)
        is_possible = status == Status.OPTIMAL.value
        status[is_possible], totals[~is_possible], marginals[~is_possible] = Status.APPROXIMATE, -np.inf, 0
        return status, totals, marginals

    def _search_for_any(self, request: Request) -> np.ndarray:
        """Each example's status. Most have the same values open, so one search does for all."""
        is_open = self.open_weights(request) > -np.inf
        _, firsts, same = np.unique(np.packbits(is_open, 1), True, True, axis=0)
        some = replace(request[firsts], weights=np.where(is_open[firsts], 0, -np.inf))
        status, _, scores = self.best(some, 1)
        return np.where(scores[:, 0] > -np.inf, Status.OPTIMAL, status)[same.ravel()]
