"""Explaining one example: what was read, what was revised and why, and how the result follows."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from abl_logic.data.cells import format_value
from abl_logic.diagnosis.account import Account, Reading
from abl_logic.diagnosis.blame import find_conflict
from abl_logic.diagnosis.cases import values_of
from abl_logic.diagnosis.derivation import derive
from abl_logic.diagnosis.example import Example
from abl_logic.diagnosis.inspection import in_child, looked_into
from abl_logic.diagnosis.proof import prove
from abl_logic.engines.diagram.diagram import FREE
from abl_logic.errors import BudgetError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.answers import Answers
from abl_logic.knowledge.space import NoResult
from abl_logic.languages import AspKB, PrologKB


def explain_example(
    kb: KnowledgeBase, probs: Any = None, result: Any = None, *, true_labels: Any = None, **options: Any
) -> Account:
    """`probs` are one example's, [inputs, values]. Or give `labels=`, taken as certain; None is any label.

    It also takes `facts`, `unknowns`, `log`, and `budget`: seconds for each of the searches.
    """
    example = Example.of(kb, probs, result, **options)
    layout, query = example.layout, example.query(example.result)
    (answer,) = Answers(kb, ranked := query.best(example.scores), query.lengths)
    abduced = layout.join_labels({group: rows[:, 0] for group, rows in ranked.labels.items()}, 1)[0].tolist()
    truth = (
        {} if true_labels is None else {group: rows[None] for group, rows in kb.encode(true_labels).items()}
    )
    true, read, readings = layout.join_labels(truth, 1)[0].tolist(), [0] * layout.labels, []
    for variable, at, name, scores in example.labels():
        best = abduced[variable]
        # Among equals, the reading is the one that needs no revision.
        tied = best != FREE and scores[best] == scores.max()
        read[variable] = (
            FREE if probs is None and scores.max() < 0 else best if tied else int(scores.argmax())
        )
        values, shares = [*values_of(kb, name), None], [*map(math.exp, scores), None]
        shown = [
            each
            for column in (read[variable], best)
            for each in (values[column], None if probs is None else shares[column])
        ]
        readings.append(Reading(at, name, *shown, values[true[variable]]))  # type: ignore[call-arg]
    account = Account(
        answer.status, example.result, example.facts, sorted(readings, key=lambda each: each.input)
    )
    account.as_read = "" if FREE in read else _as_read(example, read)
    if answer.labels:
        account.labels, account.unknowns = answer.labels[0], answer.unknowns[0]
    try:
        if answer.status == "impossible":
            account.conflict = find_conflict(example, account.notes)
        elif answer.labels:
            _derive(replace(example, unknowns=account.unknowns), abduced, account)
            if FREE not in read and read != abduced:
                account.conflict = find_conflict(example.certain_of(read), account.notes)
    except BudgetError as error:
        account.notes.append(f"{error}.")
    return account


def _as_read(example: Example, read: list[int]) -> str:
    (outcome,) = example.query(None, read).outcomes()
    if isinstance(outcome, NoResult):
        return f"As read, the labelling {outcome.value}."
    if not example.kb.has_result:
        return "As read, the labelling meets every constraint."
    return f"As read, the labelling gives {format_value(outcome)}."


def _derive(example: Example, columns: list[int], account: Account) -> None:
    kb = example.kb
    if isinstance(kb, PrologKB):
        account.derivation = prove(example, columns, example.result).steps
    elif isinstance(kb, AspKB) and kb.has_result:
        program, _, given = looked_into(kb, example, columns)
        work = partial(derive, program, example.layout.length, given, example.budget)
        seconds = kb.limits.seconds + example.budget
        account.derivation, account.negated = in_child(kb, work, "tracing the result", seconds)
