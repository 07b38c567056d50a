"""The candidate programs that could give the results as often as they occur. No input is read for this."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from abl_logic.data.batch import Batch
from abl_logic.data.rows import Arrays
from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import Value
from abl_logic.knowledge.values import frozen
from abl_logic.languages import AspKB
from abl_logic.languages.asp.modes.candidates import NO_RESULT, Candidates
from abl_logic.languages.asp.modes.cases import LENGTHS, Cases, cases_for, labellings
from abl_logic.training.rules.evidence import WRONG
from abl_logic.wording import listed

_KEPT = 20_000
_GRID_UP_TO, _GRID_CELLS = 1_100, 200_000
_COST_OF_AN_ATOM = 0.5


@dataclass
class Grid:
    """The result of some programs for every labelling of one length, as places in `results` or -1."""

    length: int
    results: list[Value]
    tables: np.ndarray  # [programs, then an axis for each label]; they are the first of the shortlist


class Shortlist:
    """`programs` all differ in what they compute. The highest of their `scores` comes first."""

    def __init__(self, kb: AspKB, batch: Batch) -> None:
        self._kb = kb
        self._shares = {
            length: Counter(map(frozen, batch.results[batch.lengths == length].tolist()))
            for length in np.unique(batch.lengths).tolist()[:LENGTHS]
        }
        self._cases = cases_for(kb, list(self._shares))
        self.candidates = candidates = Candidates(kb, self._cases)
        self.programs, self.scores = self._best(np.arange(len(candidates)))
        if not len(self.programs):
            raise candidates.barren()
        if not any(result in candidates.codes for results in self._shares.values() for result in results):
            seen = dict.fromkeys(result for results in self._shares.values() for result in results)
            raise InputError(
                f"no program that the modes of {kb.name} allow gives any of the results: those are "
                f"{listed(map(repr, seen))}, and the programs give {listed(map(repr, candidates.codes))}"
            )
        self.grid = self._grid()

    def hits(self, places: np.ndarray, batch: Batch, labels: Arrays) -> np.ndarray:
        """[programs, examples]: whether each of these gives the example's result from its labels."""
        order, labels, cases = batch.lengths.argsort(kind="stable"), batch.shown(self._kb, labels), []
        for length in np.unique(batch.lengths).tolist():
            rows = self._kb.layout(length).rows.items()
            cases.append(Cases(length, {g: labels[g][batch.lengths == length, :count] for g, count in rows}))
        results = [*map(frozen, batch.results.tolist())]
        kinds = [*dict.fromkeys(results)]
        found = [self._places(each, kinds) for each in self.candidates.tables(self.programs[places], cases)]
        return np.concatenate(found)[:, order.argsort()] == [*map(kinds.index, results)]

    def _best(self, programs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        candidates, ends = self.candidates, np.cumsum([each.size for each in self._cases])
        mixing = np.random.default_rng(0).integers(2**63, size=ends[-1])
        scores, hashes = [], []
        for tables in candidates.tables(programs, self._cases):
            parts = zip(np.split(tables, ends[:-1], 1), self._shares.values(), strict=False)
            fit = sum(self._fit(part, results) for part, results in parts)
            scores.append(np.where((tables != NO_RESULT).all(1), fit, -np.inf))
            hashes.append(tables @ mixing)
        score = np.concatenate(scores) - _COST_OF_AN_ATOM * candidates.sizes
        shortest = np.sort(np.unique(np.concatenate(hashes), return_index=True)[1])
        shortest = shortest[np.isfinite(score[shortest])]
        best = shortest[np.argsort(-score[shortest].round(6), kind="stable")[:_KEPT]]
        return best, score[best]

    def _fit(self, tables: np.ndarray, results: Counter[Value]) -> np.ndarray:
        """The log-likelihood of the results if all labellings are equally likely.

        They may well not be, so the results count only as many examples as there are cases.
        """
        (programs, cases), kinds = tables.shape, len(results) + 1
        shares = np.array([*results.values()], np.float32) / results.total()
        cells = self._places(tables, list(results)) + 1 + kinds * np.arange(programs)[:, None]
        counts = np.bincount(cells.ravel(), minlength=programs * kinds).reshape(programs, kinds)[:, 1:]
        return cases * np.log(counts.astype(np.float32) * ((1 - WRONG) / cases) + WRONG * shares) @ shares

    def _places(self, tables: np.ndarray, results: list[Value]) -> np.ndarray:
        places = {result: at for at, result in enumerate(results)}
        return np.array([-1, *(places.get(value, -1) for value in self.candidates.codes)], np.int32)[tables]

    def _grid(self) -> Grid | None:
        layouts = [self._kb.layout(length) for length in self._shares]
        layout = next((each for each in layouts if each.labels > 1), layouts[0])
        if (cells := layout.explanations) > _GRID_UP_TO:
            return None
        cases, results = labellings(self._kb, layout.length, None), list(self._shares[layout.length])
        most = (_GRID_CELLS if self.candidates.is_grounded else 10 * _GRID_CELLS) // cells
        found = np.concatenate([*self.candidates.tables(self.programs[:most], [cases])])
        tables = np.full((len(found), *layout.sizes), -1, np.int32)
        tables[:, *layout.join_labels(cases.labels, cases.size).T] = self._places(found, results)
        return Grid(layout.length, results, tables)
