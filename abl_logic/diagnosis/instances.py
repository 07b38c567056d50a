"""The instances of a program's rules that hold in an answer set.

The answer set is fixed as facts, and each rule is rewritten so that the grounder records its instances.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import clingo
from clingo import Symbol, ast
from clingo.ast import AST, ASTType

from abl_logic.languages.asp.syntax import descendants


class Use(NamedTuple):
    statement: int
    head: Symbol
    needs: list[Symbol]
    counts: list[Symbol]  # atoms inside aggregates and conditions
    absent: list[Symbol]


def uses_in(statements: Sequence[AST], arguments: list[str], model: list[Symbol]) -> list[Use]:
    lines = [f"{atom}. __true({atom})." for atom in model]
    for number, statement in enumerate(statements):
        if statement.ast_type == ASTType.Definition:
            lines.append(str(statement))
        elif statement.ast_type == ASTType.Rule:
            lines += _recorders(number, statement)
    control = clingo.Control([*arguments, "--warn=none"])
    control.add("\n".join(lines))
    control.ground()

    def recorded(name: str, arity: int) -> Sequence[Sequence[Symbol]]:
        return sorted(atom.symbol.arguments for atom in control.symbolic_atoms.by_signature(name, arity))

    counts = defaultdict(list)
    for *instance, atom in recorded("__counts", 5):
        counts[tuple(instance)].append(atom)
    return [
        Use(
            number.number,
            head,
            list(needs.arguments),
            counts[number, head, needs, absent],
            list(absent.arguments),
        )
        for number, head, needs, absent in recorded("__fires", 4)
    ]


def _recorders(number: int, rule: AST) -> Iterator[str]:
    """`__fires(Statement, Head, Needs, Absent)` for each instance, and `__counts` for what it aggregates."""
    fresh = (f"__V{at}" for at in count())

    def named(atoms: Iterable[AST], body: list[str]) -> list[str]:
        """A variable for each of some true atoms. It may hold an interval, so it is written but once more."""
        names = []
        for atom in atoms:
            names.append(name := next(fresh))
            body.append(f"{name} = {atom}; __true({name})")
        return names

    # Conditions are moved into the body, where their variables must not capture an aggregate's own.
    outer = _global_variables(rule.body)
    apart = [_Locals(outer, "__Own")(each) for each in rule.body]
    for head, condition in _heads(rule.head):
        literals = [_Blanks(fresh)(each) for each in (*apart, *condition)]
        body = list(map(str, literals))
        (conclusion,), needs = named([head], body), named(_atoms(literals), body)
        absent = [str(_Blanks(None)(atom)) for atom in _atoms(literals, ast.Sign.Negation)]
        instance = f"{number}, {conclusion}, __all({', '.join(needs)}), __all({', '.join(absent)})"
        yield f"__fires({instance}) :- {'; '.join(body)}."
        for inner in (inner for literal in rule.body for inner in _elements(literal)):
            inner = [_Blanks(fresh)(_Locals(outer, "__Copy")(each)) for each in inner]
            for atom in _atoms(inner):
                longer = [*body, *map(str, inner)]
                yield f"__counts({instance}, {named([atom], longer)[0]}) :- {'; '.join(longer)}."


def _heads(head: AST) -> Iterator[tuple[AST, Sequence[AST]]]:
    if head.ast_type == ASTType.Literal:
        yield from ((atom, ()) for atom in _atoms([head]))
        return
    for element in head.elements:
        choice = element.condition if head.ast_type == ASTType.HeadAggregate else element
        yield from ((atom, choice.condition) for atom in _atoms([choice.literal]))


def _atoms(literals: Iterable[AST], sign: ast.Sign = ast.Sign.NoSign) -> Iterator[AST]:
    for each in literals:
        if (
            each.ast_type == ASTType.Literal
            and each.sign == sign
            and each.atom.ast_type == ASTType.SymbolicAtom
        ):
            yield each.atom


def _elements(literal: AST) -> Iterator[list[AST]]:
    """The literals of each element of an aggregate, or of a conditional literal."""
    conditional = literal.ast_type == ASTType.ConditionalLiteral
    for element in [literal] if conditional else getattr(literal.atom, "elements", ()):
        yield [
            *([element.literal] if element.ast_type == ASTType.ConditionalLiteral else []),
            *element.condition,
        ]


def _global_variables(body: Sequence[AST]) -> set[str]:
    parts: list[AST] = []
    for atom in (each.atom for each in body if each.ast_type == ASTType.Literal):
        parts += filter(None, [atom.left_guard, atom.right_guard]) if hasattr(atom, "elements") else [atom]
    return {node.name for part in parts for node in descendants(part) if node.ast_type == ASTType.Variable}


class _Locals(ast.Transformer):
    def __init__(self, outer: set[str], prefix: str) -> None:
        self._kept, self._prefix = {"_", *outer}, prefix

    def visit_Variable(self, variable: AST) -> AST:
        return variable if variable.name in self._kept else variable.update(name=self._prefix + variable.name)


class _Blanks(ast.Transformer):
    """Names each `_` of a positive atom, so that its value can be recorded. With no names, it becomes "_"."""

    def __init__(self, names: Iterator[str] | None) -> None:
        self._names = names

    def visit_Literal(self, literal: AST) -> AST:
        return literal.update(atom=self(literal.atom)) if any(_atoms([literal])) else literal

    def visit_ConditionalLiteral(self, literal: AST) -> AST:
        return literal

    def visit_Variable(self, variable: AST) -> AST:
        if variable.name != "_":
            return variable
        if self._names is None:
            return ast.SymbolicTerm(variable.location, clingo.String("_"))
        return variable.update(name=next(self._names))
