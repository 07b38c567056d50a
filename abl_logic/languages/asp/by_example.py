"""The labellings of examples whose facts give each its own program."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.programs.forest import Forest
from abl_logic.engines.programs.library import NOT_COMPILED, Shelf
from abl_logic.engines.solver.engine import SearchEngine
from abl_logic.engines.sums.engine import SumEngine
from abl_logic.knowledge.layout import Layout
from abl_logic.knowledge.matching import are_of_one_kind
from abl_logic.knowledge.space import ExampleError, Examples, Forward, Route, Space, numbering
from abl_logic.languages.asp.observations import Observations, UnknownPart
from abl_logic.languages.asp.programs import Entry, Programs
from abl_logic.languages.asp.service import Effort
from abl_logic.languages.asp.space import AspSpace, deduced

_SIMPLE = {int, str, bool, type(None)}
_MOST_SOLVERS = 256
_BYTES_A_SLOT = 80  # about what the engine of a sum keeps

Piece = tuple[np.ndarray | None, Space, Examples]


class ByExample(Space):
    """`whole` is the file's program with no `#defined` facts, if it has one.

    Where it `is_preferred`, it answers the batches that set only its externals. Otherwise it is the solver
    for those of them that do not compile.
    """

    _of_length: "ByExample | None" = None  # the one that speaks for all layouts of its length

    def __init__(
        self,
        programs: Programs,
        layout: Layout,
        whole: Space | None,
        effort: Effort,
        *,
        is_preferred: bool,
    ) -> None:
        self._programs, self.layout, self.whole, self._effort = programs, layout, whole, effort
        self._preferred, self._has_result = whole if is_preferred else None, programs.declarations.has_result
        self.is_compiled = whole.is_compiled if whole and is_preferred else bool(effort.nodes)
        self._solvers: dict[object, AspSpace] = {}  # Each keeps its pieces, and what it has listed.
        self.advice = whole.advice if whole else ""
        self.reason = "each example's program is compiled"
        if not effort.nodes:
            self.reason = "the solver answers, because it was asked to"
        elif self._preferred:
            self.reason += f" where it has #defined facts; without, {self._preferred.reason}"
        elif whole:
            self.reason += whole.reason.replace(
                "the solver answers, because", ", because as a whole"
            ).lstrip()

    def of(self, layout: Layout) -> Space:
        own = ByExample(self._programs, layout, None, self._effort, is_preferred=False)
        own._of_length = self
        return own

    def prepare(self, facts: Sequence[Any]) -> None:
        if not self.is_whole(facts):
            list(self._pieces(Examples(len(facts), None, facts, None, 0)))

    @property
    def observations(self) -> Observations:
        """Those of an example with no facts."""
        if isinstance(self._preferred, AspSpace):
            return self._preferred.observations
        return self._programs.entries(self.layout.structure, [()], self._effort)[1][0].observations

    def is_whole(self, facts: Any) -> bool:
        """Whether the one program for all examples takes these."""
        if not self._preferred or facts is None:
            return bool(self._preferred)
        return self._preferred.takes(facts)

    def route(self, examples: Examples) -> list[Route]:
        if self._preferred and self.is_whole(examples.facts):
            with suppress(UnknownPart):
                return self._preferred.route(examples)
        routes = []
        for rows, space, some in self._pieces(examples):
            with numbering(rows):
                routes.append(space.route(some)[0]._replace(rows=rows))
        return routes

    def forwards(self, examples: Examples) -> list[Forward]:
        if self._preferred and self.is_whole(examples.facts):
            return self._preferred.forwards(examples)
        found = []
        for rows, space, some in self._pieces(examples):
            with numbering(rows):
                (forward,) = space.forwards(some)
            found.append(forward._replace(route=forward.route._replace(rows=rows)))
        return found

    def several_results(self, example: Examples) -> list[Any] | None:
        assert self._preferred  # Every other program has a codebook.
        return self._preferred.several_results(example)

    def deduce(self, examples: Examples) -> list[Any]:
        if self._preferred and self.is_whole(examples.facts):
            return self._preferred.deduce(replace(examples, results=None))
        results: list[Any] = [None] * examples.size
        for rows, space, some in self._pieces(examples):
            with numbering(rows):
                found = space.deduce(some)
            if rows is None:
                return found
            for row, result in zip(rows.tolist(), found, strict=True):
                results[row] = result
        return results

    def _pieces(self, examples: Examples) -> Iterator[Piece]:
        programs, facts = self._programs, examples.facts
        if (
            isinstance(self.whole, AspSpace)
            and self.whole.observations.evidence.keys
            and not programs.declarations.defined
        ):
            self.whole.route(examples)  # Only it can tell a misspelt part from one that the facts rule out.
        facts = [()] * examples.size if facts is None else facts
        shelf, entries = programs.entries(self.layout.structure, facts, self._effort)
        numbers = np.fromiter(map(attrgetter("number"), entries), np.int64, len(entries))
        if numbers.min(initial=0) != NOT_COMPILED:
            yield None, _Compiled(self.layout, shelf.forest, numbers, entries, self._has_result), examples
            return
        if examples.check_kinds and examples.results is not None:
            examples = replace(examples, check_kinds=are_of_one_kind(examples.results))
        if len(rows := np.flatnonzero(numbers != NOT_COMPILED)):
            ready = [entries[row] for row in rows.tolist()]
            yield (
                rows,
                _Compiled(self.layout, shelf.forest, numbers[rows], ready, self._has_result),
                examples[rows],
            )
        sharing: dict[int, list[int]] = {}
        for row in np.flatnonzero(numbers == NOT_COMPILED).tolist():
            is_external = False
            if not entries[row].table:
                self._give_up(row, entries[row])
                is_external = bool(self.whole and not self._preferred and self.whole.takes([facts[row]]))
            sharing.setdefault(0 if is_external else id(entries[row]), []).append(row)
        for key, members in sharing.items():
            some = examples[np.array(members)]
            mine = None if len(members) == examples.size else np.array(members)
            if self.whole and not key:
                yield mine, self.whole, some
            else:
                yield mine, self._alone(shelf, entries[members[0]]), replace(some, facts=None)

    def _give_up(self, row: int, entry: Entry) -> None:
        if self._programs.requested_engine == "compiled":
            raise ExampleError(
                row, f"its program does not compile: {entry.obstacle}. The auto engine takes it"
            )
        for space in self, self._of_length:
            if space and space.is_compiled:
                space.is_compiled, space.advice = (
                    False,
                    '; or load with engine="compiled", which tries harder',
                )
                space.reason = f"the solver answers for some examples, because {entry.obstacle}"

    def _alone(self, shelf: Shelf, entry: Entry) -> AspSpace:
        """For a program with no diagram: its sum's convolutions, or a solver."""
        layout, observations = self.layout, entry.observations
        key = layout.structure, entry.atoms, observations
        if space := shelf.derived.get(key) or self._solvers.get(key):
            return space
        sizes = np.array([*layout.sizes, *observations.sizes], dtype=np.int64)
        if entry.table:
            shelf.charge(_BYTES_A_SLOT * int(sizes.sum()))
            summing = SumEngine(entry.table, sizes, layout.scored)
            return shelf.derived.setdefault(
                key, AspSpace(layout, observations, summing, "", self._has_result)
            )
        engine = SearchEngine(
            self._programs.pool.runner(layout.structure, entry.atoms),
            sizes,
            layout.scored,
            self._programs.limits.labellings,
            listing=observations.evidence.weak,
            splitting=self._programs.limits,
        )
        if len(self._solvers) >= _MOST_SOLVERS:
            self._solvers.clear()
        self._solvers[key] = AspSpace(layout, observations, engine, entry.obstacle, self._has_result)
        return self._solvers[key]


