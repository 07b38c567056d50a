"""Terms that are undefined exactly where 32-bit arithmetic wraps around, which clingo does in silence."""

from collections.abc import Iterator
from functools import reduce

from clingo import Number, ast
from clingo.ast import AST, ASTType
from clingo.ast import BinaryOperator as Op

OVERFLOW_FILE = "<overflow>"

_NOWHERE = ast.Location(ast.Position(OVERFLOW_FILE, 0, 0), ast.Position(OVERFLOW_FILE, 0, 0))


def children(node: AST) -> Iterator[AST]:
    for key in node.child_keys:
        child = getattr(node, key)
        yield from [child] if isinstance(child, AST) else child or []


def descendants(node: AST) -> Iterator[AST]:
    yield node
    for child in children(node):
        yield from descendants(child)


def guarded(term: AST) -> AST:
    """The term divided by 1, or by 0 if it overflows. The grounder reports that under `OVERFLOW_FILE`."""
    operations = (node for node in descendants(term) if node.ast_type == ASTType.BinaryOperation)
    faults = [fault for operation in operations for fault in _faults(operation)]
    if not faults:
        return term
    fine = apply(Op.Minus, 1, _negative(reduce(lambda left, right: apply(Op.Or, left, right), faults)))
    place = ast.Position(OVERFLOW_FILE, term.location.begin.line, term.location.begin.column)
    return ast.BinaryOperation(ast.Location(place, place), Op.Division, term, fine)


def apply(operator: Op, left: AST | int, right: AST | int) -> AST:
    sides = [
        ast.SymbolicTerm(_NOWHERE, Number(side)) if isinstance(side, int) else side for side in (left, right)
    ]
    return ast.BinaryOperation(_NOWHERE, operator, *sides)


def _negative(term: AST) -> AST:
    """1 if the term is negative, else 0."""
    return apply(Op.Division, apply(Op.And, term, -(2**31)), -(2**31))


def _nonzero(term: AST) -> AST:
    """Negative unless the term is 0."""
    return apply(Op.Or, term, apply(Op.Minus, 0, term))


def _faults(operation: AST) -> Iterator[AST]:
    """Terms of which one is negative exactly when the operation overflows."""
    operator, left, right = operation.operator_type, operation.left, operation.right
    if operator in (Op.Plus, Op.Minus):
        other = operation if operator == Op.Plus else left
        yield apply(Op.And, apply(Op.XOr, left, operation), apply(Op.XOr, right, other))
    elif operator == Op.Multiplication:
        yield _product_fault(_never_zero(left), right)
    elif operator == Op.Power:
        # A power wraps if a squaring on the way to it does, or the last product.
        base = _never_zero(left)
        for exponent in (1, 2, 4, 8, 16):
            power = apply(Op.Power, base, exponent)
            needed = apply(Op.Minus, 2 * exponent - 1, right)
            yield apply(Op.And, needed, _product_fault(_never_zero(power), power))
        half = apply(Op.Power, base, apply(Op.Division, right, 2))
        rest = apply(Op.Multiplication, half, apply(Op.Power, base, apply(Op.And, right, 1)))
        yield apply(Op.And, apply(Op.Minus, 0, right), _product_fault(_never_zero(half), rest))


def _never_zero(term: AST) -> AST:
    """1 in place of 0: neither can make a product overflow."""
    return apply(Op.Or, term, apply(Op.Minus, 1, _negative(_nonzero(term))))


def _product_fault(left: AST, right: AST) -> AST:
    undone = apply(Op.Division, apply(Op.Multiplication, left, right), left)
    return _nonzero(apply(Op.Minus, undone, right))
