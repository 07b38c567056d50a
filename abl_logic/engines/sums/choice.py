"""Which engine answers for a sum."""

import numpy as np

from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.engine import DiagramEngine
from abl_logic.engines.engine import Engine, Request
from abl_logic.engines.form import Form
from abl_logic.engines.sums.engine import SumEngine
from abl_logic.engines.sums.narrow import narrow_diagram
from abl_logic.engines.sums.table import SumTable

EDGES = 50_000, 300_000
"""A diagram is kept if it is within the first, or within the second and far smaller than the convolutions."""

_TERMS_AN_EDGE = 16


def engine_for(table: SumTable, sizes: np.ndarray, scored: int) -> tuple[Engine, str]:
    """Also what it is made of."""
    sums, terms = SumEngine(table, sizes, scored), len(table.shifts) * len(table.accepted) // 2
    if diagram := narrow_diagram(table, sizes.tolist(), int(np.clip(terms // _TERMS_AN_EDGE, *EDGES))):
        return _NarrowEngine(diagram, sums), f"{len(diagram.child):,} edges"
    return sums, f"{len(table.variables) - 1:,} convolutions"


class _NarrowEngine(DiagramEngine):
    """Convolutions still sum faster than a diagram that examples go through one by one."""

    def __init__(self, diagram: Diagram, sums: SumEngine) -> None:
        super().__init__(diagram, sums.sizes, sums.scored)
        self._sums = sums

    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        if self.lockstep or request.around is not None:
            return super().posterior(request)
        return self._sums.posterior(request)

    def covariances(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        if self.lockstep:
            return super().covariances(request, direction)
        return self._sums.covariances(request, direction)

    def possible_codes(self, codes: range) -> range:
        return codes

    def spread(self, request: Request, form: Form, codes: range) -> tuple[np.ndarray, ...]:
        return self._sums.spread(request, form, codes)

    def spread_back(
        self, request: Request, form: Form, codes: range, log_probs: np.ndarray, direction: np.ndarray
    ) -> np.ndarray:
        return self._sums.spread_back(request, form, codes, log_probs, direction)

    def likeliest(self, request: Request, parts: int, k: int) -> tuple[np.ndarray, ...]:
        return self._sums.likeliest(request, parts, k)
