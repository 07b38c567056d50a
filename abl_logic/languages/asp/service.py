"""The work on an ASP program that is done in a child process."""

import gc
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from abl_logic.engines.diagram.program import GroundProgram, Unsupported
from abl_logic.engines.limits import Limits
from abl_logic.engines.programs.turns import for_one_turn
from abl_logic.engines.solver.listing import list_answer_sets
from abl_logic.engines.solver.optimiser import Optimiser
from abl_logic.engines.solver.session import Session
from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import Declarations, Structure
from abl_logic.languages.asp import notes
from abl_logic.languages.asp.asking import asking
from abl_logic.languages.asp.declare import CHOSEN, INPUT, LENGTH, DeclarationReader, label_signatures
from abl_logic.languages.asp.ground import Grounding
from abl_logic.languages.asp.instance import Evidence, Instance, supplied_text
from abl_logic.languages.asp.names import Names, names_of
from abl_logic.languages.asp.source import Source
from abl_logic.languages.asp.statements import Statements

if TYPE_CHECKING:
    from abl_logic.engines.diagram.diagram import Diagram
    from abl_logic.engines.diagram.observed import ResultCompiler
    from abl_logic.engines.joins.graph import Joins
    from abl_logic.engines.programs.workshop import Workshop
    from abl_logic.engines.sums.table import SumTable
    from abl_logic.languages.asp.sums.halves import Cut, Halves

_MOST_OPTIMISERS = 256

Atoms = tuple[str, ...]


class Effort(NamedTuple):
    """How hard to try to compile; with no nodes, not at all."""

    nodes: int
    labellings: int
    insist: bool = False
    summing: tuple[int, int] | None = None  # a long sum's fewest inputs, and the most edges of its diagram

    @classmethod
    def of(cls, limits: Limits, insist: bool) -> "Effort":
        return cls(limits.nodes * (8 if insist else 1), limits.labellings, insist)


class Ground(Protocol):
    """A program for one structure."""

    program: GroundProgram
    evidence: Evidence
    scored: int

    @property
    def session(self) -> Session: ...


class Compiler:
    """What a service can do with the program that it last grounded."""

    limits: Limits
    _instance: Ground

    def compile(self, insist: bool) -> tuple["Diagram | None", str]:
        """The diagram of what was last grounded and how it was made, or None and why there is none."""
        # A process that only solves has no use for NumPy and OxiDD, which are slow to import.
        from abl_logic.engines.diagram.compiler import compile_program

        return _compiled(self._instance, Effort.of(self.limits, insist), compile_program)

    def join(self, insist: bool) -> "Joins | None":
        """For what was last grounded, if it has no diagram."""
        from abl_logic.engines.joins.graph import join_program

        instance, nodes = self._instance, Effort.of(self.limits, insist).nodes
        return join_program(instance.program, instance.scored, nodes, self.limits.seconds / 2)


@dataclass
class AspService(Compiler):
    source: Source
    constants: dict[str, str]
    limits: Limits
    _cut: "Cut | Literal[False] | None" = None  # once it has been tried

    @cached_property
    def reader(self) -> DeclarationReader:
        return DeclarationReader(Statements(self.source, self.constants), self.limits.rules)

    def declarations(self) -> Declarations:
        return self.reader.read()

    def asking(self, declarations: Declarations, atoms: Sequence[str]) -> tuple[Source, bool]:
        return asking(self.reader.statements, declarations, atoms)

    def ground(self, declarations: Declarations, length: int) -> Evidence:
        self._instance = Instance(self.reader, declarations, length, self.limits.rules)
        return self._instance.evidence

    def compile_sum(
        self, declarations: Declarations, length: int, fewest: int
    ) -> tuple[Evidence, "SumTable"] | None:
        """In place of grounding and compiling, for a program that is one long sum."""
        with suppress(Unsupported):
            return self.halves(declarations, length, fewest).tabulated()
        return None

    def halves(
        self, declarations: Declarations, length: int, fewest: int, facts: Atoms | None = None
    ) -> "Halves":
        from abl_logic.languages.asp.sums.halves import Cut, Halves

        if self._cut is None:
            self._cut = False
            self._cut = Cut(self.reader, declarations)
        if not self._cut:
            raise Unsupported("it cannot be cut at its sums")
        return Halves(self._cut, declarations, length, self.limits.rules, fewest, facts)


