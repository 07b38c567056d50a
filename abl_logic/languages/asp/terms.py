"""clingo's terms as Python values."""

from collections.abc import Iterable
from fractions import Fraction

from clingo import Symbol, SymbolType

from abl_logic.knowledge.declarations import Value


def value_of(term: Symbol) -> Value:
    kind = term.type
    if kind == SymbolType.Number:
        return term.number
    if kind == SymbolType.String:
        return term.string
    if kind == SymbolType.Function and term.positive:
        name, arguments = term.name, term.arguments
        if name == "":
            return tuple(map(value_of, arguments))
        if name in ("true", "false") and not arguments:
            return name == "true"
        if name == "frac" and [each.type for each in arguments] == [SymbolType.Number] * 2:
            return Fraction(arguments[0].number, arguments[1].number) if arguments[1].number else str(term)
    return str(term)


def by_value(terms: Iterable[Symbol], *, merge_fractions: bool = False) -> dict[Value, list[Symbol]]:
    """The terms of each value, in clingo's order. Raises ValueError where Python cannot tell two apart."""
    groups: dict[Value, list[Symbol]] = {}
    for term in sorted(terms):
        same = groups.setdefault(value_of(term), [])
        if same and not (merge_fractions and _equal_numbers(same[0], term)):
            raise ValueError(f"{same[0]} and {term} are equal in Python")
        same.append(term)
    return groups


def _equal_numbers(left: Symbol, right: Symbol) -> bool:
    """For terms of equal value: whether they differ only in how they write numbers."""
    if isinstance(value_of(left), tuple):
        return all(map(_equal_numbers, left.arguments, right.arguments))
    return left == right or {type(value_of(left)), type(value_of(right))} <= {int, Fraction}
