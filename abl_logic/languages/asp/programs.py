"""The programs that an ASP file makes with its examples' facts: from the library, or built on all cores."""

import json
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from abl_logic.engines.programs.forest import Forest, Tree
from abl_logic.engines.programs.library import Built, Library, Program, Shelf
from abl_logic.engines.solver.pool import Pool
from abl_logic.engines.sums.table import SumTable
from abl_logic.engines.worker import cores
from abl_logic.errors import AblError, InputError
from abl_logic.forks import ProcessLock
from abl_logic.knowledge.space import ExampleError, listed_facts
from abl_logic.knowledge.structure import Structure
from abl_logic.languages.asp import notes
from abl_logic.languages.asp.cache import compiler_fingerprint
from abl_logic.languages.asp.facts import FactReader, Facts
from abl_logic.languages.asp.instance import Evidence
from abl_logic.languages.asp.observations import Observations
from abl_logic.languages.asp.service import Effort

if TYPE_CHECKING:
    from abl_logic.languages.asp.compiling import CompilingKB

_TASKS_A_CORE = 256

_fetching = ProcessLock()


class Entry(NamedTuple):
    """All that a query needs of one example's program."""

    number: int  # in the forest, or NOT_COMPILED
    observations: Observations
    codes: dict[Any, int]  # of a whole result
    atoms: tuple[str, ...]
    obstacle: str  # why it is not compiled
    table: SumTable | None  # of a long sum, in place of a diagram


