"""The work on an ASP program that is done in a child process."""

import gc
import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

from abl_logic.engines.limits import Limits
from abl_logic.engines.solver.listing import list_answer_sets
from abl_logic.engines.solver.optimiser import Optimiser
from abl_logic.knowledge.declarations import Declarations
from abl_logic.languages.asp.declare import DeclarationReader
from abl_logic.languages.asp.instance import Evidence, Instance
from abl_logic.languages.asp.source import Source
from abl_logic.languages.asp.statements import Statements

if TYPE_CHECKING:
    from abl_logic.engines.diagram.diagram import Diagram


@dataclass
class AspService:
    source: Source
    constants: dict[str, str]
    limits: Limits

    @cached_property
    def reader(self) -> DeclarationReader:
        return DeclarationReader(Statements(self.source, self.constants), self.limits.rules)

    def declarations(self) -> Declarations:
        return self.reader.read()

    def ground(self, declarations: Declarations, length: int) -> Evidence:
        self._instance = Instance(self.reader, declarations, length, self.limits.rules)
        return self._instance.evidence

    def compile(self, insist: bool) -> tuple["Diagram | None", str]:
        """The diagram of what was last grounded and how it was made, or None and why there is none."""
        # A process that only solves has no use for NumPy and OxiDD, which are slow to import.
        from abl_logic.engines.diagram.answer_sets import diagram_of
        from abl_logic.engines.diagram.compiler import compile_program
        from abl_logic.engines.diagram.encoding import TooLarge
        from abl_logic.engines.diagram.program import Unsupported

        session, limits = self._instance.session, self.limits
        program, nodes = session.program, limits.nodes * (8 if insist else 1)
        try:
            diagram, heuristic = compile_program(program, nodes)
            return diagram, f"from the ground program, in the {heuristic} order"
        except Unsupported as error:
            obstacle = str(error)
        except TooLarge:
            obstacle, insist = f"no order of its variables fits in {nodes:,} nodes", False
        too_many = f"{obstacle}, and it has too many labellings to list (over {limits.labellings:,})"
        if not insist and math.prod(map(len, program.free)) > limits.labellings:
            return None, too_many
        anything = [-1] * len(program.variables)
        finished, listed = list_answer_sets(
            session, anything, limits.labellings + 1, math.inf, with_results=True
        )
        if finished and len(listed) <= limits.labellings:
            with suppress(TooLarge):
                return diagram_of(listed, program, nodes), f"by enumeration, because {obstacle}"
        return None, too_many


@dataclass
class AspSearchers:
    """An optimiser for each length that has been asked of this process, for as many as fit."""

    service: AspService
    declarations: Declarations
    _optimisers: dict[int, Optimiser] = field(default_factory=dict)

    def searcher(self, length: int) -> Optimiser:
        limits = self.service.limits
        if length not in self._optimisers:
            if self._optimisers and _memory_gb() > limits.memory_gb / 4:
                self._optimisers.clear()
                gc.collect()
            ground = partial(Instance, self.service.reader, self.declarations, length, limits.rules)
            self._optimisers[length] = Optimiser(lambda: ground().session, limits.labellings)
        return self._optimisers[length]


def _memory_gb() -> float:
    import psutil  # Most processes serve one length, and start sooner without it.

    return psutil.Process().memory_info().rss / 2**30
