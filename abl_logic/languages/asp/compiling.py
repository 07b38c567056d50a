"""From a ground program to the engine that answers for it, in whatever language it was written."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np

from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.engine import DiagramEngine
from abl_logic.engines.engine import Engine
from abl_logic.engines.joins.engine import LoopedEngine, TreeEngine
from abl_logic.engines.programs.by_result import ByResult
from abl_logic.engines.programs.library import NOT_COMPILED
from abl_logic.engines.solver.engine import SearchEngine
from abl_logic.engines.solver.pool import Pool
from abl_logic.engines.sums.choice import engine_for
from abl_logic.engines.sums.table import SumTable
from abl_logic.engines.worker import Worker
from abl_logic.errors import BudgetError, KnowledgeError
from abl_logic.knowledge.base import KnowledgeBase
from abl_logic.knowledge.declarations import Structure, Value
from abl_logic.languages.asp import cache
from abl_logic.languages.asp.instance import Evidence
from abl_logic.languages.asp.programs import Programs
from abl_logic.languages.asp.service import Effort
from abl_logic.languages.asp.space import AspSpace

_FEW_NODES, _FEW_LABELLINGS = 1 << 18, 1 << 14

FEWEST_SUMMED = 8  # labels; a shorter sum is quickly ground as it stands
OWN_SUM_EDGES = 1 << 14  # Past this, the sum of an example with its own program is left to convolutions.

KB = TypeVar("KB", bound=KnowledgeBase)


class CompilingKB(KnowledgeBase):
    """The worker's service is a `Compiler`, and that of the pool is a `GroundPrograms`."""

    suffix: ClassVar[str]
    """Of a file that holds what `settled` gives."""
    _worker: Worker
    _pool: Pool
    programs: Programs

    @abstractmethod
    def may_sum(self, length: int) -> bool:
        """Whether the program may be one long sum."""

    @abstractmethod
    def rewritten(self, text: str) -> "CompilingKB":
        """Another program about the same concepts, with this one's columns, engine, limits and priors."""

    @abstractmethod
    def settled(self, values: Mapping[Value, Value]) -> str:
        """The text of the program with these values of its hypotheses."""

    def _like_this(self, load: Callable[..., KB]) -> KB:
        columns: dict[str, Sequence[Value]] = dict(self.groups)
        options: dict[str, Any] = {"max_err": self.max_err, "limits": self.limits, "columns": columns}
        other = load(engine=self.requested_engine, **options)
        for name in other.priors.keys() & self.priors.keys():
            other.set_prior(name, self.stated_priors[name])
            other.set_prior(name, self.priors[name], learned=True)
        return other

    def _structures(self, length: int, facts: Sequence[Any]) -> list[Structure]:
        return self.programs.structures(length, facts)

    def _effort(self, length: int, *, has_solver: bool) -> Effort:
        """For one example. Failing takes time, which is ill spent if a solver is ready to answer."""
        if self.requested_engine == "solver":
            return Effort(0, 0)
        summing = (FEWEST_SUMMED, OWN_SUM_EDGES) if self.may_sum(length) else None
        if self.requested_engine == "compiled":
            return Effort.of(self.limits, insist=True)._replace(summing=summing)
        nodes = min(self.limits.nodes, _FEW_NODES) if has_solver else self.limits.nodes
        return Effort(nodes, min(self.limits.labellings, _FEW_LABELLINGS), summing=summing)

    def _compile_ground(self, evidence: Evidence) -> tuple[cache.Compiled, bool]:
        """What the worker has just grounded. False if time or memory ran out, as it may not again."""
        insist = self.requested_engine == "compiled"
        try:
            compiled = cache.Compiled(evidence, *self._worker.call("compile", insist, doing="compiling"))
        except (BudgetError, KnowledgeError) as error:
            return cache.Compiled(evidence, None, str(error).removeprefix(f"{self.name}: ")), False
        if not compiled.diagram:
            with suppress(BudgetError, KnowledgeError):
                compiled = compiled._replace(diagram=self._worker.call("join", insist, doing="compiling"))
        return compiled, True

    def _space_of(self, length: int, compiled: cache.Compiled) -> AspSpace:
        evidence, diagram, reason = compiled
        layout, observations = self.layout(length), self.programs.observations(evidence)
        sizes = np.array([*layout.sizes, *observations.sizes], dtype=np.int64)
        if isinstance(diagram, SumTable):
            summing, form = engine_for(diagram, sizes, layout.scored)
            return AspSpace(layout, observations, summing, f"compiled to {form} {reason}", self.has_result)
        if isinstance(diagram, Diagram):
            reason = f"compiled to {len(diagram.child):,} edges {reason}"
            return AspSpace(
                layout, observations, DiagramEngine(diagram, sizes, layout.scored), reason, self.has_result
            )
        runner = self._pool.runner(layout.structure)
        engine: Engine = SearchEngine(
            runner, sizes, layout.scored, self.limits.labellings, listing=evidence.weak, splitting=self.limits
        )
        if diagram and diagram.is_tree:
            reason = f"compiled to a tree of tables with {diagram.rows[-1]:,} rows, because {reason}"
            return AspSpace(layout, observations, TreeEngine(diagram, engine), reason, self.has_result)
        if diagram:
            engine = LoopedEngine(diagram, engine)
        if self.requested_engine != "solver" and evidence.values and not evidence.facts:
            fetch = partial(self.programs.of_results, layout.structure)
            if fetch([[]])[1] != [NOT_COMPILED]:
                reason = f"each observed result is compiled, because as a whole {reason}"
                return AspSpace(layout, observations, ByResult(fetch, engine), reason, self.has_result)
        if self.requested_engine == "compiled":
            raise self._not_compiled(length, reason)
        reason = f"the solver answers, because {reason}"
        space = AspSpace(layout, observations, engine, reason, self.has_result)
        if self.requested_engine == "auto":
            space.advice = '; or load with engine="compiled", which tries harder'
        return space
