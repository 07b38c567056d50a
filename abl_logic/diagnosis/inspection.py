"""Looking into an ASP knowledge base, from here or in a child process."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from abl_logic.diagnosis.rules import Program, Rule
from abl_logic.engines.worker import Worker
from abl_logic.knowledge import KnowledgeBase, Query
from abl_logic.languages import AspKB
from abl_logic.languages.asp.instance import Evidence
from abl_logic.languages.formulas import FormulaKB
from abl_logic.languages.formulas_rules import TranslatedKB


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


def evidence_of(query: Query) -> tuple[Evidence, list[int]]:
    """Of one example of an ASP program: what can be observed, and what it gives each variable."""
    space: Any = query.parts[0].space
    return space.observations.evidence, query.parts[0].routes[0].given[0].tolist()


def takes_facts(kb: KnowledgeBase, lengths: Iterable[int]) -> bool:
    return isinstance(kb, AspKB) and any(evidence_of(kb.query(length, [None]))[0].facts for length in lengths)