def _compiled(
    instance: Ground, effort: Effort, compile_program: Callable[[GroundProgram, int], tuple["Diagram", str]]
) -> tuple["Diagram | None", str]:
    from abl_logic.engines.diagram.answer_sets import diagram_of
    from abl_logic.engines.diagram.encoding import TooLarge

    program, (nodes, labellings, insist, _) = instance.program, effort
    try:
        diagram, heuristic = compile_program(program, nodes)
        return diagram, f"from the ground program, in the {heuristic} order"
    except Unsupported as error:
        obstacle = str(error)
    except TooLarge:
        obstacle, insist = f"no order of its variables fits in {nodes:,} nodes", False
    too_many = f"{obstacle}, and it has too many labellings to list (over {labellings:,})"
    if not insist and math.prod(map(len, program.free)) > labellings:
        return None, too_many
    anything = [-1] * len(program.variables)
    finished, listed = list_answer_sets(
        instance.session, anything, labellings + 1, math.inf, with_results=True
    )
    if finished and len(listed) <= labellings:
        with suppress(TooLarge):
            return diagram_of(listed, program, nodes), f"by enumeration, because {obstacle}"
    return None, too_many


class GroundPrograms(ABC):
    """A pool's service. It keeps the optimisers that were last asked of this process, as many as fit.

    An example's program is given by its `Atoms`. Asked about many, it answers each with what was found, the
    example's error, or None if its turn ended first.
    """

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._optimisers: dict[tuple[Structure, Atoms | None], Optimiser] = {}
        self._by_result: dict[Structure, ResultCompiler | None] = {}

    @abstractmethod
    def _ground(self, structure: Structure, atoms: Atoms | None) -> Ground: ...

    @abstractmethod
    def _structure(self, length: int, atoms: Atoms) -> Structure: ...

    @abstractmethod
    def _tabulated(
        self, structure: Structure, atoms: Atoms, fewest: int
    ) -> tuple[Evidence, "SumTable", list[int]]:
        """Also the sizes of the free variables. Raises `Unsupported` unless the program is one long sum."""

    def _ground_checked(self, structure: Structure, atoms: Atoms) -> Ground:
        """For facts that have not been seen before."""
        return self._ground(structure, atoms)

    def searcher(self, structure: Structure, atoms: Atoms | None = None) -> Optimiser:
        if (optimiser := self._optimisers.pop((structure, atoms), None)) is None:
            self._make_room()
            if len(self._optimisers) >= _MOST_OPTIMISERS:
                del self._optimisers[next(iter(self._optimisers))]
            optimiser = Optimiser(lambda: self._ground(structure, atoms).session, self.limits.labellings)
        self._optimisers[structure, atoms] = optimiser
        return optimiser

    def structure(self, length: int, examples: Sequence[Atoms]) -> list[Any]:
        def declare(atoms: Atoms) -> tuple[str, None]:
            return notes.written(self._structure(length, atoms)), None

        return for_one_turn(declare, examples)

    def program(self, structure: Structure, effort: Effort, examples: Sequence[Atoms]) -> list[Any]:
        def build(atoms: Atoms) -> tuple[str, "Diagram | None"]:
            with suppress(Unsupported):
                if effort.nodes and effort.summing:
                    return self._sum(structure, atoms, *effort.summing)
            instance, diagram, obstacle = self._ground_checked(structure, atoms), None, "it was asked to"
            if effort.nodes:
                diagram, obstacle = _compiled(instance, effort, self._workshop.compile)
            return notes.written(
                {"evidence": instance.evidence, "obstacle": "" if diagram else obstacle}
            ), diagram

        return for_one_turn(build, examples)

    def results(self, structure: Structure, results: Sequence[Sequence[int]]) -> list[Any]:
        from abl_logic.engines.programs.rehearsal import result_compiler

        if structure not in self._by_result:
            self._make_room()
            self._by_result[structure] = result_compiler(self._ground(structure, None).session, self.limits)
        compiler = self._by_result[structure]
        return for_one_turn(
            lambda result: ("", compiler and compiler.compile(result or compiler.sample)), results
        )

    def _sum(
        self, structure: Structure, atoms: Atoms, fewest: int, most_edges: int
    ) -> tuple[str, "Diagram | None"]:
        """A small diagram shares its sweep with the other examples'. A large one gives way to its table."""
        from abl_logic.engines.sums.narrow import narrow_diagram

        evidence, table, free = self._tabulated(structure, atoms, fewest)
        sizes = [*free, *(len(values) + 2 for values in evidence.values)]
        diagram = narrow_diagram(table, sizes, most_edges)
        kept = {} if diagram else {"table": [each.tolist() for each in table]}
        return notes.written({"evidence": evidence, "obstacle": ""} | kept), diagram

    @cached_property
    def _workshop(self) -> "Workshop":
        from abl_logic.engines.programs.workshop import Workshop

        return Workshop()

    def _make_room(self) -> None:
        if (self._optimisers or self._by_result) and _memory_gb() > self.limits.memory_gb / 4:
            self._optimisers.clear()
            self._by_result.clear()
            gc.collect()


