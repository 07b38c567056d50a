"""The diagrams behind a compiled knowledge base, in the form that counting shortcuts needs."""

from typing import Any, NamedTuple

import numpy as np

from abl_logic.engines.diagram.diagram import FREE, Diagram
from abl_logic.engines.diagram.engine import DiagramEngine
from abl_logic.engines.programs.forest import ForestEngine
from abl_logic.errors import BudgetError
from abl_logic.knowledge import KnowledgeBase, Query
from abl_logic.knowledge.structure import Length
from abl_logic.languages.asp.by_example import ByExample
from abl_logic.languages.functions import TableSpace


class Whole(NamedTuple):
    """Every example of one length that sets no facts: the paths of a diagram that agree with `given`."""

    diagram: Diagram
    given: np.ndarray  # FREE for the labels and the result
    labels: int  # the number of label variables, which come first
    parts: range  # the result's variables, where a value above 0 says that the part is observed


def diagrams(query: Query) -> list[tuple[np.ndarray | slice, Diagram, np.ndarray]]:
    """Of a compiled space: some of the examples, their diagram, and what they give its variables."""
    found: list[tuple[np.ndarray | slice, Diagram, np.ndarray]] = []
    for rows, engine, given in query.parts[0].routes:
        if not isinstance(engine, DiagramEngine):
            raise BudgetError("the knowledge base is too large for a diagram")
        if isinstance(engine, ForestEngine):
            places = np.arange(len(given)) if rows is None else rows
            found += [(places[[at]], engine.diagram_of(at), given[[at]]) for at in range(len(given))]
        else:
            found.append((slice(None) if rows is None else rows, engine.diagram, given))
    return found


def whole_of(kb: KnowledgeBase, length: Length) -> Whole:
    """With every unknown at its most probable value."""
    space: Any = kb.space(length)
    if isinstance(table := space.whole if isinstance(space, ByExample) else space, TableSpace):
        engine: Any = table.whole
        given, labels = np.full(len(engine.sizes), FREE), table.layout.labels
        for at, name in enumerate(table.layout.unknowns, labels):
            given[at] = np.argmax([*kb.priors[name].values()])
        return Whole(engine.diagram, given, labels, range(0))
    ((_, diagram, (given,)),) = diagrams(kb.query(length, [None], unknowns=kb.likeliest_unknowns))
    parts = range(len(given) - space.observations.parts, len(given))
    given[parts] = FREE
    return Whole(diagram, given, space.layout.labels, parts)
