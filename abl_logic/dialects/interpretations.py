"""The examples that a ProbLog program learns from. Each says of some atoms whether they hold."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from abl_logic.dialects.clauses import signature
from abl_logic.dialects.syntax import BadSyntax, parse_goal, statements
from abl_logic.dialects.terms import Struct, Term, arguments, balanced, shown, variables
from abl_logic.errors import InputError
from abl_logic.languages.prolog.source import read_prolog

Examples = str | os.PathLike[str] | Iterable[Mapping[str, bool | None]]


def read_examples(examples: Examples) -> list[tuple[str, Term]]:
    """Each as its name in a message, and a goal."""
    found = _in_file(Path(examples)) if isinstance(examples, str | os.PathLike) else _in_dicts(examples)
    goals = [(place, _conjunction(literals, place)) for place, literals in found if literals]
    if not goals:
        raise InputError("no example has any evidence")
    return goals


def _in_dicts(examples: Iterable[Mapping[str, bool | None]]) -> Iterator[tuple[str, list[Term]]]:
    parsed = cache(parse_goal)
    for at, example in enumerate(examples):
        if not (isinstance(example, Mapping) and all(isinstance(atom, str) for atom in example)):
            raise InputError('examples must be a file, or a list of dicts such as [{"alarm": True}]')
        seen = {atom: value for atom, value in example.items() if value is not None}
        for atom, value in seen.items():
            if not (isinstance(value, int | float | np.generic) and value in (0, 1)):
                raise InputError(f"example {at}: {atom} must be True, False or None, not {value!r}")
        yield f"example {at}", [_literal(parsed(atom), value) for atom, value in seen.items()]


def _in_file(path: Path) -> Iterator[tuple[str, list[Term]]]:
    first_line = 1
    for block in re.split(r"(?m)^[ \t]*---.*", read_prolog(path)):
        try:
            said = [(statement, f"{path}:{first_line + line - 1}") for statement, line in statements(block)]
        except BadSyntax as error:
            raise InputError(f"{path}:{first_line + error.args[0] - 1}: {error.args[1]}") from None
        if said:
            yield said[0][1], [literal for each in said for literal in _observed(*each)]
        first_line += block.count("\n")


def _observed(statement: Term, place: str) -> list[Term]:
    kind, given = signature(statement), arguments(statement)
    if kind in (("evidence", 1), ("observe", 1)):
        return [given[0]]
    if kind == ("evidence", 2) and given[1] in ("true", "false", "none"):
        return [] if given[1] == "none" else [_literal(given[0], given[1] == "true")]
    raise InputError(
        f"{place}: only facts such as evidence(alarm, true) are supported, not {shown(statement)}"
    )


def _literal(atom: Term, holds: bool) -> Term:
    return atom if holds else Struct("\\+", (atom,))


def _conjunction(literals: list[Term], place: str) -> Term:
    for literal in literals:
        if any(variables(literal)):
            raise InputError(f"{place}: the evidence {shown(literal)} is not ground")
    return balanced(literals)
