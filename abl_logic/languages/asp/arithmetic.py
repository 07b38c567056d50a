"""Rewrites a statement so that the grounder reports overflow where it matters, and only there.

A head is evaluated once its body has matched, so its terms are guarded in place. A body stays as written,
since a guard would hide from clingo how `p(X + 1)` binds X. Each of its terms is evaluated again, guarded, in
the head of a rule of its own. That head is already a fact, so the rule adds nothing to the ground program.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial, reduce

from clingo import ast
from clingo.ast import AST, ASTType
from clingo.ast import BinaryOperator as Op

from abl_logic.languages.asp.evaluation import Scope, Walk
from abl_logic.languages.asp.goals import Goal, line_through
from abl_logic.languages.asp.overflow import OVERFLOW_FILE, guarded
from abl_logic.languages.asp.source import LARGEST_INTEGER
from abl_logic.languages.asp.syntax import (
    NOWHERE,
    OPERATIONS,
    apply,
    children,
    code,
    compare,
    is_minus,
    number,
    operations,
    place,
    rule,
    variables,
)

UNCHECKED_FILE = "<unchecked>"
"""Where the grounder reports a statement that we cannot check."""

_CHECK = "__arithmetic"
_MAY_OVERFLOW = re.compile(r"[+*~^&]|[\w')|]-")
_SMALL = r"-?\d{1,9}"
_PLAIN_SUM = re.compile(
    rf"(?<![\w']){_SMALL} [<>=!]+ #sum \{{[^{{}}]*\}}[;.]"
)  # compared with a small number
# The edges themselves count as overflow: clingo takes a strict bound there for one that nothing passes.
_EDGES = (
    (ast.ComparisonOperator.GreaterEqual, LARGEST_INTEGER),
    (ast.ComparisonOperator.LessEqual, -LARGEST_INTEGER),
)


def checked(statement: AST) -> Iterator[AST]:
    text = code(statement)
    if not (_MAY_OVERFLOW.search(text) or "#sum" in _PLAIN_SUM.sub("", text)):
        yield statement
        return
    for alternative in statement.unpool():
        # The checks come first, for the grounder to meet them before it works with a wrapped value.
        if checks := _Checks(alternative).run():
            yield from (rule(NOWHERE, _CHECK, 0, []), *checks)
        yield alternative if alternative.ast_type == ASTType.Definition else _InPlace()(alternative)


class _InPlace(ast.Transformer):
    def visit(self, node: AST) -> AST:
        if not _MAY_OVERFLOW.search(text := code(node)):
            return node
        kind = node.ast_type
        if kind in OPERATIONS and kind != ASTType.Interval and not is_minus(node):
            return node if ".." in text else guarded(node, node.location.begin.line)
        if kind == ASTType.ConditionalLiteral:
            return node.update(literal=self(node.literal))
        if "body" in node.child_keys:
            return self._head(node.update(body=[])).update(body=list(map(self._tuples, node.body)))
        return self._head(node)

    def _head(self, node: AST) -> AST:
        return node.update(**self.visit_children(node))

    def _tuples(self, literal: AST) -> AST:
        if literal.ast_type != ASTType.Literal or literal.atom.ast_type != ASTType.BodyAggregate:
            return literal
        elements = [each.update(terms=self.visit_sequence(each.terms)) for each in literal.atom.elements]
        return literal.update(atom=literal.atom.update(elements=elements))


class _Checks(Walk):
    def tested(self, terms: Sequence[AST], scope: Scope) -> None:
        for term in terms:
            for operation in operations(term, under_minus=True) if _MAY_OVERFLOW.search(code(term)) else ():
                if _MAY_OVERFLOW.search(code(operation)):
                    operation, inner = self.without_intervals(operation, scope)
                    self._check([operation], inner)

    def concluded(self, terms: Sequence[AST], scope: Scope) -> None:
        """Those that are not guarded in place."""
        if self.statement.ast_type == ASTType.Definition:
            self.tested(terms, scope)
            return
        for term in terms:
            for operation in operations(term, under_minus=True) if ".." in code(term) else ():
                if operation.ast_type == ASTType.Interval:
                    self.concluded(list(children(operation)), scope)
                elif ".." in code(operation):
                    self.tested([operation], scope)

    def solved(self, value: AST, slope: AST, offset: AST, scope: Scope) -> None:
        self._check([slope, apply(Op.Minus, value, offset)], scope)

    def matched(self, pattern: AST, scope: Scope) -> None:
        """In solving `(X - 5) * 9`, clingo multiplies it out."""
        for term in operations(pattern, under_minus=True):
            if re.search(r"\)\*|\*-?\(", code(term)) and (line := line_through(term)):
                (name,) = variables(term) or "_"
                product = apply(Op.Multiplication, line[0], ast.Variable(NOWHERE, name))
                self._check([apply(Op.Plus, product, line[1])], scope)

    def narrowed(self, sides: Sequence[AST], scope: Scope) -> None:
        """A value that overflows is never found, and so never checked. With small numbers there is none."""
        if any(variables(*operations(side)) for side in sides):
            squares = [apply(Op.Multiplication, each, each) for side in sides for each in _constants(side)]
            self._check(squares, Scope(), UNCHECKED_FILE)

    def summed(self, aggregate: AST, scope: Scope, assignment: Goal | None) -> None:
        """`S = #sum {...}` wraps around, though a comparison with that sum does not, short of the edges."""
        if not assignment:
            for guard in filter(None, [aggregate.left_guard, aggregate.right_guard]):
                if variables(guard.term) <= scope.bound and not re.fullmatch(_SMALL, str(guard.term)):
                    bound, inner = self.without_intervals(guard.term, scope)
                    size = ast.UnaryOperation(NOWHERE, ast.UnaryOperator.Absolute, bound)
                    # Divided, since clingo makes a range of an equation, and one up to the edge never ends.
                    self._forbid(compare(apply(Op.Division, size, LARGEST_INTEGER), number(1)), inner)
            return
        for side, edge in _EDGES:
            past = aggregate.update(left_guard=None, right_guard=ast.Guard(side, number(edge)))
            self._forbid(assignment.literal.update(atom=past), scope)

    def _forbid(self, literal: AST, scope: Scope) -> None:
        # The head needs a variable, or it would be evaluated whether the body holds or not.
        zero = ast.Variable(NOWHERE, "__Zero")
        beyond = apply(Op.Plus, apply(Op.Plus, zero, LARGEST_INTEGER), 1)
        self._check([beyond], scope, more=[rule(NOWHERE, _CHECK, zero, []).head, literal])

    def _check(
        self, terms: list[AST], scope: Scope, file: str = OVERFLOW_FILE, more: Sequence[AST] = ()
    ) -> None:
        line = self.statement.location.begin.line
        guards = [guard for term in terms if (guard := guarded(term, line, file)) is not term]
        if guards:
            # An aggregate that binds nothing is dear to ground again, and hardly ever keeps a number small.
            body = [goal.literal for goal in scope.goals if goal.patterns or not goal.nested]
            zero = reduce(partial(apply, Op.And), guards, number(0))
            self.rules.append(rule(place(UNCHECKED_FILE, line), _CHECK, zero, [*body, *more]))


def _constants(term: AST) -> list[AST]:
    return [each for child in children(term) for each in _constants(child)] if variables(term) else [term]
