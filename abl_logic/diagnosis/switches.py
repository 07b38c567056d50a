"""An ASP program whose rules can be left out one by one, to find those that a conclusion needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

from clingo import Function, Number, ast

from abl_logic.knowledge.asp.declare import DeclarationReader
from abl_logic.knowledge.asp.instance import Instance
from abl_logic.knowledge.declarations import Declarations
from abl_logic.solver.limits import Limits
from abl_logic.solver.overflow import descendants
from abl_logic.solver.source import Source
from abl_logic.solver.statements import Statements

_SWITCH = "__rule"

Member = TypeVar("Member")


class Rule(NamedTuple):
    """A rule as the user wrote it."""

    place: str  # file:line
    text: str


@dataclass
class Program:
    """All that a child process needs of an `AspKB`; see `internals.program_of`."""

    source: Source
    constants: Mapping[str, str]
    declarations: Declarations
    limits: Limits
    axioms: Mapping[int, Rule] | None  # by line, where the ASP text is a translation

    def read(self) -> DeclarationReader:
        return DeclarationReader(Statements(self.source, self.constants), self.limits.rules)

    def ground(self, reader: DeclarationReader, length: int) -> Instance:
        return Instance(reader, self.declarations, length, self.limits.rules)

    def rule(self, statement: ast.AST) -> Rule | None:
        """None for a statement of our own in a translation."""
        begin, end = statement.location
        if self.axioms is not None:
            return self.axioms.get(begin.line)
        lines = [self._lines.get(number, b"") for number in range(begin.line, end.line + 1)]
        lines[-1] = lines[-1][: end.column - 1]  # clingo counts columns in bytes
        return Rule(self.source.where(begin.line), b"\n".join(lines)[begin.column - 1 :].decode())

    @cached_property
    def _lines(self) -> dict[int, bytes]:
        numbered = (each for text in self.source.programs for each in enumerate(text.split("\n"), 1))
        return {number: line.encode() for number, line in numbered if line}


class Switched:
    """Each constraint, and each rule that depends on the labels, holds where its switch is assumed.

    A rule that is left out may still derive its head. So leaving rules out only ever adds answer sets, and
    what the rest entail, the whole does too: default negation cannot make a reason up.
    """

    def __init__(self, program: Program, length: int) -> None:
        self._program, reader = program, program.read()
        self.plain = program.ground(reader, length)
        atoms = self.plain.session.control.symbolic_atoms
        self._undecided = {atom.symbol.name for atom in atoms if not atom.is_fact}
        self._numbers: dict[Rule, int] = {}
        statements = [self._with_switch(statement) for statement in reader.statements.written]
        ast.parse_string(f"#external {_SWITCH}(0..{len(self._numbers) - 1}). [free]", statements.append)
        reader.statements.written = reader.statements.checked = statements
        instance = program.ground(reader, length)
        self.session, self.evidence = instance.session, instance.evidence

        control = self.session.control
        control.configuration.solve.models = 1  # type: ignore[union-attr]
        control.configuration.solve.opt_mode = "ignore"  # type: ignore[union-attr]
        switches = {atom.symbol: atom.literal for atom in control.symbolic_atoms.by_signature(_SWITCH, 1)}
        self.rules = {switches[Function(_SWITCH, [Number(at)])]: rule for rule, at in self._numbers.items()}
        self.applying: set[Rule] = set()  # those with any ground instance
        with control.backend() as backend:
            for ground in self.session.program.rules:
                for switch in self.rules.keys() & ground.body:
                    self.applying.add(self.rules[switch])
                    backend.add_rule(ground.head, [-switch], choice=True)

    def allows(self, literals: Sequence[int], deadline: float) -> bool | None:
        """Whether some answer set, optimal or not, has these literals; None if time ran out."""
        return self.session.solve(list(literals), deadline).satisfiable

    def _with_switch(self, statement: ast.AST) -> ast.AST:
        if statement.ast_type != ast.ASTType.Rule:
            return statement
        names = (getattr(node, "name", "") for part in statement.body for node in descendants(part))
        restricts = str(statement.head) == "#false" or statement.head.ast_type != ast.ASTType.Literal
        if not (restricts or self._undecided.intersection(names)):
            return statement
        if not (rule := self._program.rule(statement)):
            return statement
        place, number = statement.location, self._numbers.setdefault(rule, len(self._numbers))
        switch = ast.SymbolicAtom(ast.SymbolicTerm(place, Function(_SWITCH, [Number(number)])))
        return statement.update(body=[*statement.body, ast.Literal(place, ast.Sign.NoSign, switch)])


def minimal(members: Sequence[Member], suffices: Callable[[list[Member]], bool]) -> list[Member]:
    """A subset that still suffices, and from which nothing can be dropped. Early members go first."""
    kept, size = list(members), len(members)
    while size:
        at = 0
        while at < len(kept):  # Most members play no part, so they are dropped in ever smaller runs.
            if suffices(rest := kept[:at] + kept[at + size :]):
                kept = rest
            else:
                at += size
        size //= 2
    return kept
