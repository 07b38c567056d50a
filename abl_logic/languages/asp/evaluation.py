"""A walk that meets every term of a statement, with the literals that must hold for its value to matter.

The grounder takes a body in whatever order suits it: `X != 0, Y = 6 / X` may divide first. So we fix an order
of our own, and meet each literal's terms under those before it. Two faults can then never excuse each other.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

from clingo import ast
from clingo.ast import AST, ASTType

from abl_logic.languages.asp.goals import SUMS, Goal, boxed, is_linear, line_through, plainly
from abl_logic.languages.asp.syntax import (
    NOWHERE,
    children,
    code,
    compare,
    operations,
    variables,
)


class Scope(NamedTuple):
    goals: tuple[Goal, ...] = ()
    bound: frozenset[str] = frozenset()

    def after(self, *goals: Goal) -> "Scope":
        return Scope((*self.goals, *goals), self.bound.union(*(goal.variables for goal in goals)))


class Walk(ABC):
    """Over one statement with no pools. It gathers `rules` about the terms that it meets."""

    def __init__(self, statement: AST) -> None:
        self.statement, self.rules = statement, list[AST]()
        self._fresh = (ast.Variable(NOWHERE, f"__Value{number}") for number in count())
        self._equations: set[Goal] = set()  # of our own making: a new variable, and a term that it stands for
        body = list(getattr(statement, "body", []))
        heads = list(children(statement.update(body=[]) if body else statement))
        self._outer = variables(*(part for node in (*heads, *body) for part in _outside_braces(node)))
        if _is_one_choice(statement):
            element = _Renamed(self._outer, "__Chosen")(statement.head.elements[0])
            heads, body = [element.literal], [*body, *element.condition]
            self._outer |= variables(element)
        self._heads, self._body = heads, body

    def run(self) -> list[AST]:
        scope = self._conjunction(self._body, Scope())
        for head in self._heads:
            self.concluded(_outside_braces(head), scope)
            self._elements(head, getattr(head, "elements", []), scope, in_head=True)
        if self.statement.ast_type == ASTType.Minimize:
            self.weighed([self.statement.weight, self.statement.priority], scope)
        return self.rules

    @abstractmethod
    def tested(self, terms: Sequence[AST], scope: Scope) -> None:
        """Terms of a body or a condition."""

    @abstractmethod
    def concluded(self, terms: Sequence[AST], scope: Scope) -> None:
        """Terms that the grounder evaluates once the scope has matched."""

    def weighed(self, weights: Sequence[AST], scope: Scope) -> None:  # noqa: B027 - optional, as are the rest
        """Terms that must be numbers."""

    def summed(self, aggregate: AST, scope: Scope, assignment: Goal | None) -> None:  # noqa: B027
        """A `#sum`, whose value an `assignment` gives to a variable."""

    def solved(self, value: AST, slope: AST, offset: AST, scope: Scope) -> None:  # noqa: B027
        """clingo finds the X of `slope * X + offset = value`."""

    def matched(self, pattern: AST, scope: Scope) -> None:  # noqa: B027
        """A pattern that we evaluate, and that clingo may solve instead."""

    def narrowed(self, sides: Sequence[AST], scope: Scope) -> None:  # noqa: B027
        """clingo finds the ranges of variables from inequalities between these terms."""

    def without_intervals(self, term: AST, scope: Scope) -> tuple[AST, Scope]:
        """Each copy of an interval would range on its own, so each gets a variable."""
        if ".." not in code(term):
            return term, scope
        term, equations = self._named(term, lambda node: node.ast_type == ASTType.Interval)
        for equation in equations:
            self.tested(list(children(equation.sides[1])), scope)
        return term, scope.after(*equations)

    def _conjunction(self, literals: Sequence[AST], scope: Scope) -> Scope:
        waiting = [
            Goal(each, self._outer) for literal in literals for each in plainly(self._no_blanks(literal))
        ]
        sides, solved = [side for goal in waiting for side in goal.sides], False
        while waiting:
            waiting.sort(key=lambda goal: (goal.risk, goal.nested))
            if goal := next((goal for goal in waiting if goal.ready(scope.bound)), None):
                waiting.remove(goal)
                self._meet(goal, scope)
                scope = scope.after(goal)
            elif taken := self._solve(waiting, scope) or boxed(waiting):
                self.tested([side for goal in taken for side in goal.sides if not variables(side)], scope)
                waiting, scope, solved = (
                    [goal for goal in waiting if goal not in taken],
                    scope.after(*taken),
                    True,
                )
            elif not self._split(waiting, scope):
                taken = [goal for goal in waiting if _narrows(goal)]
                # If nothing binds them, rules about the rest are unsafe, and the statement is refused.
                scope = (
                    scope.after(*taken) if taken else scope._replace(bound=variables(*sides) | scope.bound)
                )
                self.narrowed([side for goal in taken for side in goal.sides], scope)
                waiting, solved = [goal for goal in waiting if goal not in taken], True
        if solved:  # clingo may solve another term than we did, and evaluate ours.
            self.tested(sides, scope)
        return scope

    def _no_blanks(self, literal: AST) -> AST:
        """The `_` of `p(2 * _)` is solved for like any variable."""
        if not re.search(r"[-+*]_\b|\b_[-+*]", code(literal)) or Goal(literal, self._outer).nested:
            return literal
        name = _Replaced(lambda node: str(node) == "_", lambda _: next(self._fresh))
        return _Replaced(lambda node: node.ast_type == ASTType.BinaryOperation, name)(literal)

    def _meet(self, goal: Goal, scope: Scope) -> None:
        self.tested(goal.sides, scope)
        for at in goal.patterns if goal.risk > 1 else ():
            self.matched(goal.sides[at], scope)
        if goal.nested:
            self._elements(getattr(goal.literal, "atom", goal.literal), goal.elements, scope, in_head=False)
            if any(variables(goal.sides[at]) for at in goal.patterns) and _is_sum(goal.literal.atom):
                self.summed(goal.literal.atom, scope, goal)

    def _elements(self, owner: AST, elements: Sequence[AST], scope: Scope, *, in_head: bool) -> None:
        if _is_sum(owner):
            self.summed(owner, scope, None)
        for element in elements:
            if any(goal.nested for goal in scope.goals):  # Its variables must not capture an aggregate's own.
                element = _Renamed(self._outer, "__Own")(element)
            terms, conditional = list(getattr(element, "terms", [])), element
            if element.ast_type == ASTType.HeadAggregateElement:
                conditional = element.condition
            literal = [conditional.literal] if conditional.ast_type == ASTType.ConditionalLiteral else []
            counted = (
                not in_head and owner.ast_type == ASTType.Aggregate
            )  # Its literal binds, like a condition.
            inner = self._conjunction([*conditional.condition, *literal * counted], scope)
            if not (in_head or counted):
                self._conjunction(literal, inner)
            self.concluded(terms + literal * in_head, inner)
            if _is_sum(owner):
                self.weighed(terms[:1], inner)

    def _solve(self, waiting: list[Goal], scope: Scope) -> list[Goal]:
        for goal in waiting:
            if (
                goal in self._equations
                and goal.beside(1) <= scope.bound
                and (line := line_through(goal.sides[1]))
            ):
                self.solved(goal.sides[0], *line, scope)
                return [goal]
        return []

    def _split(self, waiting: list[Goal], scope: Scope) -> bool:
        """`p(X + 1)`, with X unbound, as clingo reads it: `p(V), V = X + 1`."""
        for goal in waiting:
            for at in goal.patterns:
                if goal not in self._equations and goal.beside(at) <= scope.bound:
                    terms = operations(goal.sides[at], under_minus=True)
                    unbound = [term for term in terms if not variables(term) <= scope.bound]
                    literal, equations = self._named(goal.literal, unbound.__contains__)
                    waiting.remove(goal)
                    waiting += [Goal(literal, self._outer), *equations]
                    self._equations.update(equations)
                    return True
        return False

    def _named(self, node: AST, wanted: Callable[[AST], bool]) -> tuple[AST, list[Goal]]:
        """The node with a new variable for each outermost wanted term, and the equations between them."""
        equations = []

        def name(term: AST) -> AST:
            variable = next(self._fresh)
            equations.append(Goal(compare(variable, term), self._outer))
            return variable

        return _Replaced(wanted, name)(node), equations


class _Replaced(ast.Transformer):
    def __init__(self, wanted: Callable[[AST], bool], replacement: Callable[[AST], AST]) -> None:
        self._wanted, self._replacement = wanted, replacement

    def visit(self, node: AST) -> AST:
        return self._replacement(node) if self._wanted(node) else super().visit(node)


class _Renamed(ast.Transformer):
    def __init__(self, kept: frozenset[str], prefix: str) -> None:
        self._kept, self._prefix = {"_", *kept}, prefix

    def visit_Variable(self, variable: AST) -> AST:
        return variable if variable.name in self._kept else variable.update(name=self._prefix + variable.name)


def _outside_braces(node: AST) -> list[AST]:
    """The parts of a head or a literal in which variables are global."""
    atom = node.atom if node.ast_type == ASTType.Literal else node
    if hasattr(atom, "left_guard"):
        return [guard.term for guard in (atom.left_guard, atom.right_guard) if guard]
    if atom.ast_type == ASTType.Disjunction:
        return [element.literal for element in atom.elements if not element.condition]
    return [] if atom.ast_type == ASTType.ConditionalLiteral else [node]


def _is_one_choice(statement: AST) -> bool:
    """clingo reads `{ p(X) : q(X) } :- X > 1.` with the condition in the body, where it may bind X."""
    head = getattr(statement, "head", statement)
    return (
        head.ast_type == ASTType.Aggregate
        and len(head.elements) == 1
        and not (head.left_guard or head.right_guard)
    )


def _is_sum(node: AST) -> bool:
    return node.ast_type in (ASTType.BodyAggregate, ASTType.HeadAggregate) and node.function in SUMS


def _narrows(goal: Goal) -> bool:
    return goal.comparison not in (None, ast.ComparisonOperator.NotEqual) and all(map(is_linear, goal.sides))
