"""Rewrites a statement so that the grounder reports bad arithmetic where it matters, and only there.

A head is evaluated once its body has matched, so its terms are guarded in place. A body is evaluated in
whatever order suits the grounder: `X != 0, Y = 6 / X` may divide first. So a body's own complaints are muted,
and each of its terms is evaluated again in the head of a rule whose body is the rest. That head is already a
fact, so the rule adds nothing to the ground program.
"""

from collections.abc import Iterator, Sequence
from functools import partial, reduce

from clingo import Number, ast
from clingo.ast import AST, ASTType, BinaryOperator

from abl_logic.languages.asp.intervals import with_named_intervals
from abl_logic.languages.asp.overflow import apply, children, descendants, guarded
from abl_logic.languages.asp.source import LARGEST_INTEGER

MUTED_FILE = "<muted>"

_MUTED = ast.Location(ast.Position(MUTED_FILE, 0, 0), ast.Position(MUTED_FILE, 0, 0))
_ZERO = ast.SymbolicTerm(_MUTED, Number(0))
_SUMS = ast.AggregateFunction.Sum, ast.AggregateFunction.SumPlus
# The edges themselves count as overflow: clingo takes a strict bound there for one that nothing passes.
_EDGES = (
    (ast.ComparisonOperator.GreaterEqual, LARGEST_INTEGER),
    (ast.ComparisonOperator.LessEqual, -LARGEST_INTEGER),
)


def checked(statement: AST) -> Iterator[AST]:
    if statement.ast_type == ASTType.Definition:
        yield from (_check(apply(BinaryOperator.And, guarded(term), 0), []) for term in _terms(statement))
    if statement.ast_type not in (ASTType.Rule, ASTType.Minimize):
        yield statement
        return
    for alternative in map(with_named_intervals, statement.unpool()):
        rewriter = _Rewriter(list(alternative.body))
        yield rewriter(alternative.update(body=[])).update(body=rewriter.conjunction(alternative.body, []))
        yield from rewriter.checks
        yield from _sum_checks(list(alternative.body))


class _Rewriter(ast.Transformer):
    def __init__(self, body: list[AST]) -> None:
        self.body = list(filter(_is_simple, body))  # Beside an aggregate its local variables would be global.
        self.checks: list[AST] = []

    def visit_BinaryOperation(self, term: AST) -> AST:
        return term.update(**self.visit_children(term)) if _has_interval(term) else guarded(term)

    def visit_ConditionalLiteral(self, node: AST) -> AST:
        return node.update(literal=self(node.literal), condition=self.conjunction(node.condition, self.body))

    def visit_BodyAggregateElement(self, node: AST) -> AST:
        return node.update(
            terms=self.visit_sequence(node.terms), condition=self.conjunction(node.condition, self.body)
        )

    def conjunction(self, literals: Sequence[AST], outer: list[AST]) -> list[AST]:
        literals, rewritten = list(literals), []
        for at, literal in enumerate(literals):
            if not _is_simple(literal):
                rewritten.append(self(literal))
                continue
            # Two literals that both divide by zero must not each excuse the other.
            tests = [*outer, *literals[:at], *filter(_only_adds, literals[at + 1 :])]
            others = [*outer, *literals[:at], *literals[at + 1 :]]
            context, bound = _context(others, tests) if _terms(literal) else ([], set())
            terms = [term for term in _terms(literal) if _variables(term) <= bound]
            if terms:
                zero = reduce(partial(apply, BinaryOperator.And), map(guarded, terms), _ZERO)
                self.checks += [_check(_ZERO, []), _check(zero, list(map(_Mute(), context)))]
            rewritten.append(_Mute()(literal) if terms else literal)
        return rewritten


