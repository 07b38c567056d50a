"""`p((1..9) * X)` as clingo reads it, `p(V * X), V = 1..9`, so that the product can be guarded."""

from collections.abc import Iterator
from itertools import count

from clingo import ast
from clingo.ast import AST


def with_named_intervals(statement: AST) -> AST:
    """Of a rule or weak constraint with no pools. Disjunctions and conditional literals stay as they are."""
    if ".." not in str(statement):
        return statement
    return _Scope(f"__Interval{number}" for number in count()).closed(statement, "body")


class _Scope(ast.Transformer):
    def __init__(self, names: Iterator[str]) -> None:
        self._names, self._ranges = names, list[AST]()

    def closed(self, node: AST, literals: str) -> AST:
        """The node, with the ranges of its new variables among its `literals`."""
        node = node.update(**self.visit_children(node))
        return node.update(**{literals: [*getattr(node, literals), *self._ranges]})

    def visit_BinaryOperation(self, term: AST, **_: bool) -> AST:
        return term.update(**self.visit_children(term, in_arithmetic=True))

    def visit_Interval(self, term: AST, in_arithmetic: bool = False) -> AST:
        term = term.update(**self.visit_children(term))
        if not in_arithmetic:
            return term
        variable = ast.Variable(term.location, next(self._names))
        equal = ast.Comparison(variable, [ast.Guard(ast.ComparisonOperator.Equal, term)])
        self._ranges.append(ast.Literal(term.location, ast.Sign.NoSign, equal))
        return variable

    def visit_Aggregate(self, node: AST) -> AST:
        return node.update(elements=[_Scope(self._names).closed(each, "condition") for each in node.elements])

    visit_BodyAggregate = visit_Aggregate

    def visit_ConditionalLiteral(self, node: AST) -> AST:
        return node

    visit_HeadAggregate = visit_ConditionalLiteral
