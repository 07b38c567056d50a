"""What diagnosis needs of a knowledge base beyond its queries."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from abl_logic.diagnosis.switches import Program, Rule
from abl_logic.diagram.diagram import FREE, Diagram
from abl_logic.diagram.engine import DiagramEngine
from abl_logic.errors import InputError
from abl_logic.knowledge import AspKB, KnowledgeBase, Query
from abl_logic.knowledge.asp.instance import Evidence
from abl_logic.knowledge.formulas import FormulaKB
from abl_logic.knowledge.formulas_rules import TranslatedKB
from abl_logic.knowledge.functions.spaces import TableSpace
from abl_logic.knowledge.probabilities import Batch
from abl_logic.knowledge.space import ExampleError
from abl_logic.solver.worker import Worker


class Whole(NamedTuple):
    """Every example of one length that sets no facts: the paths of a diagram that agree with `given`."""

    diagram: Diagram
    given: np.ndarray  # FREE for the labels and the result
    labels: int  # the number of label variables, which come first
    parts: range  # the result's variables, where a value above 0 says that the part is observed


def program_of(kb: AspKB) -> Program:
    axioms = None
    if isinstance(kb, TranslatedKB):  # Only formulas keep their lines in translation.
        axioms = {
            line: Rule(f"{kb.name}:{line}" if isinstance(kb, FormulaKB) else kb.name, text)
            for line, text in kb.axioms.items()
        }
    return Program(kb.source, kb.constants, kb.declarations, kb.limits, axioms)


def in_child(kb: KnowledgeBase, work: Callable[[], Any], doing: str, seconds: float | None = None) -> Any:
    """The value of `work()`, found in a child process under the knowledge base's limits."""
    worker = Worker(partial(partial, work), kb.name, kb.limits, reusable=True)
    try:
        return worker.call("__call__", doing=doing, seconds=seconds)
    finally:
        worker.close()


def diagrams(query: Query) -> list[tuple[np.ndarray | slice, Diagram, np.ndarray]]:
    """Of a compiled space: some of the examples, their diagram, and what they give its variables."""
    return [
        (slice(None) if rows is None else rows, engine.diagram, given)
        for rows, engine, given in query.routes
        if isinstance(engine, DiagramEngine)
    ]


def whole(kb: KnowledgeBase, length: int, unknowns: dict[Any, Any]) -> Whole:
    space: Any = kb.space(length)
    if isinstance(space, TableSpace):
        engine: Any = space.whole
        return Whole(engine.diagram, np.full(len(engine.sizes), FREE), space.layout.labels, range(0))
    ((_, diagram, (given,)),) = diagrams(kb.query(length, [None], unknowns=unknowns))
    parts = range(len(given) - space.observations.parts, len(given))
    given[parts] = FREE
    return Whole(diagram, given, space.layout.labels, parts)


def scores_of(kb: KnowledgeBase, probs: Any, log: bool) -> Batch:
    """One example's probabilities, as a batch of one."""
    try:
        return kb.read([probs], log).batches[0]
    except ExampleError as error:
        raise InputError(error.message) from None


def evidence_of(query: Query) -> tuple[Evidence, list[int]]:
    """Of one example of an ASP program: what can be observed, and what it gives each variable."""
    space: Any = query.space
    return space.observations.evidence, query.routes[0].given[0].tolist()


def takes_facts(kb: KnowledgeBase, lengths: Iterable[int]) -> bool:
    return isinstance(kb, AspKB) and any(evidence_of(kb.query(length, [None]))[0].facts for length in lengths)
