"""Counting the maps that keep a survey's examples right: by listing them, or as a diagram."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from abl_logic.diagnosis.cases import (
    Cases,
    seconds_left,
    values_of,
)
from abl_logic.diagnosis.inspection import in_child
from abl_logic.diagnosis.shortcuts.backtracking import SHOWN_MAPS, Search, Tests
from abl_logic.diagnosis.shortcuts.found import Shortcuts
from abl_logic.diagnosis.shortcuts.paths import Paths
from abl_logic.diagnosis.shortcuts.readings import Readings
from abl_logic.diagnosis.shortcuts.symbolic import Demand, all_shortcuts
from abl_logic.diagnosis.shortcuts.symbols import Symbols
from abl_logic.diagnosis.shortcuts.whole import diagrams, whole_of
from abl_logic.diagnosis.survey import Survey
from abl_logic.engines.diagram.diagram import FREE
from abl_logic.errors import BudgetError
from abl_logic.knowledge import KnowledgeBase

_MOST_ENTRIES = 2000
_WORTH_LISTING = 200  # maps; beyond that a diagram of them is quicker
_CHILD_SECONDS = 0.5  # about what starting on that diagram costs


class MapCount:
    """`lengths` are given if all examples are meant, of which the survey may hold only a sample."""

    def __init__(
        self, kb: KnowledgeBase, survey: Survey, lengths: Sequence[int] | None, deadline: float
    ) -> None:
        self._kb, self._deadline = kb, deadline
        self._symbols = symbols = Symbols(kb, lengths or [each.length for each in survey.cases], survey.cases)
        self.found, self._readings = Shortcuts(), dict[int, set[int]]()
        compiled = all(kb.space(length).is_compiled for length in symbols.first_entries)
        everything = bool(lengths) and compiled and symbols.plain  # can be asked about without being listed
        tests = list(zip(survey.cases, symbols.entries, strict=True))
        if not everything:
            tests = [self._without_isolated(*each) for each in tests]
        covered = self._search(tests, everything, survey.complete, compiled) or survey.complete
        proved_alone = self.found.finished and not self.found.log10_count and symbols.all_shown
        if not (covered or proved_alone):
            self.found.sample = sum(map(len, survey.cases))
            self.found.finished &= self.found.sample > 0
        tally = Readings(kb)
        for entry, read_as in self._readings.items():
            tally.add(symbols.names[entry], [symbols.identity[entry]], read_as)
        tally.fill(self.found, symbols.plain)
        if self.found.sample is not None:
            self.found.unseen = {}

    def _without_isolated(self, cases: Cases, entries: np.ndarray) -> tuple[Cases, np.ndarray]:
        """An example that shares no symbol may be read as any labelling that fits it, so they are counted."""
        isolated = np.flatnonzero((self._symbols.uses[entries] == 1).all(axis=1))
        alike = defaultdict(list)
        for row in isolated.tolist():
            alike[repr((cases.results[row], cases.facts is None or cases.facts[row]))].append(row)
        left = np.ones(len(cases), dtype=bool)
        with suppress(BudgetError):
            for rows in alike.values():
                query = cases[rows[:1]].unlabelled().query((time.monotonic() + self._deadline) / 2)
                (count,) = query.count()
                fitting = query.posterior(query.layout.even_scores(), exact=True)
                shares = [
                    row for each in fitting.marginals.values() for row in each.reshape(-1, each.shape[-1])
                ]
                for column, share in zip(entries[rows].T.tolist(), shares, strict=True):
                    read_as = set(np.flatnonzero(share).tolist())
                    self._readings |= {entry: read_as or {0} for entry in column}
                self.found.factors[count] += len(rows)
                left[rows] = False
        return cases[left], entries[left]

    def _search(self, tests: Tests, everything: bool, complete: bool, compiled: bool) -> bool:
        """Whether the maps were found for all examples, whichever are in `tests`."""
        symbols, tests = self._symbols, [each for each in tests if each[1].size]
        if tests and len(symbols.sizes) > _MOST_ENTRIES:
            self.found.finished = False
            self._readings |= {
                at: {symbols.identity[at]} for _, each in tests for at in np.unique(each).tolist()
            }
            return False
        search = Search(symbols, tests, compiled)
        if compiled:
            now = time.monotonic()
            turn = max(_CHILD_SECONDS, (self._deadline - now) / 5)
            search.run(min(now + turn, self._deadline), _WORTH_LISTING)
            proved = complete or (search.count == 1 and symbols.all_shown)
            if not search.finished or (everything and not proved):
                with suppress(BudgetError):
                    self._by_diagram(tests, everything)
                    return everything
        search.run(self._deadline)
        self.found.finished = search.finished
        self._note(search.count, search.readings, search.some)
        return False

    def _by_diagram(self, tests: Tests, everything: bool) -> None:
        kb, symbols, demands = self._kb, self._symbols, []
        for cases, entries in tests:
            # A few examples rule out most maps, which leaves less to do for all the others together.
            rows = np.argsort([len(set(row)) for row in entries.tolist()], kind="stable")[
                : 32 if everything else None
            ]
            for mine, diagram, given in diagrams(cases[rows].query(self._deadline)):
                demands += [Demand(diagram, *pair) for pair in zip(given, entries[rows][mine], strict=True)]
        # Examples that set facts or lack a result are not among all examples.
        usual = all(
            cases.facts is None and (not kb.has_result or None not in cases.results.tolist())
            for cases, _ in tests
        )
        wholes = []
        for length, entries in symbols.first_entries.items() if symbols.plain and usual else ():
            whole = whole_of(kb, length)
            wholes.append(Demand(whole.diagram, whole.given, entries, whole.parts))
        demands, wholes = (demands + wholes, []) if everything else (demands, wholes)
        seconds = 0.7 * seconds_left(self._deadline)
        work = partial(
            all_shortcuts, symbols.sizes, symbols.identity, demands, wholes, kb.limits.nodes, seconds
        )
        if not (answer := in_child(kb, work, "counting shortcuts", seconds_left(self._deadline))):
            raise BudgetError("the diagram of shortcuts is too large")
        maps, read = answer
        anything, readings = np.full(len(symbols.sizes), FREE), {}
        paths, nodes = Paths(maps, anything), {0}
        for entry in paths.order:
            readings[entry] = {value for node in nodes for value in paths.options(node)}
            nodes = {child for node in nodes for child in paths.options(node).values()}
        some = islice(
            (each for each in _near(paths, symbols.identity) if each != symbols.identity), SHOWN_MAPS
        )
        self._note(maps.assignments(anything, len(anything)), {at: readings[at] for at in read}, some)

    def _note(self, count: int, readings: Mapping[int, set[int]], some: Iterable[list[int]]) -> None:
        symbols = self._symbols
        self.found.factors[count] += 1
        self._readings |= readings
        for each in some if symbols.plain else ():
            changes: dict[str, dict[Any, Any]] = {}
            for name, true, read in zip(symbols.names, symbols.identity, each, strict=True):
                if true != read:
                    values = values_of(self._kb, name)
                    changes.setdefault(name, {})[values[true]] = values[read]
            self.found.some.append(changes)


def _near(maps: Paths, identity: list[int]) -> Iterator[list[int]]:
    """The maps, starting with those that keep the first entries as they are."""
    stack: list[tuple[int, list[int]]] = [(0, [])]
    while stack:
        node, start = stack.pop()
        if len(start) == len(identity):
            yield start
            continue
        options = sorted(maps.options(node).items(), key=lambda pair: pair[0] == identity[len(start)])
        stack += [(child, [*start, value]) for value, child in options]
