"""Looking into clingo's syntax trees, and making pieces of them."""

import re
from collections.abc import Iterator, Sequence

from clingo import Number, ast
from clingo.ast import AST, ASTType

from abl_logic.languages.asp.source import STRING

OPERATIONS = ASTType.BinaryOperation, ASTType.UnaryOperation, ASTType.Interval
_VARIABLE = re.compile(r"(?<![\w'])_*[A-Z][\w']*")


def place(file: str, line: int) -> ast.Location:
    position = ast.Position(file, line, 1)
    return ast.Location(position, position)


NOWHERE = place("<nowhere>", 0)
"""Of terms of our own making. What the grounder says of them is ignored."""


def children(node: AST) -> Iterator[AST]:
    for key in node.child_keys:
        child = getattr(node, key)
        yield from [child] if isinstance(child, AST) else child or []


def descendants(node: AST) -> Iterator[AST]:
    yield node
    for child in children(node):
        yield from descendants(child)


def code(node: AST) -> str:
    """Its text without its strings. Searching that is far quicker than walking a tree."""
    return re.sub(STRING, "", str(node))


def variables(*nodes: AST) -> frozenset[str]:
    """All but `_`."""
    return frozenset(name for node in nodes for name in _VARIABLE.findall(code(node)))


def is_minus(term: AST) -> bool:
    """A minus sign may also stand before a name, and it never overflows."""
    return term.ast_type == ASTType.UnaryOperation and term.operator_type == ast.UnaryOperator.Minus


def operations(node: AST, *, under_minus: bool = False) -> list[AST]:
    """The outermost arithmetic terms and intervals."""
    if node.ast_type in OPERATIONS and not (under_minus and is_minus(node)):
        return [node]
    if not re.search(r"[-+*/\\|~^&?.]", code(node)):
        return []
    return [term for child in children(node) for term in operations(child, under_minus=under_minus)]


def number(value: AST | int) -> AST:
    return ast.SymbolicTerm(NOWHERE, Number(value)) if isinstance(value, int) else value


def apply(operator: ast.BinaryOperator, left: AST | int, right: AST | int) -> AST:
    return ast.BinaryOperation(NOWHERE, operator, number(left), number(right))


def holds(atom: AST) -> AST:
    return ast.Literal(NOWHERE, ast.Sign.NoSign, atom)


def compare(left: AST, right: AST, comparison: int = ast.ComparisonOperator.Equal) -> AST:
    return holds(ast.Comparison(left, [ast.Guard(comparison, right)]))


def rule(location: ast.Location, name: str, argument: AST | int, body: Sequence[AST]) -> AST:
    head = ast.SymbolicAtom(ast.Function(NOWHERE, name, [number(argument)], False))
    return ast.Rule(location, holds(head), body)
