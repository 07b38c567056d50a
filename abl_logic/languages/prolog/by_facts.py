"""The programs that a Prolog file makes with its examples' facts."""

from collections.abc import Iterable
from functools import cached_property

from abl_logic.languages.asp.facts import Facts
from abl_logic.languages.asp.instance import Evidence
from abl_logic.languages.asp.programs import Programs
from abl_logic.languages.prolog.parts import Shapes
from abl_logic.languages.prolog.terms import term


class _Quoter:
    """Prolog reads the facts itself. Their order stays, since a cut can tell it."""

    def canonical(self, atoms: Iterable[object]) -> Facts:
        return Facts(tuple(term(str(atom)) for atom in atoms))

    as_given = canonical


class ProgramsByFacts(Programs):
    @cached_property
    def reader(self) -> _Quoter:  # type: ignore[override]
        return _Quoter()

    def observations(self, evidence: Evidence) -> Shapes:
        return Shapes(evidence, self.name, self._max_err)
