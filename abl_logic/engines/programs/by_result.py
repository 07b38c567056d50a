"""The engine that gives each observed result a diagram of its own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.engine import Engine, Request
from abl_logic.engines.programs.forest import Forest
from abl_logic.engines.programs.library import NOT_COMPILED


class ByResult(Engine):
    """`fetch` gives a forest, and each result's number in it.

    The `solver` answers where a result does not compile, is to be found, or is only to be checked.
    """

    is_compiled = True

    def __init__(self, fetch: Callable[[list[list[int]]], tuple[Forest, list[int]]], solver: Engine) -> None:
        super().__init__(solver.sizes, solver.scored)
        self._fetch, self._solver = fetch, solver

    def best(self, request: Request, k: int) -> tuple[np.ndarray, ...]:
        return self._ask("best", request, k)

    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._ask("posterior", request)

    def covariances(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._ask("covariances", request, direction)

    def approximating(self) -> Engine:
        return ByResult(self._fetch, self._solver.approximating())

    def bounds(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._ask("bounds", request)

    def sample(self, request: Request, uniforms: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._ask("sample", request, uniforms)

    def count(self, request: Request, counted: int) -> tuple[np.ndarray, ...]:
        return self._ask("count", request, counted)

    def holds(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._ask("holds", request)

    def open_values(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._ask("open_values", request)

    def _ask(self, question: str, request: Request, *arguments: Any) -> tuple[np.ndarray, ...]:
        labels, results = np.split(request.given, [self.scored], axis=1)
        rows = np.flatnonzero((labels == FREE).any(axis=1) & (results != FREE).all(axis=1))
        forest, found = self._fetch(results[rows].tolist())
        numbers = np.array(found, np.int64)
        rows, numbers = rows[numbers != NOT_COMPILED], numbers[numbers != NOT_COMPILED]
        if not len(rows):
            return getattr(self._solver, question)(request, *arguments)

        def share(engine: Engine, mine: np.ndarray) -> tuple[np.ndarray, ...]:
            theirs = (each[mine] if isinstance(each, np.ndarray) else each for each in arguments)
            return getattr(engine, question)(request[mine], *theirs)

        compiled = share(forest.engine(numbers, self.sizes, self.scored), rows)
        if not len(rest := np.setdiff1d(np.arange(len(request)), rows)):
            return compiled
        places = np.argsort(np.append(rows, rest))
        return tuple(
            np.concatenate(pair)[places] for pair in zip(compiled, share(self._solver, rest), strict=True)
        )
