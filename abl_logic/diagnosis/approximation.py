"""Whether training will have exact marginals, and which rules stand in the way."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from abl_logic.diagnosis.cases import Cases, cases_of
from abl_logic.diagnosis.example import Example
from abl_logic.diagnosis.inspection import in_child, looked_into
from abl_logic.diagnosis.minimal import minimal
from abl_logic.diagnosis.rules import Program, Rule
from abl_logic.diagnosis.switches import Switched
from abl_logic.engines.diagram.program import GroundProgram, Unsupported
from abl_logic.errors import AblError
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.languages import AspKB

if TYPE_CHECKING:
    from abl_logic.data.batch import Batch

_TRIED = 4
_FEWER_NODES = 16  # Each trial is meant to fail, and what is hopeless shows it early.


def will_be_exact(kb: KnowledgeBase, examples: "Batch", budget: float) -> bool:
    """Judged by a few examples of each length."""
    return not any(first_estimated(cases, budget) for cases in cases_of(kb, examples))


def first_estimated(cases: Cases, budget: float) -> Cases | None:
    """One of the first few whose sums `approximate=True` leaves inexact, with so many seconds for each."""
    for at in range(0 if cases.kb.reads_inputs else min(len(cases), _TRIED)):
        facts = None if cases.facts is None else [cases.facts[at]]
        results = cases.results[[at]].tolist()
        query = cases.kb.query(
            cases.length, results, facts, budget=budget, check_kinds=False, approximate=True
        )
        if query.parts[0].space.is_compiled:
            continue
        if query.posterior(query.layout.even_scores()).status[0] in (Status.APPROXIMATE, Status.BUDGET):
            return cases[[at]]
    return None


def costly_rules(case: Cases) -> list[Rule]:
    """Rules that are too much to compile together, and would not be without any one. There may be none."""
    if isinstance(kb := case.kb, AspKB):
        facts = [] if case.facts is None else list(map(str, case.facts[0] or ()))
        with suppress(AblError):
            example = Example(kb, case.length, {}, None, facts, {}, kb.limits.budget)
            work = partial(_costly, looked_into(kb, example)[0], example.layout.length)
            return in_child(kb, work, "looking for what does not compile")
    return []


def _costly(program: Program, length: int) -> list[Rule]:
    from abl_logic.engines.diagram.compiler import compile_program
    from abl_logic.engines.diagram.encoding import TooLarge

    switched = Switched(program, length)

    def is_too_much(switches: Sequence[int]) -> bool:
        part = _with_only(switched.session.program, set(switches), switched.rules.keys() - switches)
        try:
            compile_program(part, program.limits.nodes // _FEWER_NODES)
        except (TooLarge, Unsupported):
            return True
        return False

    everything = list(switched.rules)
    return (
        [switched.rules[each] for each in minimal(everything, is_too_much)] if is_too_much(everything) else []
    )


def _with_only(program: GroundProgram, on: set[int], off: set[int]) -> GroundProgram:
    """Without the rules that are switched off, and without what only those read."""
    rules = [
        rule if on.isdisjoint(rule.body) else rule._replace(body=[at for at in rule.body if at not in on])
        for rule in program.rules
        if off.isdisjoint(rule.body)
    ]
    deriving: dict[int, list[int]] = {}
    for at, rule in enumerate(rules):
        for atom in rule.head or [0]:
            deriving.setdefault(atom, []).append(at)
    wanted, kept = [0, *(literal for part in program.observed for literal in part)], set[int]()
    for literal in wanted:
        for at in deriving.pop(abs(literal), ()):
            kept.add(at)
            wanted += rules[at].body
    return replace(program, rules=[rules[at] for at in sorted(kept)])
