"""Makes clingo's silent 32-bit wrap-around an error.

Each arithmetic term T becomes T / OK, where OK is 0 if an operation in T overflows and 1 otherwise. The
grounder reports a division by zero with its place, and ours carry a file name of their own. The test runs
inside the grounder, so it costs little and misses no instance.
"""

from collections.abc import Iterator
from functools import reduce

from clingo import Number, ast
from clingo.ast import AST, ASTType
from clingo.ast import BinaryOperator as Op

OVERFLOW_FILE = "<overflow>"

_NOWHERE = ast.Location(ast.Position(OVERFLOW_FILE, 0, 0), ast.Position(OVERFLOW_FILE, 0, 0))
_ZERO, _ONE, _LOWEST = (ast.SymbolicTerm(_NOWHERE, Number(value)) for value in (0, 1, -(2**31)))


def descendants(node: AST) -> Iterator[AST]:
    yield node
    for key in node.child_keys:
        child = getattr(node, key)
        for each in [child] if isinstance(child, AST) else child or []:
            yield from descendants(each)


def guarded(statement: AST) -> AST:
    if statement.ast_type not in (ASTType.Rule, ASTType.Minimize):
        return statement
    guard = _Guard(statement)
    if statement.ast_type == ASTType.Minimize:
        return guard(statement)
    return statement.update(head=guard(statement.head, True), body=guard.visit_sequence(statement.body))


class _Guard(ast.Transformer):
    """Leaves alone the terms that may bind a variable, as in `p(X + 1)` in a body or `0 < X + 1 < 9`."""

    def __init__(self, statement: AST) -> None:
        self.bound: set[str] = set()
        head = {*descendants(statement.head)} if statement.ast_type == ASTType.Rule else set()
        conditions = [node.condition for node in head if node.ast_type == ASTType.ConditionalLiteral]
        nodes = [
            node for part in (statement.body, *conditions) for item in part for node in descendants(item)
        ]
        for node in nodes:
            positive = node.ast_type == ASTType.Literal and node.sign == ast.Sign.NoSign
            if positive and node.atom.ast_type != ASTType.Comparison:
                self.bound |= _variables(node.atom)
        equations = [
            (_variables(node.term), _variables(node.guards[0].term))
            for node in nodes
            if node.ast_type == ASTType.Comparison
            and node.guards[0].comparison == ast.ComparisonOperator.Equal
        ]
        for _ in equations:
            for left, right in equations:
                if left <= self.bound or right <= self.bound:
                    self.bound |= left | right

    def visit_ConditionalLiteral(self, node: AST, safe: bool = False) -> AST:
        return node.update(literal=self(node.literal, safe), condition=self.visit_sequence(node.condition))

    def visit_BodyAggregateElement(self, node: AST, safe: bool = False) -> AST:
        return node.update(
            terms=self.visit_sequence(node.terms, True), condition=self.visit_sequence(node.condition)
        )

    def visit_Literal(self, node: AST, safe: bool = False) -> AST:
        return node.update(atom=self(node.atom, safe or node.sign != ast.Sign.NoSign))

    def visit_Comparison(self, node: AST, safe: bool = False) -> AST:
        assigns = (
            node.term.ast_type == ASTType.Variable
            or node.guards[0].comparison != ast.ComparisonOperator.Equal
        )
        return node.update(**self.visit_children(node, assigns and _variables(node) <= self.bound))

    def visit_BinaryOperation(self, term: AST, safe: bool = False) -> AST:
        nodes = list(descendants(term))
        if any(node.ast_type in (ASTType.Interval, ASTType.Pool) for node in nodes):
            return term  # A copy of these would multiply the instances.
        faults = [fault for operation in _operations(term) for fault in _faults(operation)]
        if not faults or (not safe and sum(node.ast_type == ASTType.Variable for node in nodes) == 1):
            return term
        fine = _apply(
            Op.Minus, _ONE, _negative(reduce(lambda left, right: _apply(Op.Or, left, right), faults))
        )
        place = ast.Position(OVERFLOW_FILE, term.location.begin.line, term.location.begin.column)
        return ast.BinaryOperation(ast.Location(place, place), Op.Division, term, fine)


def _variables(node: AST) -> set[str]:
    return {each.name for each in descendants(node) if each.ast_type == ASTType.Variable}


def _operations(term: AST) -> Iterator[AST]:
    return (node for node in descendants(term) if node.ast_type == ASTType.BinaryOperation)


def _apply(operator: Op, left: AST, right: AST) -> AST:
    return ast.BinaryOperation(_NOWHERE, operator, left, right)


def _negative(term: AST) -> AST:
    """1 if the term is negative, else 0."""
    return _apply(Op.Division, _apply(Op.And, term, _LOWEST), _LOWEST)


def _nonzero(term: AST) -> AST:
    """Negative unless the term is 0."""
    return _apply(Op.Or, term, _apply(Op.Minus, _ZERO, term))


def _faults(operation: AST) -> Iterator[AST]:
    """Terms of which one is negative exactly when the operation overflows."""
    operator, left, right = operation.operator_type, operation.left, operation.right
    if operator in (Op.Plus, Op.Minus):
        other = operation if operator == Op.Plus else left
        yield _apply(Op.And, _apply(Op.XOr, left, operation), _apply(Op.XOr, right, other))
    elif operator in (Op.Multiplication, Op.Power):
        # Dividing by the left side must give back the other factor; 0 is replaced, and never overflows.
        divisor = _apply(Op.Or, left, _apply(Op.Minus, _ONE, _negative(_nonzero(left))))
        if operator == Op.Multiplication:
            undone = _apply(Op.Division, _apply(Op.Multiplication, divisor, right), divisor)
            yield _nonzero(_apply(Op.Minus, undone, right))
        else:
            # A power wraps if its last squaring does, or the odd factor after it.
            half = _apply(Op.Power, divisor, _apply(Op.Division, right, _apply(Op.Plus, _ONE, _ONE)))
            odd = _apply(Op.Power, divisor, _apply(Op.And, right, _ONE))
            positive = _apply(Op.Minus, _ZERO, right)
            vanished = _apply(Op.Minus, _negative(_nonzero(half)), _ONE)
            last = _apply(Op.Multiplication, half, _apply(Op.Multiplication, half, odd))
            yield from (_apply(Op.And, positive, fault) for fault in (vanished, *_faults(last)))