class AspPrograms(GroundPrograms):
    def __init__(self, service: AspService, declarations: Declarations) -> None:
        super().__init__(service.limits)
        self.service, self.declarations = service, declarations

    def names(self, _: object) -> list[Names]:
        supplied = [INPUT, LENGTH, CHOSEN, *label_signatures(self.declarations)]
        return [names_of(self.service.reader.statements, supplied, self.service.constants)]

    def _structure(self, length: int, atoms: Atoms) -> Structure:
        return self.service.reader.structure(self.declarations, length, atoms)

    def _tabulated(
        self, structure: Structure, atoms: Atoms, fewest: int
    ) -> tuple[Evidence, "SumTable", list[int]]:
        halves = self.service.halves(self.declarations.of(structure), structure.length, fewest, atoms)
        if halves.undeclared:
            self._require_externals(structure, atoms, halves.undeclared)
        return *halves.tabulated(), halves.sizes

    def _ground_checked(self, structure: Structure, atoms: Atoms) -> Instance:
        instance = self._ground(structure, atoms)
        if doubtful := instance.undeclared(atoms):
            self._require_externals(structure, atoms, doubtful)
        return instance

    def _ground(self, structure: Structure, atoms: Atoms | None) -> Instance:
        service = self.service
        return Instance(
            service.reader, self.declarations.of(structure), structure.length, service.limits.rules, atoms
        )

    def _require_externals(self, structure: Structure, atoms: Atoms, doubtful: list[str]) -> None:
        """Whether one external is declared may rest on others that are not set, so all are grounded."""
        service, others = self.service, [atom for atom in atoms if atom not in doubtful]
        supplied = supplied_text(self.declarations.of(structure), structure.length, others)
        ground = Grounding(service.reader.statements, supplied, service.limits.rules, strict=False)
        declared = {str(atom.symbol) for atom in ground.control.symbolic_atoms if atom.is_external}
        for atom in sorted(set(doubtful) - declared)[:1]:
            raise InputError(f"the fact {atom} is not an #external of {service.source.path}")


def _memory_gb() -> float:
    import psutil  # Most processes serve one length, and start sooner without it.

    return psutil.Process().memory_info().rss / 2**30
