"""A pool's service for ground Prolog programs: those of examples with facts, and the solver's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from abl_logic.errors import BudgetError
from abl_logic.knowledge.declarations import Declarations, Structure
from abl_logic.languages.asp.instance import Evidence
from abl_logic.languages.asp.service import Atoms, GroundPrograms
from abl_logic.languages.prolog.instance import Instance
from abl_logic.languages.prolog.rules import NotGround
from abl_logic.languages.prolog.service import PrologService

if TYPE_CHECKING:
    from abl_logic.engines.sums.table import SumTable


class PrologPrograms(GroundPrograms):
    def __init__(self, service: PrologService, declarations: Declarations) -> None:
        super().__init__(service.limits)
        self._service, self._declarations = service.started(), declarations
        self._last: tuple[object, Instance] | None = None

    def _structure(self, length: int, atoms: Atoms) -> Structure:
        return self._service.grounder.structure(self._declarations, length, atoms)

    def _tabulated(
        self, structure: Structure, atoms: Atoms, fewest: int
    ) -> tuple[Evidence, "SumTable", list[int]]:
        with self._refusing():
            instance = self._instance(structure, atoms)
            return *instance.tabulated(fewest), instance.sizes

    def _ground(self, structure: Structure, atoms: Atoms | None) -> Instance:
        with self._refusing():
            return self._instance(structure, atoms).built()

    def _instance(self, structure: Structure, atoms: Atoms | None) -> Instance:
        """The last is kept, as it is first tried as a sum."""
        if not self._last or self._last[0] != (structure, atoms):
            rules, seconds = self.limits.rules, self.limits.seconds * 0.6  # The rest is for making rules.
            instance = self._service.grounder.instance(self._declarations, structure, atoms, rules, seconds)
            self._last = (structure, atoms), instance
        return self._last[1]

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except NotGround as error:
            raise BudgetError(f"{self._service.name} must be grounded here, but {error}") from None
