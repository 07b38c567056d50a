"""The clauses that a Prolog knowledge base uses on a labelling."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from abl_logic.diagnosis.derivation import Step
from abl_logic.diagnosis.example import Example
from abl_logic.diagnosis.rules import Rule
from abl_logic.engines.worker import Worker
from abl_logic.errors import BudgetError
from abl_logic.languages import PrologKB
from abl_logic.languages.prolog.source import CLAUSE
from abl_logic.languages.prolog.terms import expectation, term


class Proof(NamedTuple):
    """If not `proved`, the one step is the clause, and its goal, that failed furthest into any attempt."""

    proved: bool
    steps: list[Step]
    entry: list[Rule]  # the clauses of logic_forward


def prove(example: Example, columns: list[int], result: Any) -> Proof:
    """With each unknown that the example does not fix at its likeliest value."""
    kb, layout, seconds, facts = example.kb, example.layout, example.budget, example.facts
    assert isinstance(kb, PrologKB)
    service, variables, columns = kb.service, kb.variables(example.length), columns[: layout.labels]
    for name in layout.unknowns:
        prior = (layout.priors if name in layout.own else kb.priors)[name]
        columns.append([*prior].index(example.unknowns.get(name, max(prior, key=prior.__getitem__))))
    request = f"proof({term(columns)}, {expectation(result, kb.max_err)}, {term(float(seconds))})"
    worker = Worker(service.started, kb.name, kb.limits)
    call = partial(worker.call, doing="tracing the result", seconds=kb.limits.seconds + seconds)
    try:
        call("declare", variables, [term(str(fact)) for fact in facts])
        finished, proved, steps, entry = call("ask", request)
    finally:
        worker.close()
    if not finished:
        raise BudgetError(f"{kb.name}: tracing the result passed the budget of {seconds:g} s")

    def rule(file: str, line: int) -> Rule:
        path = service.name if file == str(service.path) else Path(file)
        clause = CLAUSE.match(kb.sources[path].split("\n", line - 1)[-1])
        return Rule(f"{path}:{line}", clause[0].strip() if clause else "")

    distinct = {(head, *premises): Step(head, premises, rule(*place)) for head, premises, *place in steps}
    return Proof(proved, list(distinct.values()), [rule(*place) for place in entry])
