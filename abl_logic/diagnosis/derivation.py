"""The ground rules by which an answer set comes to hold its result. This runs in a child process.

The answer set is fixed as facts, and each rule is rewritten to record its instances that hold there.
"""

import itertools
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import clingo
from clingo import Symbol, ast
from clingo.ast import AST, ASTType

from abl_logic.diagnosis.switches import Program, Rule
from abl_logic.errors import BudgetError
from abl_logic.knowledge.asp.instance import Instance
from abl_logic.solver.statements import Statements


class Step(NamedTuple):
    """One use of a rule."""

    conclusion: str
    premises: list[str]
    rule: Rule


class _Use(NamedTuple):
    statement: int
    head: Symbol
    needs: list[Symbol]
    counts: list[Symbol]  # atoms inside aggregates and conditions
    absent: list[Symbol]


def derive(
    program: Program, length: int, given: Sequence[int], seconds: float
) -> tuple[list[Step], list[Rule]]:
    """The steps, premises first; and the rules that could have derived an atom which they need to be false."""
    reader = program.read()
    model, goals = _answer_set(program.ground(reader, length), given, seconds, program)
    statements = [each for written in reader.statements.written for each in written.unpool()]
    supports = _well_founded(_uses(statements, reader.statements.arguments, model))
    steps, blocked = [], dict[Rule, None]()
    for use in _premises_first(goals, supports):
        if rule := program.rule(statements[use.statement]):
            premises = [
                *dict.fromkeys(map(str, use.needs + use.counts)),
                *(f"not {each}" for each in use.absent),
            ]
            steps.append(Step(str(use.head), [each.replace('"_"', "_") for each in premises], rule))
            blocked |= dict.fromkeys(_deriving(use.absent, reader.statements, program))
    used = {step.rule for step in steps}
    return steps, [rule for rule in blocked if rule not in used]


def _answer_set(
    instance: Instance, given: Sequence[int], seconds: float, program: Program
) -> tuple[set[Symbol], list[Symbol]]:
    """An optimal answer set that agrees with `given`, and its result atoms: of an observed part, that one."""
    session, atoms = instance.session, list[Symbol]()
    options = session.control.configuration.solve
    options.models = 0 if instance.evidence.weak else 1  # type: ignore[union-attr]

    def keep(model: clingo.Model) -> None:
        atoms[:] = model.symbols(atoms=True)

    result = session.solve(session.assumptions(given), time.monotonic() + seconds, on_model=keep)
    if result.interrupted or not result.satisfiable:
        raise BudgetError(f"{program.source.path}: tracing the result passed the budget of {seconds:g} s")
    meanings = ((atom, *session.meaning[atom]) for atom in sorted(atoms) if atom in session.meaning)
    parts = len(session.program.free)
    return set(atoms), [atom for atom, at, value in meanings if at >= parts and given[at] in (0, value)]


def _uses(statements: Sequence[AST], arguments: list[str], model: set[Symbol]) -> list[_Use]:
    lines = [f"{atom}. __true({atom})." for atom in sorted(model)]
    for number, statement in enumerate(statements):
        if statement.ast_type == ASTType.Definition:
            lines.append(str(statement))
        elif statement.ast_type == ASTType.Rule:
            lines += _recorders(number, statement)
    control = clingo.Control([*arguments, "--warn=none"])
    control.add("\n".join(lines))
    control.ground()

    def recorded(name: str, arity: int) -> list[Sequence[Symbol]]:
        return sorted(atom.symbol.arguments for atom in control.symbolic_atoms.by_signature(name, arity))

    counts = defaultdict(list)
    for *instance, atom in recorded("__counts", 5):
        counts[tuple(instance)].append(atom)
    return [
        _Use(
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
    fresh = (f"__V{at}" for at in itertools.count())

    def named(atoms: Iterable[AST], body: list[str]) -> list[str]:
        """A variable for each of some true atoms. It may hold an interval, so it is written but once more."""
        names = []
        for atom in atoms:
            names.append(name := next(fresh))
            body.append(f"{name} = {atom}; __true({name})")
        return names

    for head, condition in _heads(rule.head):
        literals = [_Blanks(fresh)(each) for each in (*rule.body, *condition)]
        body = list(map(str, literals))
        (conclusion,), needs = named([head], body), named(_atoms(literals), body)
        absent = [str(_Blanks(None)(atom)) for atom in _atoms(literals, ast.Sign.Negation)]
        instance = f"{number}, {conclusion}, __all({', '.join(needs)}), __all({', '.join(absent)})"
        yield f"__fires({instance}) :- {'; '.join(body)}."
        for inner in (inner for literal in literals for inner in _elements(literal)):
            inner = [_Blanks(fresh)(each) for each in inner]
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


def _well_founded(uses: list[_Use]) -> dict[Symbol, _Use]:
    """For each derived atom, a use whose premises are derived before it, so that no reason is circular."""
    derived = {use.head for use in uses}
    lacking = [{atom for atom in use.needs + use.counts if atom in derived} for use in uses]
    readers = defaultdict(list)
    for at, atoms in enumerate(lacking):
        for atom in atoms:
            readers[atom].append(at)
    supports: dict[Symbol, _Use] = {}

    def ready() -> Iterator[_Use]:
        yield from (
            use for use, atoms in zip(uses, lacking, strict=True) if not atoms and use.head not in supports
        )

    def stuck() -> Iterator[_Use]:
        """An aggregate inside a recursion also counts atoms that only follow from it."""
        for use, atoms in zip(uses, lacking, strict=True):
            if use.head not in supports and atoms.isdisjoint(use.needs):
                yield use._replace(counts=[atom for atom in use.counts if atom not in atoms])

    while queue := deque(ready()) or deque(sorted(stuck(), key=lambda use: -len(use.counts))[:1]):
        while queue:
            if (use := queue.popleft()).head not in supports:
                supports[use.head] = use
                for at in readers[use.head]:
                    lacking[at].discard(use.head)
                    queue += [] if lacking[at] else [uses[at]]
    return supports


def _premises_first(goals: list[Symbol], supports: dict[Symbol, _Use]) -> Iterator[_Use]:
    stack, seen = [(goal, False) for goal in reversed(goals)], set()
    while stack:
        atom, done = stack.pop()
        if done:
            yield supports[atom]
        elif atom in supports and atom not in seen:
            seen.add(atom)
            stack += [
                (atom, True),
                *((each, False) for each in (supports[atom].needs + supports[atom].counts)[::-1]),
            ]


def _deriving(atoms: list[Symbol], statements: Statements, program: Program) -> Iterator[Rule]:
    for atom in atoms:
        for statement in statements.heads.get(("-" * atom.negative + atom.name, len(atom.arguments)), ()):
            if statement.ast_type == ASTType.Rule and statement.body and (rule := program.rule(statement)):
                yield rule
