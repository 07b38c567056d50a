"""Listing a program's answer sets."""

from collections.abc import Sequence
from typing import Any

import clingo

from abl_logic.engines.diagram.program import AnswerSet
from abl_logic.engines.solver.session import Session


def list_answer_sets(
    session: Session, given: Sequence[int], most: int, deadline: float, *, with_results: bool
) -> tuple[bool, list[AnswerSet]]:
    """Up to `most` answer sets that agree with `given`, and whether the listing ended before the deadline.

    They differ in their free variables or, `with_results`, in their results. Under weak constraints only
    those count that are optimal among the ones with the same free variables.
    """
    program = session.program
    variables = program.variables if with_results else program.free
    atoms = {abs(literal) for literals in (*variables, program.minimised) for literal in literals}
    session.control.replace_project(sorted(atoms))
    options: Any = session.control.configuration.solve
    options.opt_mode = "enum" if program.minimised else "ignore"
    options.project, options.solve_limit = "project", "umax"
    costed: list[tuple[AnswerSet, list[int]]] = []

    def keep(model: clingo.Model) -> bool:
        costed.append((session.read(model), model.cost if program.minimised else []))
        return len(costed) < most

    result = session.solve(session.assumptions(given), deadline, on_model=keep)
    least: dict[tuple[int, ...], list[int]] = {}
    for (values, _), cost in costed:
        least[values] = min(cost, least.get(values, cost))
    optimal = dict.fromkeys(answer for answer, cost in costed if cost == least[answer[0]])
    # Stopping early is no way to finish where an answer set not yet seen could beat the ones seen.
    return result.exhausted or (len(costed) >= most and not program.minimised), list(optimal)