class _Compiled(Space):
    """For one batch. It has as many parts as its examples have at most."""

    is_compiled, reason = True, ""

    def __init__(
        self, layout: Layout, forest: Forest, numbers: np.ndarray, entries: list[Entry], has_result: bool
    ) -> None:
        self.layout, self._entries, self._has_result = layout, entries, has_result
        self._observations: list[Observations] = list(map(attrgetter("observations"), entries))
        self._parts = max(map(attrgetter("parts"), self._observations), default=0)
        # No sweep reads how many values a part has.
        self._engine = forest.engine(
            numbers, np.append(layout.sizes, [1] * self._parts).astype(np.int64), layout.scored
        )

    def route(self, examples: Examples) -> list[Route]:
        scored = self.layout.scored
        given = np.zeros((examples.size, scored + self._parts), np.int32)
        given[:, :scored] = FREE if examples.known is None else examples.known
        if examples.results is not None and not self._look_up(examples.results, given[:, scored:]):
            Observations.encode_each(
                self._observations, examples.results, given[:, scored:], examples.check_kinds
            )
        return [Route(None, self._engine, given)]

    def forwards(self, examples: Examples) -> list[Forward]:
        return [Forward(self.route(examples)[0], [*self._observations], self._parts)]

    def deduce(self, examples: Examples) -> list[Any]:
        (route,) = self.route(examples)
        return deduced(route, self._parts, self._observations, examples.budget, self._has_result)

    def _look_up(self, results: Any, parts: np.ndarray) -> bool:
        """The usual results, with no Python for each. False for anything odd."""
        results = results.tolist() if hasattr(results, "tolist") else results
        if self._parts != 1 or not {*map(type, results)} <= _SIMPLE:
            return False
        codes = list(map(dict.get, map(attrgetter("codes"), self._entries), results))
        if None in codes:
            return False
        parts[:, 0] = codes
        return True
