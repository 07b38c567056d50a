"""Which arguments of an example's facts are mere names: the program only tests them for equality.

Arguments that a variable or an equation joins form a class. A class is *fixed* if anything computes with its
terms, orders them or looks inside them. In the others, any one-to-one renaming gives the same answers.
"""

import re
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from clingo import ast
from clingo.ast import AST, ASTType

from abl_logic.languages.asp.declare import DECLARED, FIXED, PARTS, WHOLE
from abl_logic.languages.asp.statements import FACT, Signature, Statements
from abl_logic.languages.asp.syntax import children, variables

_FIXED = "fixed"
_EQUALITIES = ast.ComparisonOperator.Equal, ast.ComparisonOperator.NotEqual
_TERMS = {ASTType.Variable, ASTType.SymbolicTerm, ASTType.Function, ASTType.Pool, ASTType.Interval}
_TERMS |= {ASTType.UnaryOperation, ASTType.BinaryOperation}


class Names(NamedTuple):
    loose: dict[Signature, tuple[bool, ...]]  # for each predicate that facts may have, by argument
    mentioned: frozenset[str]  # terms that the program itself puts in such arguments
    constants: frozenset[str]  # A fact that holds one of these means something else than it says.


def names_of(statements: Statements, supplied: list[Signature], constants: Iterable[str]) -> Names:
    classes = _Classes({*constants, *re.findall(r"#const\s+([\w']+)", statements.source.code)})
    for signature in (*supplied, *DECLARED):
        for at in range(signature[1] - (signature in (WHOLE, PARTS))):  # A result is given its name back.
            classes.join(_argument(signature, at), _FIXED)
    for statement in statements.written:
        classes.read(statement)
    loose = {
        signature: tuple(classes.is_loose(_argument(signature, at)) for at in range(signature[1]))
        for signature in (statements.defined | statements.externals) - {*supplied, *FIXED, WHOLE, PARTS}
    }
    mentioned = frozenset(text for place, text in classes.terms if classes.is_loose(place))
    return Names(loose, mentioned, frozenset(classes.constants))


def _argument(signature: Signature, at: int) -> Hashable:
    return signature[0].lstrip("-"), signature[1], at  # p(X) and -p(X) exclude each other.


class _Classes:
    def __init__(self, constants: set[str]) -> None:
        self.constants = constants
        self.terms: set[tuple[Hashable, str]] = set()  # each constant term, and where it stands
        self._parent: dict[Hashable, Hashable] = {}
        self._scope = object()

    def is_loose(self, place: Hashable) -> bool:
        return self._root(place) != self._root(_FIXED)

    def join(self, one: Hashable, other: Hashable) -> None:
        if (one := self._root(one)) != (other := self._root(other)):
            self._parent[one] = other

    def read(self, statement: AST) -> None:
        if fact := FACT.fullmatch(text := str(statement)):
            terms = text[len(fact[1]) + 1 : -2].split(",")
            for at, term in enumerate(terms):
                self._constant(term, _argument((fact[1], len(terms)), at))
        else:
            for alternative in statement.unpool():
                self._scope = object()
                self._walk(alternative)

    def _root(self, place: Hashable) -> Hashable:
        while place in self._parent:
            above = self._parent[place]
            self._parent[place] = self._parent.get(above, above)
            place = above
        return place

    def _walk(self, node: AST) -> None:
        kind = node.ast_type
        if kind == ASTType.SymbolicAtom:
            atom = node.symbol
            while atom.ast_type == ASTType.UnaryOperation:
                atom = atom.argument
            terms = list(atom.arguments)
            for at, term in enumerate(terms):
                self._put(term, _argument((atom.name, len(terms)), at))
        elif kind == ASTType.Comparison:
            guards = list(node.guards)
            place = object() if all(guard.comparison in _EQUALITIES for guard in guards) else _FIXED
            for term in (node.term, *(guard.term for guard in guards)):
                self._put(term, place)
        elif kind in (ASTType.BodyAggregate, ASTType.HeadAggregate):
            self._aggregate(node)
        elif kind in _TERMS:
            self._put(node, _FIXED)
        else:
            for child in children(node):
                self._walk(child)

    def _aggregate(self, node: AST) -> None:
        """Equal tuples count once, whichever element they come from."""
        tuples = object()
        for guard in filter(None, [node.left_guard, node.right_guard]):
            self._walk(guard)
        for element in node.elements:
            for at, term in enumerate(element.terms):
                self._put(
                    term, (tuples, at) if at or node.function == ast.AggregateFunction.Count else _FIXED
                )
            for literal in [element.condition] if isinstance(element.condition, AST) else element.condition:
                self._walk(literal)

    def _put(self, term: AST, place: Hashable) -> None:
        if term.ast_type == ASTType.SymbolicTerm:
            self._constant(str(term), place)
            return
        if term.ast_type != ASTType.Variable:
            self.join(place, _FIXED)
        for name in variables(term):
            self.join((self._scope, name), place)

    def _constant(self, text: str, place: Hashable) -> None:
        if text.lstrip("-") in self.constants:
            self.join(place, _FIXED)
        self.terms.add((place, text))
