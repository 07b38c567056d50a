"""The labellings of one ground ASP program."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.diagram.sweeps import SEVERAL
from abl_logic.engines.engine import Engine, Request, Status
from abl_logic.knowledge.layout import Layout
from abl_logic.knowledge.space import Examples, Forward, NoResult, Route, Space
from abl_logic.languages.asp.observations import Observations


class AspSpace(Space):
    def __init__(
        self, layout: Layout, observations: Observations, engine: Engine, reason: str, has_result: bool
    ) -> None:
        self.layout, self.reason = layout, reason
        self.is_compiled = engine.is_compiled
        self.observations, self._engine, self._has_result = observations, engine, has_result

    def takes(self, facts: Iterable[Iterable[str]]) -> bool:
        return self.observations.takes(facts)

    def route(self, examples: Examples) -> list[Route]:
        given, scored = np.empty((examples.size, len(self._engine.sizes)), np.int32), self.layout.scored
        self.observations.encode(examples.results, examples.facts, given, scored, strict=examples.check_kinds)
        if examples.known is not None:
            given[:, :scored] = examples.known
        return [Route(None, self._engine, given)]

    def forwards(self, examples: Examples) -> list[Forward]:
        return [Forward(self.route(examples)[0], [self.observations], self.observations.parts)]

    def deduce(self, examples: Examples) -> list[Any]:
        (route,), mine = self.route(examples), self.observations
        return deduced(route, mine.parts, repeat(mine), examples.budget, self._has_result)


def deduced(
    route: Route, most_parts: int, observations: Iterable[Observations], budget: float, has_result: bool
) -> list[Any]:
    """Each example's result or `NoResult`. The last variables of the route are the parts."""
    _, engine, given = route
    parts = slice(given.shape[1] - most_parts, None)
    request = Request(given, np.empty((len(given), 0)), budget)
    given[:, parts] = FREE
    status, values = engine.open_values(request)
    codes = values[:, parts]
    # Parts that each have one value may still never stand in one answer set together.
    given[:, parts] = np.maximum(codes, 0)
    together = engine.holds(request)[0] if codes.shape[1] > 1 else status
    results: list[Any] = [
        each.decode(row) for each, row in zip(observations, given[:, parts].tolist(), strict=False)
    ]
    if not np.count_nonzero(status | together) and codes.size and codes.min() > 0:
        return results  # The usual case: every status is OPTIMAL, and every part has one value.
    for failure, where in (
        (NoResult.NONE, ~codes.any(axis=1) & has_result),
        (NoResult.SEVERAL, (codes == SEVERAL).any(axis=1) | (together == Status.IMPOSSIBLE)),
        (NoResult.REJECTED, status == Status.IMPOSSIBLE),
        (NoResult.BUDGET, (status == Status.BUDGET) | (together == Status.BUDGET)),
    ):
        for row in np.flatnonzero(where):
            results[row] = failure
    return results
