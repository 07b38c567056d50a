"""Listing shortcuts by asking the knowledge base, whatever its language and engine."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from abl_logic.diagnosis.cases import Cases
from abl_logic.diagnosis.shortcuts.symbols import Symbols
from abl_logic.engines.diagram.diagram import FREE
from abl_logic.errors import BudgetError

SHOWN_MAPS = 3

# By whether the knowledge base is compiled.
_MAPS_A_STEP = {True: 64, False: 1}
_PRUNING_EXAMPLES = {True: 32, False: 4}
_CANDIDATE_EXAMPLES = 4096

Tests = Sequence[tuple[Cases, np.ndarray]]
"""Examples, and the entry that reads each of their labels."""


class Search:
    """Depth first, an entry at a time. A partial map is dropped once an example cannot be completed.

    `count` and `readings` cover the maps found so far, starting with the identity.
    """

    def __init__(self, symbols: Symbols, tests: Tests, compiled: bool) -> None:
        self._sizes, self._identity = symbols.sizes, np.array(symbols.identity, dtype=np.int32)
        self._tests, self._compiled = tests, compiled
        self._few = [(cases, entries[:_CANDIDATE_EXAMPLES]) for cases, entries in tests]
        # The entries of the simplest examples come first, as those prune soonest.
        simplest = sorted((row for _, entries in self._few for row in map(set, entries.tolist())), key=len)
        rest = [np.unique(entries).tolist() for _, entries in tests]
        self.order = list(dict.fromkeys(entry for row in (*simplest, *rest) for entry in sorted(row)))
        self._whole_a_step = max(1, _CANDIDATE_EXAMPLES // (1 + sum(len(cases) for cases, _ in tests)))
        self._pruning: dict[int, Tests] = {}
        start = self._identity.copy()
        start[self.order] = FREE
        self._stack = [(0, start[None])] if self.order else []
        self.count, self.some = 1, list[list[int]]()
        self.readings = {entry: {symbols.identity[entry]} for entry in self.order}

    @property
    def finished(self) -> bool:
        return not self._stack

    def run(self, deadline: float, most: float = np.inf) -> None:
        """Go on until the deadline, or until more than `most` maps are known."""
        with suppress(BudgetError):
            while self._stack and self.count <= most:
                depth, maps = self._stack[-1]
                if depth == len(self.order):
                    self._note(_passing(maps, self._tests, deadline))
                    self._stack.pop()
                else:
                    longer = self._extended(depth, maps, deadline)
                    self._stack.pop()
                    # Whole maps meet every example, so with many of those they go a few at a time.
                    step = (
                        self._whole_a_step if depth + 1 == len(self.order) else _MAPS_A_STEP[self._compiled]
                    )
                    self._stack += [
                        (depth + 1, longer[at : at + step]) for at in range(0, len(longer), step)
                    ][::-1]

    def _extended(self, depth: int, maps: np.ndarray, deadline: float) -> np.ndarray:
        entry = self.order[depth]
        size = self._sizes[entry]
        longer = maps.repeat(size, axis=0)
        longer[:, entry] = np.tile(np.roll(np.arange(size), -self._identity[entry]), len(maps))
        unchanged = ((longer == FREE) | (longer == self._identity)).all(axis=1)
        changed = _passing(longer[~unchanged], self._pruning_at(depth), deadline)
        return changed if depth + 1 == len(self.order) else np.concatenate([longer[unchanged], changed])

    def _pruning_at(self, depth: int) -> Tests:
        """Of the examples that show the latest entry, those with the fewest labels still open."""
        if depth not in self._pruning:
            tests = []
            for cases, entries in self._few:
                rows = np.flatnonzero((entries == self.order[depth]).any(axis=1))
                still_open = np.isin(entries[rows], self.order[depth + 1 :]).sum(axis=1)
                rows = rows[still_open.argsort(kind="stable")[: _PRUNING_EXAMPLES[self._compiled]]]
                tests.append((cases[rows], entries[rows]))
            self._pruning[depth] = tests
        return self._pruning[depth]

    def _note(self, maps: np.ndarray) -> None:
        self.count += len(maps)
        self.some = [*self.some, *maps[:SHOWN_MAPS].tolist()][:SHOWN_MAPS]
        for entry, values in self.readings.items():
            values.update(maps[:, entry].tolist())


def _passing(maps: np.ndarray, tests: Tests, deadline: float) -> np.ndarray:
    """The maps under which every example can still be right. Most fail early, so few are asked at first."""
    for cases, entries in tests:
        start = 0
        while start < len(cases) and len(maps):
            rows = np.arange(
                start, min(len(cases), start + max(1, min(4 * start, cases.at_once // len(maps))))
            )
            labels = maps[:, entries[rows]].reshape(-1, entries.shape[1])
            read = replace(cases[np.tile(rows, len(maps))], labels=labels)
            right = np.concatenate([batch.query(deadline).holds() for batch in read.batches()])
            maps, start = maps[right.reshape(len(maps), -1).all(axis=1)], start + len(rows)
    return maps
