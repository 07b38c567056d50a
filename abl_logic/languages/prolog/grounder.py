"""Grounding a Prolog program, in the process that holds it."""

from contextlib import suppress
from typing import TYPE_CHECKING

from abl_logic.engines.diagram.program import Unsupported
from abl_logic.knowledge.declarations import Declarations, Structure
from abl_logic.knowledge.layout import Layout
from abl_logic.languages.asp.instance import Evidence
from abl_logic.languages.asp.service import Atoms, Compiler
from abl_logic.languages.prolog.declare import Program
from abl_logic.languages.prolog.instance import Grounded, Instance
from abl_logic.languages.prolog.rules import NotGround
from abl_logic.languages.prolog.service import PrologService
from abl_logic.languages.prolog.terms import term

if TYPE_CHECKING:
    from abl_logic.engines.sums.table import SumTable


class Grounder(Compiler):
    def __init__(self, service: PrologService) -> None:
        self._service, self._program, self.limits = service, Program(*service.describe()), service.limits

    def structure(self, declarations: Declarations, length: int, atoms: Atoms) -> Structure:
        declared = self._service.ask(f"structure([{', '.join(atoms)}])")
        return self._program.structure_of(declarations, length, declared)

    def instance(
        self,
        declarations: Declarations,
        structure: Structure,
        atoms: Atoms | None,
        most_rules: int,
        seconds: float,
    ) -> Instance:
        """Raises `NotGround`. With `atoms` there is no other way, so labellings may then be listed."""
        service = self._service
        service.declare(self._program.variables(declarations, structure), atoms or ())
        reply = service.ask(f"ground({term(atoms is not None)}, {most_rules}, {term(float(seconds))})")
        if len(reply) == 1:
            raise NotGround(reply[0] or self._program.impure)
        layout = Layout(declarations, structure)
        instance = Instance(Grounded(*reply), layout, declarations.has_result, service.max_err, most_rules)
        if columns := instance.faulty(seconds / 4):
            service.ask(f"results({term(columns)}, {term(float(self.limits.budget))})")  # It names the error.
            raise NotGround("an error that it may raise hangs on the order of its solutions")
        return instance

    def ground(
        self, declarations: Declarations, length: int, most_rules: int, fewest: int | None, may_round: bool
    ) -> tuple[Evidence, "SumTable | None"] | str:
        """With a table if it is one sum of `fewest` terms; or else why it cannot be grounded."""
        found: tuple[Evidence, SumTable | None] | None = None
        try:
            instance = self.instance(
                declarations, Structure(length), None, most_rules, self.limits.seconds / 3
            )
            with suppress(Unsupported):
                found = None if fewest is None else instance.tabulated(fewest)
            if not found:
                self._instance, found = instance.built(), (instance.evidence, None)
        except NotGround as error:
            return str(error)
        return found if may_round or not instance.is_rounded else "its results differ only by rounding"
