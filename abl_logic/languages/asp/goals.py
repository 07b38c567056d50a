"""The literals of a body, with the variables that each needs bound and those that it binds."""

import re
from collections.abc import Iterator
from functools import cached_property

from clingo import ast
from clingo.ast import AST, ASTType, Sign
from clingo.ast import BinaryOperator as Op
from clingo.ast import ComparisonOperator as Is

from abl_logic.languages.asp.syntax import (
    OPERATIONS,
    apply,
    code,
    compare,
    is_minus,
    number,
    operations,
    variables,
)

SUMS = ast.AggregateFunction.Sum, ast.AggregateFunction.SumPlus

_RISKS = r"[/\\]", r"\*", r"[-+~^&]"
_OPPOSITES = {Is.Equal: Is.NotEqual, Is.LessThan: Is.GreaterEqual, Is.GreaterThan: Is.LessEqual}
_OPPOSITES |= {right: left for left, right in _OPPOSITES.items()}


class Goal:
    """`sides` are the terms outside any braces. Matching one of the `patterns` among them binds variables."""

    def __init__(self, literal: AST, outer: frozenset[str]) -> None:
        self.literal, self.patterns, self.comparison = literal, list[int](), None
        conditional = literal.ast_type == ASTType.ConditionalLiteral
        atom = literal if conditional else literal.atom
        self.elements: list[AST] = [literal] if conditional else list(getattr(atom, "elements", []))
        self.sides: list[AST] = []
        kind, positive = atom.ast_type, not conditional and literal.sign == Sign.NoSign
        self.nested = conditional or kind in (ASTType.Aggregate, ASTType.BodyAggregate)
        if kind == ASTType.SymbolicAtom:
            self.sides, self.patterns = [atom.symbol], [0] * positive
        elif kind == ASTType.Comparison:
            self.sides = [atom.term, *(guard.term for guard in atom.guards)]
            self.comparison = atom.guards[0].comparison if positive else None
            self.patterns = [0, 1] * (self.comparison == Is.Equal)
        elif self.nested and not conditional:
            guards = list(filter(None, [atom.left_guard, atom.right_guard]))
            self.sides = [guard.term for guard in guards]
            self.patterns = [
                at for at, guard in enumerate(guards) if positive and guard.comparison == Is.Equal
            ]
        self._inside = variables(*self.elements) & outer
        self.variables = variables(*self.sides) | self._inside
        text = code(literal)
        # The less can go wrong in a literal, the sooner it may stand guard for the others.
        self.risk = next((len(_RISKS) - at for at, risk in enumerate(_RISKS) if re.search(risk, text)), 0)

    def beside(self, pattern: int) -> frozenset[str]:
        return variables(*self.sides[:pattern], *self.sides[pattern + 1 :]) | self._inside

    def ready(self, bound: frozenset[str]) -> bool:
        return self.variables <= bound or any(needs <= bound for needs in self._needs)

    @cached_property
    def _needs(self) -> list[frozenset[str]]:
        return [
            self.beside(at) | variables(*operations(self.sides[at], under_minus=True)) for at in self.patterns
        ]


def plainly(literal: AST) -> Iterator[AST]:
    """`A < B < C` as two literals, and `not A != B` as `A = B`."""
    if literal.ast_type != ASTType.Literal or literal.atom.ast_type != ASTType.Comparison:
        yield literal
        return
    left, guards, negated = literal.atom.term, literal.atom.guards, literal.sign == Sign.Negation
    if len(guards) > 1 and negated:
        yield literal
        return
    for guard in guards:
        yield compare(left, guard.term, _OPPOSITES[Is(guard.comparison)] if negated else guard.comparison)
        left = guard.term


def line_through(term: AST) -> tuple[AST, AST] | None:
    """The slope and offset of a term that clingo can solve for its one variable."""
    if term.ast_type == ASTType.Variable:
        return number(1), number(0)
    if is_minus(term):
        return line_through(apply(Op.Minus, 0, term.argument))
    if term.ast_type != ASTType.BinaryOperation:
        return None
    operator, left, right = term.operator_type, term.left, term.right
    inner, constant = (right, left) if variables(right) else (left, right)
    if variables(constant) or ".." in code(constant) or not (line := line_through(inner)):
        return None
    slope, offset = line
    if operator == Op.Multiplication:
        return apply(operator, slope, constant), apply(operator, offset, constant)
    if operator == Op.Minus and inner is right:
        return apply(operator, 0, slope), apply(operator, constant, offset)
    return (slope, apply(operator, offset, constant)) if operator in (Op.Plus, Op.Minus) else None


def is_linear(term: AST) -> bool:
    if term.ast_type not in OPERATIONS or not variables(term):
        return True
    if term.ast_type != ASTType.BinaryOperation:
        return is_minus(term) and is_linear(term.argument)
    sides = term.left, term.right
    scales = term.operator_type == Op.Multiplication and not all(map(variables, sides))
    return (scales or term.operator_type in (Op.Plus, Op.Minus)) and all(map(is_linear, sides))


def boxed(goals: list[Goal]) -> list[Goal]:
    """The comparisons that hold variables between two constants, as in `1 <= X < Y <= 9`."""
    steps = []
    for goal in goals:
        if goal.comparison not in (None, Is.Equal, Is.NotEqual) and all(
            side.ast_type == ASTType.Variable or not variables(side) for side in goal.sides
        ):
            low, high = goal.sides[:: 1 if goal.comparison in (Is.LessThan, Is.LessEqual) else -1]
            steps.append((variables(low), variables(high), goal))
    floored, capped = set[str](), set[str]()
    for _ in steps:
        floored.update(*[high for low, high, _ in steps if low <= floored])
        capped.update(*[low for low, high, _ in steps if high <= capped])
    return [goal for _, _, goal in steps if goal.variables <= floored & capped]
