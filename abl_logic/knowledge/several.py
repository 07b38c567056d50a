"""All the results of a complete labelling, where `deduce` insists on one."""

from typing import Any

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.diagram.sweeps import SEVERAL
from abl_logic.engines.engine import Engine, Request, Status
from abl_logic.knowledge.space import Codebook, Examples, NoResult, Space, numbering

_MOST_RESULTS = 1 << 10

Atom = tuple[int, int]
"""A part of the result, and the code of a value."""


class _OutOfBudget(Exception):
    pass


def results_of(space: Space, examples: Examples) -> list[list[Any] | None]:
    """For each example whose variables are all known; None where the budget did not suffice."""
    outcomes = space.deduce(examples)
    found = [
        [each] if not isinstance(each, NoResult) else None if each is NoResult.BUDGET else []
        for each in outcomes
    ]
    for row in (row for row, each in enumerate(outcomes) if each is NoResult.SEVERAL):
        one = examples[np.array([row])]
        with numbering([row]):
            ((route, books, parts),) = space.forwards(one)
        try:
            if not books:
                found[row] = space.several_results(one)
            else:
                codes = _Atoms(route.engine, route.given, parts, examples.budget).fullest(books[0])
                found[row] = books[0].decode_all(codes)
        except _OutOfBudget:
            found[row] = None
    return found


class _Atoms:
    """Those of the results of one labelling."""

    def __init__(self, engine: Engine, given: np.ndarray, parts: int, budget: float) -> None:
        self._engine, self._given, self._parts, self._budget = engine, given, parts, budget

    def fullest(self, book: Codebook) -> np.ndarray:
        """The codes of each set of atoms, one a part, that an answer set holds and that cannot grow.

        A set is new if it has an atom outside each that is known. So the least such sets are kept: each
        either holds, and grows into a new result, or is dropped for good.
        """
        atoms = self._possible(book)
        found: list[frozenset[Atom]] = []
        seeds = [frozenset([atom]) for atom in atoms]
        while seeds := self._holding(seeds):
            result, left = seeds[0], atoms
            while grown := self._holding([result | {atom} for atom in left if atom not in result]):
                left, whole = (
                    [atom for each in grown for atom in each - result],
                    self._holding([result.union(*grown)]),
                )
                result = whole[0] if whole else grown[0]
            found.append(result)
            outside = [seed for seed in seeds if not seed <= result]
            wider = (
                seed | {atom} for seed in seeds if seed <= result for atom in atoms if atom not in result
            )
            seeds = outside + [
                each for each in dict.fromkeys(wider) if not any(map(each.issuperset, outside))
            ]
            if max(len(found), len(seeds) // len(atoms)) > _MOST_RESULTS:
                raise _OutOfBudget
        return self._codes(found)

    def _possible(self, book: Codebook) -> list[Atom]:
        given = self._given.copy()
        given[:, -self._parts :] = FREE
        codes = self._ask("open_values", given)[1][0, -self._parts :].tolist()
        return [
            (part, value)
            for part, code in enumerate(codes)
            for value in (range(1, len(book.values[part]) + 1) if code == SEVERAL else [code] * (code > 0))
        ]

    def _holding(self, sets: list[frozenset[Atom]]) -> list[frozenset[Atom]]:
        if not (sets := [each for each in sets if len(dict(each)) == len(each)]):
            return []
        given = self._given.repeat(len(sets), axis=0)
        given[:, -self._parts :] = self._codes(sets)
        return [each for each, status in zip(sets, self._ask("holds", given)[0], strict=True) if not status]

    def _codes(self, sets: list[frozenset[Atom]]) -> np.ndarray:
        return np.array([[dict(each).get(part, 0) for part in range(self._parts)] for each in sets], np.int32)

    def _ask(self, question: str, given: np.ndarray) -> tuple[np.ndarray, ...]:
        answer = getattr(self._engine.of_rows(np.zeros(len(given), int)), question)(
            Request(given, np.empty((len(given), 0)), self._budget)
        )
        if Status.BUDGET in answer[0]:
            raise _OutOfBudget
        return answer
