"""An ASP program as a child process sees it, with its rules as the user wrote them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from clingo import ast

from abl_logic.engines.diagram.program import Unsupported
from abl_logic.engines.limits import Limits
from abl_logic.knowledge.declarations import Declarations
from abl_logic.languages.asp.declare import DeclarationReader
from abl_logic.languages.asp.instance import Evidence, Instance
from abl_logic.languages.asp.source import Source
from abl_logic.languages.asp.statements import Statements
from abl_logic.languages.asp.sums.halves import Cut, Halves, is_ours

_LONG = 16  # inputs; a sum of more is slow to ground as it stands


class Rule(NamedTuple):
    """A rule as the user wrote it."""

    place: str  # file:line
    text: str


@dataclass
class Program:
    """All that a child process needs of an `AspKB`; see `inspection.program_of`."""

    source: Source
    constants: Mapping[str, str]
    declarations: Declarations
    limits: Limits
    axioms: Mapping[int, Rule] | None  # by line, where the ASP text is a translation
    facts: tuple[str, ...] | None = None  # if it is one example's own program

    def read(self) -> DeclarationReader:
        return DeclarationReader(Statements(self.source, self.constants), self.limits.rules)

    def long_sum(self, length: int) -> Halves | None:
        with suppress(Unsupported):
            if length > _LONG and "{" in self.source.code:
                cut = Cut(self.read(), self.declarations)
                return Halves(cut, self.declarations, length, self.limits.rules, _LONG, self.facts)
        return None

    def read_for(self, length: int) -> DeclarationReader:
        """A form that is quick to ground."""
        return halves.tied() if (halves := self.long_sum(length)) else self.read()

    def ground(self, reader: DeclarationReader, length: int) -> Instance:
        return Instance(reader, self.declarations, length, self.limits.rules, self.facts)

    def evidence(self, length: int) -> Evidence:
        return self.ground(self.read_for(length), length).evidence

    def rule(self, statement: ast.AST) -> Rule | None:
        """None for a statement of our own, as in a translation."""
        if is_ours(statement):
            return None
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
