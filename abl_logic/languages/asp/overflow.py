"""Terms that are undefined exactly where 32-bit arithmetic wraps around, which clingo does in silence.

-2**31 counts as an overflow too. Without it no minus sign, absolute value or division can overflow.
"""

from collections.abc import Iterator
from functools import partial, reduce

from clingo import ast
from clingo.ast import AST, ASTType
from clingo.ast import BinaryOperator as Op

from abl_logic.languages.asp.syntax import NOWHERE, apply, descendants, number, place

OVERFLOW_FILE = "<overflow>"

_SIGN = number(-(2**31))


def guarded(term: AST, line: int, file: str = OVERFLOW_FILE) -> AST:
    """The term divided by 1, or by 0 if it overflows, which the grounder reports at that file and line."""
    faults = [fault for node in descendants(term) for fault in _faults(node)]
    if not faults:
        return term
    fine = apply(Op.Minus, 1, _negative(reduce(partial(apply, Op.Or), faults)))
    return ast.BinaryOperation(place(file, line), Op.Division, term, fine)


def _negative(term: AST) -> AST:
    """1 if the term is negative, else 0."""
    return apply(Op.Division, apply(Op.And, term, _SIGN), _SIGN)


def _absolute(term: AST) -> AST:
    """Negative for -2**31 alone."""
    return ast.UnaryOperation(NOWHERE, ast.UnaryOperator.Absolute, term)


def _nonzero(term: AST) -> AST:
    """Negative unless the term is 0."""
    return apply(Op.Minus, 0, _absolute(term))


def _faults(node: AST) -> Iterator[AST]:
    """Terms of which one is negative exactly when the node's own operation overflows."""
    kind = node.ast_type
    if kind == ASTType.UnaryOperation and node.operator_type == ast.UnaryOperator.Negation:
        yield _absolute(node)
    if kind != ASTType.BinaryOperation or (operator := node.operator_type) in (Op.Division, Op.Modulo, Op.Or):
        return
    yield _absolute(node)
    left, right = node.left, node.right
    if operator in (Op.Plus, Op.Minus):
        other = node if operator == Op.Plus else left
        yield apply(Op.And, apply(Op.XOr, left, node), apply(Op.XOr, right, other))
    elif operator == Op.Multiplication:
        yield _product_fault(left, right)
    elif operator == Op.Power:
        # A power wraps if a squaring on the way to it does, or the last product.
        for exponent in (1, 2, 4, 8, 16):
            power = apply(Op.Power, left, exponent)
            needed = apply(Op.Minus, 2 * exponent - 1, right)
            yield apply(Op.And, needed, _product_fault(power, power))
        half = apply(Op.Power, left, apply(Op.Division, right, 2))
        rest = apply(Op.Multiplication, half, apply(Op.Power, left, apply(Op.And, right, 1)))
        yield apply(Op.And, apply(Op.Minus, 0, right), _product_fault(half, rest))


def _product_fault(left: AST, right: AST) -> AST:
    # 1 stands in for 0 and -1: none of them overflows, and dividing by the latter two can end the process.
    size = _absolute(left)
    size = apply(Op.Or, size, _negative(apply(Op.Minus, size, 1)))
    undone = apply(Op.Division, apply(Op.Multiplication, size, right), size)
    return _nonzero(apply(Op.Minus, undone, right))
