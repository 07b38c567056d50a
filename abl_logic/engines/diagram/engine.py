"""The engine that answers from a diagram."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property, partial
from typing import Literal

import numpy as np

from abl_logic.engines.diagram import beam, sweeps
from abl_logic.engines.diagram.automaton import Automaton, automaton_of, layers_of
from abl_logic.engines.diagram.diagram import FREE, Diagram
from abl_logic.engines.diagram.lockstep import Lockstep
from abl_logic.engines.diagram.spread import Spread
from abl_logic.engines.engine import Engine, Request, Status, allowed, status_of
from abl_logic.engines.form import Form

_FEWEST_IN_LOCKSTEP = 16
# Of the widest beam. Work is counted and not timed, so that an answer is the same each time.
_ARCS_A_SECOND = 2e6


class DiagramEngine(Engine):
    """Always exact, and never out of budget."""

    is_compiled = True
    places = np.empty((0, sweeps.PLACE_FIELDS), np.int64)
    _automaton: Automaton | Literal[False] | None = False  # until it is first needed

    def __init__(self, diagram: Diagram, sizes: np.ndarray, scored: int) -> None:
        super().__init__(sizes, scored)
        self.diagram = diagram
        self._spreads: dict[tuple[bool, range], Spread] = {}

    def best(self, request: Request, k: int) -> tuple[np.ndarray, ...]:
        choices, scores = self.no_choices(len(request), k)
        if k == 1 and (lockstep := self._lockstep_for(request)):
            lockstep.best(request.weights, request.given, choices, scores)
        else:
            sweeps.top_paths(self.diagram, self._batch(request), choices, scores)
        return status_of(scores[:, 0] > -np.inf), choices, scores

    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        if not (lockstep := self._lockstep_for(request)):
            totals, marginals = self._forward_backward(request)
        else:
            taken, totals, marginals = lockstep.totals(request.weights, request.given)
            if not taken:
                rows = np.isnan(totals)
                totals[rows], marginals[rows] = self._forward_backward(request[rows])
        return status_of(totals > -np.inf), totals, marginals

    def covariances(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        if not (lockstep := self._lockstep_for(request)):
            return self._covary(request, direction)
        declined, found = lockstep.pull(request.weights, request.given, direction)
        return _mended(declined, lambda rows: self._covary(request[rows], direction[rows]), found)

    def gradient(self, request: Request, form: Form, k: int | None) -> tuple[np.ndarray, ...]:
        if k is not None or not self.lockstep:
            return super().gradient(request, form, k)
        taken, totals, derivatives = self.lockstep.totals(request.weights, request.given, form)
        if taken:  # It declines an impossible example.
            return np.zeros(len(totals), np.int8), totals, derivatives
        redo = partial(super().gradient, form=form, k=k)
        return _mended(np.isnan(totals), lambda rows: redo(request.spelled_out()[rows]), totals, derivatives)

    def shares(self, request: Request, form: Form, k: int | None) -> tuple[np.ndarray, ...]:
        if k is not None or not (lockstep := self._lockstep_for(request)):
            return super().shares(request, form, k)
        taken, totals, shares = lockstep.totals(request.weights, request.given, form, as_shares=True)
        if taken:
            return np.zeros(len(totals), np.int8), totals, shares
        redo = partial(super().shares, form=form, k=k)
        return _mended(np.isnan(totals), lambda rows: redo(request.spelled_out()[rows]), totals, shares)

    def pull(
        self, request: Request, form: Form, k: int | None, direction: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        if k is not None or not (lockstep := self._lockstep_for(request)):
            return super().pull(request, form, k, direction)
        declined, found = lockstep.pull(request.weights, request.given, direction, form)
        redo = super().pull
        return _mended(
            declined, lambda rows: redo(request.spelled_out()[rows], form, k, direction[rows]), found
        )

    def spread(self, request: Request, form: Form, codes: range) -> tuple[np.ndarray, ...]:
        return self._spread(form, codes).forward(self, request)

    def spread_back(
        self, request: Request, form: Form, codes: range, log_probs: np.ndarray, direction: np.ndarray
    ) -> np.ndarray:
        return self._spread(form, codes).backward(request, log_probs, direction)

    def possible_codes(self, codes: range) -> range:
        """A grounder names far more totals than a sum can have."""
        if len(self.places) or not len(self.diagram.child):
            return codes
        found = self._last_values
        return range(found[bisect_left(found, codes.start)], found[-1] + 1) if found[-1] in codes else codes

    @cached_property
    def _last_values(self) -> list[int]:
        return np.unique(layers_of(self.diagram)[self.diagram.order.argmax()].value).tolist()

    def _spread(self, form: Form, codes: range) -> Spread:
        if (key := (form.log, codes)) not in self._spreads:
            sizes = np.append(self.sizes[:-1], codes.stop)
            self._spreads[key] = Spread(self.weighing_all(sizes), form, codes)
        return self._spreads[key]

    def weighing_all(self, sizes: np.ndarray) -> "DiagramEngine":
        return DiagramEngine(self.diagram, sizes, len(sizes))

    def likeliest(self, request: Request, parts: int, k: int) -> tuple[np.ndarray, ...] | None:
        free = len(self.sizes) - parts
        if self._automaton is False:
            self._automaton = automaton_of(self.diagram, self.offsets, self.scored, free)
        if not self._automaton:
            return None
        scores, given = request.weights, request.given[:, :free]
        if free > self.scored or given.max() > FREE:
            scores = np.pad(scores, ((0, 0), (0, self.offsets[free] - scores.shape[1])))
            scores[~allowed(given, self.sizes[:free])] = -np.inf
        work = request.budget * _ARCS_A_SECOND
        proved, codes, found = beam.likeliest(self._automaton, scores, self.sizes[:free], parts, k, work)
        return np.where(proved, status_of(found.max(axis=1) > -np.inf), np.int8(Status.BUDGET)), codes, found

    def sample(self, request: Request, uniforms: np.ndarray) -> tuple[np.ndarray, ...]:
        choices, found = np.full(uniforms.shape, -1, dtype=np.int64), np.empty(len(request), dtype=np.int64)
        sweeps.draw(self.diagram, self._batch(request), uniforms, choices, found)
        return status_of(found > 0), choices

    def count(self, request: Request, counted: int) -> tuple[np.ndarray, ...]:
        keys = [
            given.tobytes() + self.places[row : row + 1].tobytes() for row, given in enumerate(request.given)
        ]
        distinct = {key: row for row, key in enumerate(keys)}
        found = {
            key: self.diagram_of(row).assignments(request.given[row], counted)
            for key, row in distinct.items()
        }
        counts = np.array([found[key] for key in keys], dtype=object)
        return status_of(counts > 0), counts

    def diagram_of(self, row: int) -> Diagram:
        return self.diagram

    def holds(self, request: Request) -> tuple[np.ndarray, ...]:
        return self.open_values(request)[:1]

    def open_values(self, request: Request) -> tuple[np.ndarray, ...]:
        possible, values = np.empty(len(request), dtype=bool), np.zeros_like(request.given)
        sweeps.open_values(self.diagram, self._batch(request), possible, values)
        return status_of(possible), values

    @cached_property
    def lockstep(self) -> Lockstep | None:
        shape = self.diagram, self.sizes, self.scored
        return Lockstep(*shape) if Lockstep.suits(*shape) else None

    def _lockstep_for(self, request: Request) -> Lockstep | None:
        many = len(request.weights) >= _FEWEST_IN_LOCKSTEP
        return self.lockstep if many and request.around is None else None

    def _covary(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        totals, covariances = np.empty(len(request)), np.zeros(request.weights.shape)
        sweeps.covary(self.diagram, self._batch(request), direction, totals, covariances)
        return status_of(totals > -np.inf), covariances

    def _forward_backward(self, request: Request) -> tuple[np.ndarray, np.ndarray]:
        totals, marginals = np.empty(len(request)), np.zeros(request.weights.shape)
        sweeps.forward_backward(self.diagram, self._batch(request), totals, marginals)
        return totals, marginals

    def _batch(self, request: Request) -> sweeps.Batch:
        around, allowance = request.around, request.allowance
        if around is None or allowance is None:
            around, allowance = np.empty((len(request), 0), np.int32), np.zeros(len(request), np.int64)
        return sweeps.Batch(self.offsets, request.weights, request.given, around, allowance, self.places)


def _mended(
    declined: np.ndarray, redo: Callable[[np.ndarray], tuple[np.ndarray, ...]], *answers: np.ndarray
) -> tuple[np.ndarray, ...]:
    """A status and the answers of a sweep in lockstep, with those that it declined done again."""
    whole = np.zeros(len(declined), np.int8), *answers
    if declined.any():
        for answer, piece in zip(whole, redo(declined), strict=True):
            answer[declined] = piece
    return whole
