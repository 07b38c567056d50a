"""A knowledge base written in ASP."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.diagram.engine import DiagramEngine
from abl_logic.engines.diagram.sweeps import SEVERAL
from abl_logic.engines.engine import Engine, Request, Status
from abl_logic.engines.limits import Limits
from abl_logic.engines.solver.engine import SearchEngine
from abl_logic.engines.solver.pool import Pool
from abl_logic.engines.worker import Worker
from abl_logic.errors import BudgetError, InputError, KnowledgeError
from abl_logic.knowledge.base import KnowledgeBase
from abl_logic.knowledge.declarations import Value
from abl_logic.knowledge.layout import Layout
from abl_logic.knowledge.space import Examples, NoResult, Route, Space
from abl_logic.knowledge.values import plain
from abl_logic.languages.asp import cache
from abl_logic.languages.asp.observations import Observations
from abl_logic.languages.asp.service import AspSearchers, AspService
from abl_logic.languages.asp.source import Source


class AspKB(KnowledgeBase):
    """The shortest length is prepared at once, so that mistakes show here; the others on first use."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        constants: Mapping[str, object] | None = None,
        columns: Mapping[str, Sequence[Value]] | Sequence[Value] | None = None,
        engine: str = "auto",
        max_err: float = 1e-10,
        limits: Limits | None = None,
        text: str | None = None,
    ) -> None:
        limits = Limits.of(limits)
        self.source = Source.read(Path(path), text)
        self.sources = self.source.texts
        self.constants = {name: _term_text(plain(value)) for name, value in (constants or {}).items()}
        self._service = partial(AspService, self.source, self.constants, limits)
        worker = Worker(self._service, str(path), limits, reusable=True)
        declarations = worker.call("declarations", doing="grounding").with_columns(columns)
        super().__init__(str(path), declarations, engine, max_err, limits)
        content = list(self.sources.values()), sorted(self.constants.items()), self.groups
        self.fingerprint = hashlib.sha256(repr(content).encode()).hexdigest()
        self._worker = worker
        self._pool = Pool(
            partial(AspSearchers, self._service(), declarations), str(path), limits, reusable=True
        )
        self.prepare(self.lengths[:1])

    @classmethod
    def from_text(cls, text: str, name: str = "<text>", **options: Any) -> Self:
        return cls(
            name, text=text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), **options
        )

    def _make_space(self, length: int) -> Space:
        try:
            evidence, diagram, reason = self._compile(length)
        finally:
            self._worker.close()
        layout, observations = self.layout(length), Observations(evidence, self.name, self.max_err)
        sizes = np.array([*layout.sizes, *observations.sizes], dtype=np.int64)
        if diagram:
            reason = f"compiled to {len(diagram.child):,} edges {reason}"
            return _AspSpace(
                layout, observations, DiagramEngine(diagram, sizes, layout.scored), reason, self.has_result
            )
        if self.requested_engine == "compiled":
            raise self._not_compiled(length, reason)
        runner = self._pool.runner(length)
        engine = SearchEngine(runner, sizes, layout.scored, self.limits.labellings, listing=evidence.weak)
        reason = f"the solver answers, because {reason}"
        space = _AspSpace(layout, observations, engine, reason, self.has_result)
        if self.requested_engine == "auto":
            space.advice = '; or load with engine="compiled", which tries harder'
        return space

    def _compile(self, length: int) -> cache.Compiled:
        ground = partial(self._worker.call, "ground", self.declarations, length, doing="grounding")
        if self.requested_engine == "solver":
            return cache.Compiled(ground(), None, "it was asked to")
        insist = self.requested_engine == "compiled"
        path = cache.cache_path(self.fingerprint, length, self.limits.nodes, self.limits.labellings)
        if (cached := cache.load(path)) and (cached.diagram or not insist):
            return cached._replace(reason=f"{cached.reason} (cached)")
        evidence = ground()
        try:
            compiled = cache.Compiled(evidence, *self._worker.call("compile", insist, doing="compiling"))
        except (
            BudgetError,
            KnowledgeError,
        ) as error:  # It ran out of time or memory, which another day it may not.
            return cache.Compiled(evidence, None, str(error).removeprefix(f"{self.name}: "))
        cache.save(path, compiled)
        return compiled


class _AspSpace(Space):
    def __init__(
        self, layout: Layout, observations: Observations, engine: Engine, reason: str, has_result: bool
    ) -> None:
        self.layout, self.reason = layout, reason
        self.is_compiled = engine.is_compiled
        self.observations, self._engine, self._has_result = observations, engine, has_result

    def route(self, examples: Examples) -> list[Route]:
        given, scored = np.empty((examples.size, len(self._engine.sizes)), np.int32), self.layout.scored
        self.observations.encode(examples.results, examples.facts, given, scored, strict=examples.check_kinds)
        if examples.known is not None:
            given[:, :scored] = examples.known
        return [Route(None, self._engine, given)]

    def deduce(self, examples: Examples) -> list[Any]:
        given = self.route(examples)[0].given
        parts = slice(given.shape[1] - self.observations.parts, None)
        request = Request(given, np.empty((len(given), 0)), examples.budget)
        given[:, parts] = FREE
        status, values = self._engine.open_values(request)
        codes = values[:, parts]
        # Parts that each have one value may still never stand in one answer set together.
        given[:, parts] = np.maximum(codes, 0)
        together = self._engine.holds(request)[0] if codes.shape[1] > 1 else status
        results: list[Any] = [self.observations.decode(row) for row in given[:, parts].tolist()]
        if not np.count_nonzero(status | together) and codes.size and codes.min() > 0:
            return results  # The usual case: every status is OPTIMAL, and every part has one value.
        for failure, where in (
            (NoResult.NONE, ~codes.any(axis=1) & self._has_result),
            (NoResult.SEVERAL, (codes == SEVERAL).any(axis=1) | (together == Status.IMPOSSIBLE)),
            (NoResult.REJECTED, status == Status.IMPOSSIBLE),
            (NoResult.BUDGET, (status == Status.BUDGET) | (together == Status.BUDGET)),
        ):
            for row in np.flatnonzero(where):
                results[row] = failure
        return results


def _term_text(value: object) -> str:
    """Text is taken for a term if it is one, because that is how the command line gives every constant."""
    if isinstance(value, list | tuple):
        return f"({','.join(map(_term_text, value))}{',' * (len(value) == 1)})"
    if isinstance(value, Fraction):
        return f"frac({value.numerator},{value.denominator})"
    if not isinstance(value, int | str):
        raise InputError(
            f"ASP has no constant such as {value!r}; use an integer, a Fraction, text or a tuple"
        )
    return str(value).lower() if isinstance(value, bool) else str(value)
