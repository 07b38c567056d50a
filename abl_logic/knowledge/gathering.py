"""The likeliest results, from ever more of the best labellings: for any language and any engine.

A result weighs at least its labellings so far, and at most that and all that have not been seen.
"""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from abl_logic.engines.engine import Request, Status, allowed
from abl_logic.knowledge.matching import merged
from abl_logic.knowledge.part import Part
from abl_logic.knowledge.several import results_of
from abl_logic.knowledge.space import numbering
from abl_logic.knowledge.values import frozen

_FIRST, _GROWTH = 4, 4
_MOST_LABELS = 1 << 22  # over all the labellings of one round, and so for one example
_ROUNDING = 1e-12


class Gathering:
    """For each example its `results`, and their log `masses` over the labellings that were seen.

    `status` says whether they are proved the best k, and `is_whole` whether all labellings were seen.
    """

    def __init__(self, part: Part, scores: np.ndarray, k: int | None, most: int | None) -> None:
        self._part, self._scores, self._k, layout = part, scores, k, part.layout
        size, most = len(scores), min(most or _MOST_LABELS, max(_MOST_LABELS // layout.scored, _FIRST))
        self.results: list[list[Any]] = [[] for _ in range(size)]
        self.status, self.is_whole = np.full(size, Status.BUDGET, np.int8), np.zeros(size, bool)
        self._members: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in range(size)]
        self._known: dict[tuple[int, bytes], list[Any] | None] = {}
        self._are_alike = part.examples.facts is None and part.examples.inputs is None
        self._totals, self._spent = self._all_weight(), np.zeros(size)
        waiting, count = np.arange(size), _FIRST if k else _FIRST**3
        while len(waiting):
            count = min(count, most, layout.explanations + 1)
            step = max(1, _MOST_LABELS // (count * layout.scored))
            waiting = np.concatenate(
                [self._round(waiting[at : at + step], count) for at in range(0, len(waiting), step)]
            )
            waiting, count = waiting[: len(waiting) * (count < most)], count * _GROWTH
        self.masses = np.full((size, max(map(len, self.results), default=0)), -np.inf)
        for row, members in enumerate(self._members):
            self.masses[row, : len(members)] = [np.logaddexp.reduce(weights) for _, weights in members]

    @property
    def agrees(self) -> bool:
        """Whether the masses are certain to be what `log_prob` gives."""
        is_plain = all(isinstance(result, int | str) for mine in self.results for result in mine)
        return is_plain and bool(self.is_whole.all()) and self._part.kb.max_err < 1

    def pull(self, direction: np.ndarray) -> np.ndarray:
        """The derivatives, by the scores, of the product of `masses` with `direction`."""
        found = np.zeros(self._scores.shape)
        for row, at in np.argwhere(direction).tolist():
            choices, weights = self._members[row][at]
            shares = direction[row, at] * np.exp(weights - self.masses[row, at])
            np.add.at(found[row], choices + self._part.layout.offsets, shares[:, None])
        return found

    def _all_weight(self) -> np.ndarray:
        """The log of the weight of all accepted labellings, or of more."""
        part = self._part
        if part.space.is_compiled:
            status, totals, _ = part.ask(
                "posterior", Request(self._scores, self._scores, part.examples.budget)
            )
            if Status.BUDGET not in status:
                return totals
        scores = self._scores if (known := part.examples.known) is None else self._open(known)
        return np.logaddexp.reduceat(scores, part.layout.offsets, axis=1).sum(axis=1)

    def _open(self, known: np.ndarray) -> np.ndarray:
        return np.where(allowed(known, self._part.layout.sizes), self._scores, -np.inf)

    def _round(self, rows: np.ndarray, count: int) -> np.ndarray:
        """Look at the best `count` labellings of these examples. Returns those that need more."""
        budget, start = self._part.examples.budget, time.monotonic()
        scores, part = self._scores[rows], self._part.taking(rows, None)
        status, choices, weights = part.ask(
            "best", Request(scores, scores, budget - self._spent[rows].min()), count
        )
        outcomes, going = self._outcomes(rows, choices, weights), []
        for at, row in enumerate(rows.tolist()):
            found = len(outcomes[at])
            is_cut = status[at] == Status.BUDGET or None in outcomes[at]
            if is_cut and found <= count // _GROWTH and self.results[row]:
                continue  # The last round saw more.
            masses = self._tally(row, outcomes[at], choices[at], weights[at])
            self.is_whole[row] = found < count and not is_cut
            if self.is_whole[row] or (not is_cut and self._is_proved(masses, weights[at], self._totals[row])):
                self.status[row] = Status.OPTIMAL if len(masses) else Status.IMPOSSIBLE
            elif not is_cut:
                going.append(row)
        self._spent[rows] += (took := (time.monotonic() - start) / len(rows))
        return np.array([row for row in going if self._spent[row] + took * _GROWTH < budget], np.int64)

    def _is_proved(self, masses: np.ndarray, weights: np.ndarray, total: float) -> bool:
        """Whether no result could pass one of the best k, even with all the labellings that are unseen."""
        if self._k is None or len(masses) < self._k:
            return False
        left = math.log(max(1 - np.exp(weights - total).sum(), 0) + _ROUNDING) + total
        # Where that is lost in rounding, it helps that none of them weighs more than the last.
        unseen = min(left, weights[-1] + math.log(self._part.layout.explanations))
        following = np.append(masses, -np.inf)[1 : self._k + 1]
        return bool((masses[: self._k] >= np.logaddexp(following, unseen)).all())

    def _outcomes(self, rows: np.ndarray, choices: np.ndarray, weights: np.ndarray) -> list[list[Any]]:
        """For each labelling of each example its results, or None if the budget did not suffice to tell."""
        keys = [
            [(0 if self._are_alike else row, each.tobytes()) for each in mine[theirs > -np.inf]]
            for row, mine, theirs in zip(rows.tolist(), choices, weights, strict=True)
        ]
        new = {
            key: (at, rank)
            for at, mine in enumerate(keys)
            for rank, key in enumerate(mine)
            if key not in self._known
        }
        if new:
            owners, ranks = np.array(list(new.values())).T
            examples = replace(
                self._part.examples[rows[owners]], known=choices[owners, ranks].astype(np.int32)
            )
            with numbering(self._part.places(rows[owners])):
                self._known.update(zip(new, results_of(self._part.space, examples), strict=True))
        return [[self._known[key] for key in mine] for mine in keys]

    def _tally(self, row: int, outcomes: list[Any], choices: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Keep the example's best k results, and return the log masses of all, from the greatest."""
        pairs = [(rank, result) for rank, mine in enumerate(outcomes) for result in mine or ()]
        keys = [frozen(result) for _, result in pairs]
        distinct = dict(zip(reversed(keys), (result for _, result in reversed(pairs)), strict=True))
        results = [distinct[key] for key in dict.fromkeys(keys)]
        places = dict(zip(dict.fromkeys(keys), merged(results, self._part.kb.max_err)[0], strict=True))
        ranks: dict[int, dict[int, None]] = {}
        for (rank, _), key in zip(pairs, keys, strict=True):
            ranks.setdefault(places[key], {})[rank] = None
        groups = [(results[at], list(mine)) for at, mine in ranks.items()]
        masses = np.array([np.logaddexp.reduce(weights[mine]) for _, mine in groups])
        best = [groups[at] for at in np.argsort(-masses, kind="stable")[: self._k]]
        self.results[row] = [result for result, _ in best]
        self._members[row] = [(choices[mine], weights[mine]) for _, mine in best]
        return np.sort(masses)[::-1]
