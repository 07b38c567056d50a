"""The engine for `approximate=True` and for bounds: the solver's, with other ways where its sums are dear.

An example's sums are exact if a quarter of its budget lists its labellings, or if its pieces form a tree.
Otherwise they are estimated by belief propagation or, where there are no pieces, from the best 16 labellings
and up to 512 drawn from the network's probabilities. Under weak constraints they are exact or raise.

Where several pieces read the atoms of a choice rule, they count a labelling once for each of its answer sets.
Bounds hold there too, and the estimate comes from random draws if enough of them are consistent.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from abl_logic.engines.engine import Engine, Request, Status, differenced
from abl_logic.engines.pieces import sampling
from abl_logic.engines.pieces.propagation import Propagation, Survey
from abl_logic.errors import BudgetError

if TYPE_CHECKING:
    from abl_logic.engines.solver.engine import SearchEngine

_CHEAP_LABELS = 1 << 16  # in all the labellings of one example, which then take about 0.2 s to list
_HANDFUL, _MANY = 1 << 6, 1 << 16  # labellings; the latter is for where there are no pieces
_STEP = 0.01  # of a difference: well above what messages leave unsettled
_APPROXIMATE = np.int8(Status.APPROXIMATE)

Ask = Callable[[np.ndarray], tuple[np.ndarray, ...]]


class Approximation(Engine):
    """An example with few consistent labellings is listed. Otherwise pieces pass messages or, where there
    are none, the best labellings and some that are drawn at random stand for all.
    """

    def __init__(self, search: "SearchEngine") -> None:
        super().__init__(search.sizes, search.scored)
        self._search = search

    def best(self, request: Request, k: int) -> tuple[np.ndarray, ...]:
        return self._search.best(request, k)

    def count(self, request: Request, counted: int) -> tuple[np.ndarray, ...]:
        return self._search.count(request, counted)

    def holds(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._search.holds(request)

    def open_values(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._search.open_values(request)

    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        return self._either(
            request,
            lambda rows: self._search.posterior(request[rows]),
            lambda rows: self._estimate(_rest(request)[rows]),
        )

    def covariances(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._either(
            request,
            lambda rows: self._search.covariances(request[rows], direction[rows]),
            lambda rows: self._covary(_rest(request)[rows], direction[rows]),
        )

    def sample(self, request: Request, uniforms: np.ndarray) -> tuple[np.ndarray, ...]:
        def drawn(rows: np.ndarray) -> tuple[np.ndarray, ...]:
            status, choices = zip(
                *(self._draw(_rest(request)[row[None]], uniforms[row]) for row in rows), strict=True
            )
            return np.array(status, np.int8), np.array(choices)

        return self._either(request, lambda rows: self._search.sample(request[rows], uniforms[rows]), drawn)

    def bounds(self, request: Request) -> tuple[np.ndarray, ...]:
        def bounded(rows: np.ndarray) -> tuple[np.ndarray, ...]:
            low, high = np.array([self._bounds(_rest(request)[row[None]]) for row in rows]).T
            return np.where(high > -np.inf, _APPROXIMATE, np.int8(Status.IMPOSSIBLE)), low, high

        return self._either(request, lambda rows: Engine.bounds(self._search, request[rows]), bounded)

    def _either(self, request: Request, *asks: Ask) -> tuple[np.ndarray, ...]:
        """Ask the first about the examples that are cheap to list, and the second about the others."""
        return _by(self._search.listable(request, self._worth_listing), *asks)

    def _worth_listing(self, request: Request) -> list[int]:
        """How many labellings to list for each example before giving up."""
        few = max(_CHEAP_LABELS // self.scored, _HANDFUL)
        if math.prod(self.sizes[: self.scored].tolist()) <= few or not (pieces := self._usable(request)):
            return [_MANY] * len(request)
        return [_worth(survey, pieces.pieces.determined, few) for survey in pieces.surveys(_rest(request))]

    def _usable(self, request: Request) -> Propagation | None:
        found = self._search.propagation if request.around is None else None
        return found if found and found.pieces.complete else None

    def _estimate(self, request: Request) -> tuple[np.ndarray, ...]:
        if not (pieces := self._usable(request)):
            return sampling.estimate(self._search, request)
        return _by(
            self._suit(pieces, request),
            lambda rows: self._propagated(pieces, request[rows]),
            lambda rows: sampling.estimate(self._search, _rest(request)[rows]),
        )

    def _covary(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        def drawn(rows: np.ndarray) -> tuple[np.ndarray, ...]:
            return sampling.estimate(self._search, request[rows], direction[rows])[::2]

        if not (pieces := self._usable(request)):
            return drawn(np.arange(len(request)))
        return _by(
            self._suit(pieces, request),
            lambda rows: differenced(self, pieces.posterior, request[rows], direction[rows], _STEP),
            drawn,
        )

    def _propagated(self, pieces: Propagation, request: Request) -> tuple[np.ndarray, ...]:
        """Messages may settle where nothing is consistent. If no draw found a labelling, the solver must."""
        status, totals, marginals = pieces.posterior(request)
        unseen = [survey.log_count is None for survey in pieces.surveys(request)]
        if len(rows := np.flatnonzero(unseen & (status == _APPROXIMATE))):
            even = np.where(request.weights[rows] > -np.inf, 0, -np.inf)
            found, _, scores = self._search.best(replace(_rest(request)[rows], weights=even), 1)
            rows, found = rows[scores[:, 0] == -np.inf], found[scores[:, 0] == -np.inf]
            status[rows], totals[rows], marginals[rows] = found, -np.inf, 0
        return status, totals, marginals

    def _suit(self, pieces: Propagation, request: Request) -> np.ndarray:
        """Pieces that share a guess count answer sets, not labellings. Draws do better, if they hit."""
        if pieces.pieces.determined:
            return np.ones(len(request), bool)
        rows = np.arange(len(request))[:, None]
        return np.array([not sampling.is_likely(self._search, request[row]) for row in rows], bool)

    def _draw(self, example: Request, uniforms: np.ndarray) -> tuple[int, np.ndarray]:
        """What the pieces leave undrawn is drawn among the solver's labellings."""
        random, found = (
            np.random.default_rng(uniforms[0].view(np.uint64)),
            np.empty((0, self.scored), np.int64),
        )
        if (pieces := self._usable(example)) and self._suit(pieces, example)[0]:
            example = replace(example, budget=example.budget / 2)
            found = pieces.drawn(example, len(uniforms), random)
        if missing := len(uniforms) - len(found):
            status, labellings, scores = sampling.weighted(self._search, example, random)
            if not len(labellings):
                labellings, scores = found, np.zeros(len(found))
            if not len(labellings):
                return status, np.full(uniforms.shape, -1)
            shares = np.exp(scores - scores.max())
            found = np.concatenate([found, random.choice(labellings, missing, p=shares / shares.sum())])
        return Status.APPROXIMATE, found

    def _bounds(self, example: Request) -> tuple[float, float]:
        pieces, low, high = self._search.propagation, -np.inf, np.inf
        deadline = time.monotonic() + example.budget
        if pieces:
            low, high = pieces.bounds(
                example, deadline - example.budget / (3 if pieces.pieces.complete else 1)
            )
        with suppress(BudgetError):  # Under weak constraints there may be no best labelling to be had.
            for least, most in sampling.bounds(self._search, example, deadline):
                low, high = max(low, least), min(high, most)
                if high <= low + 1e-9:
                    break
        return min(low, high), high


def _rest(request: Request) -> Request:
    """With the budget that is left after a try, which takes a quarter."""
    return replace(request, budget=request.budget * 3 / 4)


def _by(first: np.ndarray, *asks: Ask) -> tuple[np.ndarray, ...]:
    """Ask the first about these examples, and the second about the others."""
    if first.all() or not first.any():
        return asks[not first.all()](np.arange(len(first)))
    order = np.argsort(~first, kind="stable").argsort()
    both = (ask(np.flatnonzero(rows)) for ask, rows in zip(asks, (first, ~first), strict=True))
    return tuple(np.concatenate(pair)[order] for pair in zip(*both, strict=True))


def _worth(survey: Survey, determined: bool, few: int) -> int:
    if survey.log_count is None:  # Only the solver can say whether there is any.
        return few
    if survey.log_count > math.log(few):  # An undetermined labelling may have any number of answer sets.
        return 0 if determined else _HANDFUL
    is_settled = determined and survey.exact and survey.log_count < math.log(1.5)
    return 0 if is_settled else 2 * few
