"""Grounding the two halves of a program apart: first the terms of its sums, then what reads their totals."""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial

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
from abl_logic.languages.asp.statements import without_external
from abl_logic.languages.asp.sums.linear import Name, combinations
from abl_logic.languages.asp.sums.split import SUM, TERM, TOTAL, Split

_VALUE, _WEIGHT, _BIT, _UNTIED = "__value", "__weight", "__bit", "__untied"
_OURS = re.compile(rf"({SUM}|{TERM}|{TOTAL}|{_WEIGHT}|{_BIT}|(#false :- )?{_UNTIED})\b")
_MOST_SUMS = 16


class Cut:
    """The rules of each half, which serve every length and every example's facts. May raise `Unsupported`."""

    def __init__(self, reader: DeclarationReader, declarations: Declarations) -> None:
        self.split = split = Split(reader.statements, label_signatures(declarations))
        common = _with(_emptied(reader), split.common)
        self.of_terms, self.of_totals = _with(common, split.terms), _with(common, split.readers)


class Halves:
    """Raises `Unsupported` unless the program comes down to one sum, over at least `fewest` small stages.

    With `facts`, it is one example's own program.
    """

    def __init__(
        self,
        cut: Cut,
        declarations: Declarations,
        length: int,
        most_rules: int,
        fewest: int,
        facts: Sequence[str] | None = None,
    ) -> None:
        self._cut, self._unknowns = cut, len(declarations.unknowns[length])
        self._ground = partial(
            Instance, declarations=declarations, length=length, most_rules=most_rules, facts=facts
        )
        split, statements = cut.split, cut.of_terms.statements
        rules = statements.checked if facts is None else statements.pasting
        bare = Grounding(statements, length_facts(length, facts or ()), most_rules, strict=False, rules=rules)
        sums = sorted(atom.symbol for atom in bare.control.symbolic_atoms.by_signature(SUM, 3))
        if not 0 < len(sums) <= _MOST_SUMS or len({tuple(each.arguments[:2]) for each in sums}) < len(sums):
            raise Unsupported("it has many sums")
        self._heads = [f"{TOTAL}({each.arguments[0]},{each.arguments[1]}" for each in sums]
        instance = self._ground(cut.of_terms)
        self.undeclared = instance.undeclared(facts or ())
        self._terms = list(_terms(instance, split, sums))
        self._stages = Stages.of(instance.session.program, [term for _, term in self._terms], len(sums))
        self.sizes = self._stages.sizes  # of the free variables
        if self._stages.adding() < fewest:
            raise Unsupported("its sum is short")
        self._factors, self._carriers = _as_one(split, sums, self._stages.added)
        if abs(self._factors).max() * sum(abs(term.weight) for _, term in self._terms) >= LARGEST_INTEGER:
            raise Unsupported("it may overflow, which the grounder must find out")
        self._total = Total(self._stages, self._factors @ self._stages.added)

    @property
    def has_choices(self) -> bool:
        return self._cut.split.has_choices

    def tabulated(self) -> tuple[Evidence, SumTable]:
        instance = self._ground(_with(self._cut.of_totals, supplied=self._any_total()))
        atoms = {symbol.arguments[0].number: atom for symbol, atom in instance.atoms((_VALUE, 1)).items()}
        program, scored = instance.session.program, instance.session.scored
        return instance.evidence, self._total.table(program, atoms, range(scored - self._unknowns, scored))

    def tied(self) -> DeclarationReader:
        """A program with the same results, in which a solver guesses the total and checks its bits."""
        least, most = self._total.values[0], self._total.values[-1]
        weights = "".join(
            f"{_WEIGHT}({symbol},{self._factors[term.sum] * term.weight})." for symbol, term in self._terms
        )
        terms = f"W, N, G, T : {TERM}(N, G, T), {_WEIGHT}({TERM}(N, G, T), W)"
        places = f"K = 0..{(most - least).bit_length() - 1}"
        checks = f"""{_BIT}(2 ** K) :- {_VALUE}(S), {places}, (S - {least}) & 2 ** K != 0.
            {_UNTIED} :- #sum {{ {terms}; -B : {_BIT}(B) }} != {least}.
            {_UNTIED} :- #count {{ S : {_VALUE}(S) }} != 1.
            :- {_UNTIED}."""
        return _with(self._cut.of_terms, self._cut.split.readers, self._any_total() + weights + checks)

    def settled(self, given: Sequence[int]) -> DeclarationReader:
        """The program with each sum fixed at its value under these values of the free variables."""
        totals = zip(self._heads, self._stages.sums_under(given), strict=True)
        facts = "".join(f"{head},{total})." for head, total in totals)
        return _with(self._cut.of_totals, supplied=facts)

    def _any_total(self) -> str:
        lines = [f"#external {_VALUE}({first}..{last}). [free]" for first, last in _runs(self._total.values)]
        for head, carries in zip(self._heads, self._carriers, strict=True):
            lines.append(f"{head},S) :- {_VALUE}(S)." if carries else f"{head},0).")
        return "".join(lines)


def is_ours(statement: AST) -> bool:
    """Whether it stands for no rule of the user's."""
    return bool(_OURS.match(str(statement)))


def _emptied(reader: DeclarationReader) -> DeclarationReader:
    """With the same declarations, and no statements."""
    other = _with(reader)
    other.statements.written, other.statements.checked, other.statements.pasting = [], [], []
    return other


def _with(reader: DeclarationReader, written: Sequence[AST] = (), supplied: str = "") -> DeclarationReader:
    """A copy with more statements: the user's, which are guarded against overflow, and ours."""
    other, ours, before = copy(reader), list[AST](), reader.statements
    ast.parse_string(supplied, ours.append)
    guarded = [each for statement in written for each in checked(statement)]
    other.statements, other.sound_lengths = copy(before), set()
    other.statements.written = [*before.written, *written, *ours]
    other.statements.checked = [*before.checked, *guarded, *ours]
    other.statements.pasting = [*before.pasting, *map(without_external, guarded), *ours]
    return other


def _terms(instance: Instance, split: Split, sums: list[Symbol]) -> Iterator[tuple[Symbol, Term]]:
    places = {tuple(each.arguments[:2]): at for at, each in enumerate(sums)}
    functions = [split.functions[each.arguments[0].number] for each in sums]
    for symbol, atom in instance.atoms((TERM, 3)).items():
        aggregate, which, terms = symbol.arguments
        if functions[at := places[aggregate, which]] == Function.Count:
            yield symbol, Term(at, 1, atom)
        elif (weights := terms.arguments) and weights[0].type == SymbolType.Number:
            weight = weights[0].number
            yield symbol, Term(at, max(weight, 0) if functions[at] == Function.SumPlus else weight, atom)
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
    if split.has_choices:
        raise Unsupported("it has several sums and a choice")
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