def _sum_checks(body: list[AST]) -> Iterator[AST]:
    """`S = #sum {...}` wraps around, though a comparison with that sum does not."""
    for literal in body:
        atom = getattr(literal, "atom", literal)
        if atom.ast_type != ASTType.BodyAggregate or atom.function not in _SUMS or not _role(literal)[1]:
            continue
        others = [each for each in body if each != literal]
        context, bound = _context(others, list(filter(_is_simple, others)))
        outside = {
            name for each in others for name in (_variables(each) if _is_simple(each) else _role(each)[1])
        }
        inside = {name for element in atom.elements for name in _variables(element)}
        if not inside & outside <= bound:
            continue
        # The head needs a variable, or it would be evaluated whether the body holds or not.
        zero = ast.Variable(literal.location, "__Zero")
        beyond = apply(BinaryOperator.Plus, apply(BinaryOperator.Plus, zero, LARGEST_INTEGER), 1)
        wraps = apply(BinaryOperator.And, guarded(beyond.update(location=literal.location)), 0)
        yield _check(_ZERO, [])
        for side, edge in _EDGES:
            past = atom.update(
                left_guard=None, right_guard=ast.Guard(side, _ZERO.update(symbol=Number(edge)))
            )
            yield _check(wraps, [_check(zero, []).head, *map(_Mute(), [*context, literal.update(atom=past)])])


def _check(zero: AST, body: Sequence[AST]) -> AST:
    atom = ast.SymbolicAtom(ast.Function(_MUTED, "__arithmetic", [zero], False))
    return ast.Rule(_MUTED, ast.Literal(_MUTED, ast.Sign.NoSign, atom), body)


class _Mute(ast.Transformer):
    def visit_BinaryOperation(self, term: AST) -> AST:
        return term.update(location=_MUTED, **self.visit_children(term))


def _context(others: list[AST], tests: list[AST]) -> tuple[list[AST], set[str]]:
    """Those of `others` that are safe and bind variables or are among `tests`; and what they bind."""
    context: list[AST] = []
    bound = {"_"}
    waiting = [(literal, *_role(literal), _is_simple(literal) and literal in tests) for literal in others]
    while ready := [each for each in waiting if each[1] <= bound and (each[2] - bound or each[3])]:
        literal, _, binds, _ = ready[0]
        waiting.remove(ready[0])
        context.append(literal)
        bound |= binds
    return context, bound


def _role(literal: AST) -> tuple[set[str], set[str]]:
    """The variables that a literal needs bound, and those that it then binds."""
    every = _variables(literal)
    if literal.ast_type != ASTType.Literal or literal.sign != ast.Sign.NoSign:
        return every, set()
    atom = literal.atom
    if atom.ast_type == ASTType.SymbolicAtom:
        return {
            name for term in _terms(atom) if len(_variables(term)) > 1 for name in _variables(term)
        }, every
    if atom.ast_type == ASTType.Comparison:
        assigns = len(atom.guards) == 1 and atom.guards[0].comparison == ast.ComparisonOperator.Equal
        sides = [(atom.term, atom.guards[0].term), (atom.guards[0].term, atom.term)] if assigns else []
        return next(
            ((_variables(value), every) for name, value in sides if name.ast_type == ASTType.Variable),
            (every, set()),
        )
    guard = getattr(atom, "left_guard", None)
    assigns = guard and guard.comparison == ast.ComparisonOperator.Equal
    return (set(), _variables(guard.term)) if guard and assigns else (every, set())


def _is_simple(literal: AST) -> bool:
    kinds = (ASTType.SymbolicAtom, ASTType.Comparison, ASTType.BooleanConstant)
    return literal.ast_type == ASTType.Literal and literal.atom.ast_type in kinds


def _terms(node: AST) -> list[AST]:
    """The outermost arithmetic terms with no interval, each copy of which would multiply the instances."""
    if node.ast_type == ASTType.BinaryOperation and not _has_interval(node):
        return [node]
    return [term for child in children(node) for term in _terms(child)]


def _only_adds(literal: AST) -> bool:
    operations = (node for node in descendants(literal) if node.ast_type == ASTType.BinaryOperation)
    return all(node.operator_type in (BinaryOperator.Plus, BinaryOperator.Minus) for node in operations)


def _has_interval(term: AST) -> bool:
    return any(node.ast_type == ASTType.Interval for node in descendants(term))


def _variables(node: AST) -> set[str]:
    return {each.name for each in descendants(node) if each.ast_type == ASTType.Variable}