class Programs:
    def __init__(self, kb: "CompilingKB", pool: Pool, *origin: object) -> None:
        """It does not keep `kb`, whose processes are to end as soon as nothing refers to it."""
        self.name, self.pool, self._max_err, self.limits = kb.name, pool, kb.max_err, kb.limits
        self.declarations, self.requested_engine = kb.declarations, kb.requested_engine
        origin = compiler_fingerprint(), kb.fingerprint, kb.limits.rules, *origin
        self.library = Library(repr(origin), kb.limits.cache_gb * 2**30)

    @cached_property
    def reader(self) -> FactReader:
        return FactReader(self.name, self.pool.share("names", (), [None], "grounding")[0])

    def observations(self, evidence: Evidence) -> Observations:
        return Observations(evidence, self.name, self._max_err)

    def entries(
        self, structure: Structure, facts: Sequence[Any], effort: Effort
    ) -> tuple[Shelf, list[Entry]]:
        shelf = self.library.shelf()
        return shelf, self._each(shelf, "program", (structure, effort), facts, partial(self._entry, shelf))

    def structures(self, length: int, facts: Sequence[Any]) -> list[Structure]:
        """Equal ones are one object."""
        shelf = self.library.shelf()

        def structure(program: Program, _: Facts) -> Structure:
            return _derived(shelf, program.note, lambda: notes.read_structure(program.note))

        return self._each(shelf, "structure", (length,), facts, structure)

    def of_results(self, structure: Structure, results: list[list[int]]) -> tuple[Forest, list[int]]:
        """The whole program's diagrams for these results. That for [] says if it is worth asking."""

        def build(places: list[int]) -> list[Built]:
            built: dict[int, Built] = {}
            with suppress(AblError):  # Out of time or memory.
                while waiting := [at for at in places if at not in built][: cores() * _TASKS_A_CORE]:
                    replies = self.pool.share(
                        "results", (structure,), [results[at] for at in waiting], "compiling"
                    )
                    built |= {at: _built(reply) for at, reply in zip(waiting, replies, strict=True) if reply}
            return [built.get(at, Built("", None, lasting=False)) for at in places]

        shelf, prefix = self.library.shelf(), repr(("result", structure, self.limits.nodes))
        with _fetching():
            programs = self.library.fetch(shelf, [f"{prefix}{result}" for result in results], build)
        return shelf.forest, [program.number for program in programs]

    def _each(
        self,
        shelf: Shelf,
        what: str,
        about: tuple[Any, ...],
        facts: Sequence[Any],
        derive: Callable[[Program, Facts], Any],
    ) -> list[Any]:
        """What is derived from each example's program. Where all are known, no Python runs for any."""
        known = _derived(shelf, (what, about), dict)
        facts = listed_facts(facts)
        with suppress(KeyError, TypeError):
            return list(map(known.__getitem__, map(tuple, facts)))
        given = [tuple(map(str, atoms)) for atoms in facts]
        with _fetching():
            firsts: dict[tuple[str, ...], int] = {}
            for row, atoms in enumerate(given):
                if atoms not in known:
                    firsts.setdefault(atoms, row)
            rows, prefix = list(firsts.values()), repr((what, about))
            read = [_about(row, self.reader.canonical, given[row]) for row in rows]

            def build(places: list[int]) -> list[Built]:
                return self._build(what, about, [(rows[at], read[at], given[rows[at]]) for at in places])

            programs = self.library.fetch(shelf, [prefix + "\n".join(each.atoms) for each in read], build)
            for row, program, mine in zip(rows, programs, read, strict=True):
                known[given[row]] = _about(row, derive, program, mine)
                shelf.charge(sum(map(len, given[row])) + 60 * len(given[row]))
        return list(map(known.__getitem__, given))

    def _entry(self, shelf: Shelf, program: Program, facts: Facts) -> Entry:
        aliases = facts.aliases if facts.has_alias(program.note) else {}

        def observations() -> Observations:
            evidence = notes.read_evidence(json.loads(program.note)["evidence"])
            values = [[aliases.get(value, value) for value in part] for part in evidence.values]
            if any(len(set(part)) < len(part) for part in values):
                raise InputError(f"its results must differ, but some are equal in Python: {values}")
            shelf.charge(20 * len(program.note))
            return self.observations(replace(evidence, values=values))

        def entry() -> Entry:
            mine = _derived(shelf, (program.note, *aliases.values()), observations)
            shelf.charge(sum(map(len, facts.atoms)) + 60 * len(facts.atoms))
            note = json.loads(program.note) if program.number < 0 else {}
            table = SumTable.of(note["table"]) if "table" in note else None
            return Entry(program.number, mine, mine.whole_codes, facts.atoms, note.get("obstacle", ""), table)

        return _derived(shelf, (program, facts.atoms, *aliases.values()), entry)

    def _build(
        self, what: str, about: tuple[Any, ...], examples: list[tuple[int, Facts, tuple[str, ...]]]
    ) -> list[Built]:
        built: dict[int, Built] = {}
        waiting = list(range(len(examples)))
        while waiting:
            some, waiting = waiting[: cores() * _TASKS_A_CORE], waiting[cores() * _TASKS_A_CORE :]
            try:
                replies = self.pool.share(what, about, [examples[at][1].atoms for at in some], "grounding")
            except AblError:  # A process was lost, and only trying each alone can tell to which.
                replies = [self._alone(what, about, *examples[at]) for at in some]
            for at, reply in zip(some, replies, strict=True):
                if isinstance(reply, AblError):
                    raise self._error(what, about, examples[at][0], examples[at][2], reply)
                if reply is not None:
                    built[at] = _built(reply)
            waiting[:0] = [at for at in some if at not in built]
        return [built[at] for at in range(len(examples))]

    def _alone(
        self, what: str, about: tuple[Any, ...], row: int, facts: Facts, given: tuple[str, ...]
    ) -> Any:
        """With a limit for grounding, and another for compiling."""
        compiles = what == "program"
        ground = (about[0], Effort(0, 0)) if compiles else about
        try:
            (reply,) = self.pool.share(what, ground, [facts.atoms], "grounding")
        except AblError as error:
            raise ExampleError(row, str(error)) from None
        if isinstance(reply, AblError):
            raise self._error(what, about, row, given, reply)
        try:
            return self.pool.share(what, about, [facts.atoms], "compiling")[0] if compiles else reply
        except AblError as error:
            obstacle = str(error).removeprefix(f"{self.name}: ")
            return json.dumps(json.loads(reply[0]) | {"obstacle": obstacle}), None, False

    def _error(
        self, what: str, about: tuple[Any, ...], row: int, given: tuple[str, ...], error: AblError
    ) -> ExampleError:
        """In the example's own names."""
        if Facts.has_alias(str(error)):
            (again,) = self.pool.share(what, about, [self.reader.as_given(given).atoms], "grounding")
            error = again if isinstance(again, AblError) else error
        return ExampleError(row, str(error))


def _built(reply: tuple[Any, ...]) -> Built:
    return Built(reply[0], reply[1] and Tree.of(reply[1]), *reply[2:])


def _derived(shelf: Shelf, key: Hashable, make: Callable[[], Any]) -> Any:
    if (found := shelf.derived.get(key)) is None:
        shelf.charge(0)
        found = shelf.derived.setdefault(key, make())
    return found


def _about(row: int, work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    except InputError as error:
        raise ExampleError(row, str(error)) from None
