"""Looking into an ASP knowledge base, from here or in a child process."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from abl_logic.diagnosis.example import Example
from abl_logic.diagnosis.rules import Program, Rule
from abl_logic.engines.worker import Worker
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.structure import Length
from abl_logic.languages import AspKB
from abl_logic.languages.asp.by_example import ByExample
from abl_logic.languages.asp.instance import Evidence
from abl_logic.languages.asp.observations import Observations, UnknownPart
from abl_logic.languages.asp.space import AspSpace
from abl_logic.languages.formulas_rules import TranslatedKB


def program_of(kb: AspKB) -> Program:
    axioms = None
    if isinstance(kb, TranslatedKB):
        axioms = {
            line: Rule(f"{kb.name}:{line}" if kb.keeps_lines else kb.name, text)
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


def looked_into(
    kb: AspKB, example: Example, columns: list[int] | None = None
) -> tuple[Program, Evidence, list[int]]:
    """An example's program in its own names, what can be observed, and what it gives each variable."""
    layout, program = example.layout, program_of(kb)
    known = example.query(example.result, columns).parts[0].routes[0].given[0, : layout.scored].tolist()

    def seen_by(observations: Observations, facts: list[list[str]] | None) -> tuple[Evidence, list[int]]:
        given = np.empty((1, len(observations.sizes)), np.int32)
        observations.encode([example.result], facts, given, strict=False)
        return observations.evidence, known + given[0].tolist()

    def observations_of(program: Program) -> Observations:
        evidence = in_child(kb, partial(program.evidence, layout.length), "grounding")
        return Observations(evidence, kb.name, kb.max_err)

    if (whole := _whole(kb, example.length)) and whole.observations.takes([example.facts]):
        with suppress(UnknownPart):
            # A sum has other totals, and so numbers them otherwise, if it is cut out than if it is not.
            observations = observations_of(program) if kb.may_sum(layout.length) else whole.observations
            return program, *seen_by(observations, [example.facts])
    facts = kb.programs.reader.as_given(example.facts).atoms
    program = replace(program, declarations=kb.declarations.of(layout.structure), facts=facts)
    return program, *seen_by(observations_of(program), None)


def takes_facts(kb: KnowledgeBase, lengths: Iterable[int]) -> bool:
    if not isinstance(kb, AspKB) or kb.declarations.defined:
        return bool(kb.declarations.defined)
    return any(not (whole := _whole(kb, length)) or whole.observations.evidence.facts for length in lengths)


def _whole(kb: AspKB, length: Length) -> AspSpace | None:
    space: Any = kb.space(length)
    whole: Any = space.whole if isinstance(space, ByExample) else space
    return whole
