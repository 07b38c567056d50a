"""Grounding the two halves of a program apart: first the terms of its sums, then what reads their totals."""

from collections.abc import Iterator
from copy import copy

import numpy as np
from clingo import Symbol, SymbolType, ast
from clingo.ast import AST
from clingo.ast import AggregateFunction as Function

from abl_logic.engines.diagram.program import Unsupported
from abl_logic.engines.sums.table import SumTable
from abl_logic.engines.sums.tabulate import Stages, Term, Total
from abl_logic.knowledge.declarations import Declarations
from abl_logic.languages.asp.arithmetic import checked
from abl_logic.languages.asp.declare import DeclarationReader, label_signatures, length_facts
from abl_logic.languages.asp.ground import Grounding
from abl_logic.languages.asp.instance import Evidence, Instance
from abl_logic.languages.asp.source import LARGEST_INTEGER
from abl_logic.languages.asp.sums.linear import Name, combinations
from abl_logic.languages.asp.sums.split import SUM, TERM, TOTAL, Split

_VALUE = "__value"
_MOST_SUMS = 16


def compile_sum(
    reader: DeclarationReader, declarations: Declarations, length: int, most_rules: int
) -> tuple[Evidence, SumTable]:
    """Raises `Unsupported` unless the program comes down to one sum of terms that each read few labels."""
    split = Split(reader.statements, label_signatures(declarations))
    of_terms = _reader_of(reader, [*split.common, *split.terms])
    bare = Grounding(of_terms.statements, length_facts(length), most_rules, strict=False)
    sums = sorted(atom.symbol for atom in bare.control.symbolic_atoms.by_signature(SUM, 3))
    if not 0 < len(sums) <= _MOST_SUMS or len({tuple(each.arguments[:2]) for each in sums}) < len(sums):
        raise Unsupported("it has many sums")
    instance = Instance(of_terms, declarations, length, most_rules)
    terms = list(_terms(instance, split, sums))
    stages = Stages.of(instance.session.program, terms, len(sums))
    factors, carriers = _as_one(split, sums, stages.added)
    if max(1, abs(factors).max()) * sum(abs(term.weight) for term in terms) >= LARGEST_INTEGER:
        raise Unsupported("it may overflow, which the grounder must find out")
    total = Total(stages, factors @ stages.added)

    lines = [f"#external {_VALUE}({first}..{last}). [free]" for first, last in _runs(total.values)]
    for each, carries in zip(sums, carriers, strict=True):
        head = f"{TOTAL}({each.arguments[0]},{each.arguments[1]}"
        lines.append(f"{head},S) :- {_VALUE}(S)." if carries else f"{head},0).")
    of_readers = _reader_of(reader, [*split.common, *split.readers], "".join(lines))
    instance = Instance(of_readers, declarations, length, most_rules)
    atoms = {symbol.arguments[0].number: atom for symbol, atom in instance.atoms((_VALUE, 1)).items()}
    program, scored = instance.session.program, instance.session.scored
    table = total.table(program, atoms, range(scored - len(declarations.unknowns[length]), scored))
    return instance.evidence, table


def _reader_of(reader: DeclarationReader, written: list[AST], supplied: str = "") -> DeclarationReader:
    """For other statements, with the same declarations."""
    other, ours = copy(reader), list[AST]()
    ast.parse_string(supplied, ours.append)
    other.statements, other.sound_lengths = copy(reader.statements), set()
    other.statements.written = written + ours
    other.statements.checked = [each for statement in written for each in checked(statement)] + ours
    return other


def _terms(instance: Instance, split: Split, sums: list[Symbol]) -> Iterator[Term]:
    places = {tuple(each.arguments[:2]): at for at, each in enumerate(sums)}
    functions = [split.functions[each.arguments[0].number] for each in sums]
    for symbol, atom in instance.atoms((TERM, 3)).items():
        aggregate, which, terms = symbol.arguments
        if functions[at := places[aggregate, which]] == Function.Count:
            yield Term(at, 1, atom)
        elif (weights := terms.arguments) and weights[0].type == SymbolType.Number:
            weight = weights[0].number
            yield Term(at, max(weight, 0) if functions[at] == Function.SumPlus else weight, atom)
        else:
            raise Unsupported("a weight is no number, which the grounder must judge")


def _as_one(split: Split, sums: list[Symbol], added: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sum's factor in the one total that matters, and whether it stands for that total, or else for 0.

    An aggregate that is written twice is one sum. If only A - B is read, A may stand for it and B for 0.
    """
    same = (added[:, None] == added).all(axis=2).argmax(axis=1)
    if not same.any():
        return np.eye(len(sums), dtype=np.int64)[0], same == 0
    places: dict[Name, int] = {
        (each.arguments[0].number, tuple(map(str, each.arguments[2].arguments))): same[at]
        for at, each in enumerate(sums)
    }
    seen = combinations(split)
    if len(places) < len(sums) or any(each.keys() - places.keys() for each in seen):
        raise Unsupported("its sums cannot be told apart")
    rows = np.zeros((len(seen), len(sums)), np.int64)
    for row, combination in zip(rows, seen, strict=True):
        for name, factor in combination.items():
            if abs(factor) * int(abs(added).sum()) >= LARGEST_INTEGER:
                raise Unsupported("it may overflow, which the grounder must find out")
            row[places[name]] += factor
    rows = rows[rows.any(axis=1)]
    if (
        not len(rows)
        or (rows * rows[0, (lead := rows[0].nonzero()[0][0])] != rows[:, [lead]] * rows[0]).any()
    ):
        raise Unsupported("it reads several sums apart")
    factors = rows[0] // np.gcd.reduce(rows[0])
    if abs(factors[carrier := (abs(factors) == 1).argmax()]) != 1:
        raise Unsupported("no sum of it can stand for the others")
    return factors * factors[carrier], same == carrier


def _runs(values: list[int]) -> Iterator[tuple[int, int]]:
    every = set(values)
    firsts, lasts = ([each for each in values if each + side not in every] for side in (-1, 1))
    return zip(firsts, lasts, strict=True)
