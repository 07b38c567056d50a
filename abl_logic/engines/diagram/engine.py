"""The engine that answers from a diagram."""

from functools import cached_property

import numpy as np

from abl_logic.engines.diagram import sweeps
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.lockstep import Lockstep
from abl_logic.engines.engine import Engine, Request, status_of
from abl_logic.engines.form import Form

_FEWEST_IN_LOCKSTEP = 16


class DiagramEngine(Engine):
    """Always exact, and never out of budget."""

    is_compiled = True
    places = np.empty((0, sweeps.PLACE_FIELDS), np.int64)

    def __init__(self, diagram: Diagram, sizes: np.ndarray, scored: int) -> None:
        super().__init__(sizes, scored)
        self.diagram = diagram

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

    def gradient(self, request: Request, form: Form, k: int | None) -> tuple[np.ndarray, ...]:
        if k is not None or not self.lockstep:
            return super().gradient(request, form, k)
        taken, totals, derivatives = self.lockstep.totals(request.weights, request.given, form)
        if taken:  # It declines an impossible example.
            return np.zeros(len(totals), np.int8), totals, derivatives
        rows = np.isnan(totals)
        _, totals[rows], derivatives[rows] = super().gradient(request.spelled_out()[rows], form, k)
        return status_of(totals > -np.inf), totals, derivatives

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
        return self.lockstep if len(request) >= _FEWEST_IN_LOCKSTEP and request.around is None else None

    def _forward_backward(self, request: Request) -> tuple[np.ndarray, np.ndarray]:
        totals, marginals = np.empty(len(request)), np.zeros(request.weights.shape)
        sweeps.forward_backward(self.diagram, self._batch(request), totals, marginals)
        return totals, marginals

    def _batch(self, request: Request) -> sweeps.Batch:
        around, allowance = request.around, request.allowance
        if around is None or allowance is None:
            around, allowance = np.empty((len(request), 0), np.int32), np.zeros(len(request), np.int64)
        return sweeps.Batch(self.offsets, request.weights, request.given, around, allowance, self.places)
