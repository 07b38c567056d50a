"""The likeliest results of a query's examples, on arrays.

A result in one piece has all its values summed at once. One in parts is searched for, by its engine if that
can, and otherwise among the best labellings; what is found is then summed as `log_prob` would.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from abl_logic.engines.engine import Request, Status, status_of
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.gathering import Gathering
from abl_logic.knowledge.layout import Arrays
from abl_logic.knowledge.part import Part
from abl_logic.knowledge.query import Query
from abl_logic.knowledge.space import Forward
from abl_logic.knowledge.unknowns import Derivatives, Prior
from abl_logic.knowledge.values import plain

_MOST_CODES = 1 << 18  # parts, over all the results that are listed for one example
_FIRST_K, _GROWTH = 64, 16
_NUMBERS_AT_ONCE = 1 << 21
_FEW_LABELLINGS = 1 << 14  # So many are quickly listed.
_QUICK, _ROUGH = 1 << 6, 1 << 10  # labellings that are gathered for a quick answer, and for an estimate
_ROUNDING = 1e-6


@dataclass(slots=True)
class Found:
    """Results for some examples of a part, a column each, in no order."""

    rows: np.ndarray  # in the part
    status: np.ndarray
    log_probs: np.ndarray  # [examples, columns]; -inf where there is no result
    results: Sequence[Sequence[Any]]  # by example and column
    pull: Callable[[np.ndarray], np.ndarray]  # from a direction like `log_probs` to the numbers' derivatives
    ranks: np.ndarray | None = None  # what to sort by, if that is not `log_probs`


class Inference:
    """`log_probs` has a row for each example and a column for each of its `results`, in no order.

    With `quick`, a solver only looks at a few labellings, and sums over no more unless that is cheap. An
    `OPTIMAL` status then vouches for the results alone.
    """

    def __init__(self, query: Query, probs: Arrays, log: bool, k: int | None, quick: bool = False) -> None:
        self._query, self._probs, self._log, self.k = query, probs, log, k
        self._found = [list(_Finder(part, query.cut(probs, part), log, k, quick)) for part in query.parts]
        pieces = [(part, each) for part, some in zip(query.parts, self._found, strict=True) for each in some]
        if len(pieces) == 1:
            found = pieces[0][1]
            self.status, self.log_probs, self.results = found.status, found.log_probs, found.results
            self._ranks = found.log_probs if found.ranks is None else found.ranks
            return
        shape = query.size, max((each.log_probs.shape[1] for _, each in pieces), default=0)
        self.status, results = np.empty(query.size, np.int8), np.empty(query.size, object)
        self.log_probs, self._ranks = np.full(shape, -np.inf), np.full(shape, -np.inf)
        for part, found in pieces:
            rows, width = part.places(found.rows), found.log_probs.shape[1]
            self.status[rows], self.log_probs[rows, :width] = found.status, found.log_probs
            self._ranks[rows, :width] = found.log_probs if found.ranks is None else found.ranks
            results[rows] = np.fromiter(found.results, object, len(rows))
        self.results = results.tolist()

    @classmethod
    def of_scores(cls, query: Query, scores: Arrays, k: int | None, quick: bool = False) -> Self:
        """From log-probabilities in the form that a `Query` takes."""
        probs = {group: rows[..., 1] if group == ATTRIBUTES else rows for group, rows in scores.items()}
        return cls(query, probs, True, k, quick)

    def ranked(self) -> Iterator[tuple[list[Any], list[float]]]:
        """Each example's results from the likeliest, and their log-probabilities."""
        columns, counts = self.order
        log_probs = np.take_along_axis(self.log_probs, columns, 1).tolist()
        for results, mine, theirs, count in zip(
            self.results, columns.tolist(), log_probs, counts, strict=True
        ):
            yield [plain(results[column]) for column in mine[:count]], theirs[:count]

    def log_accepted(self) -> np.ndarray:
        """For each example, log P(the constraints hold); NaN where that is not cheap."""
        totals = np.full(self._query.size, np.nan)
        for part in self._query.parts:
            if _is_cheap(part):
                numbers = part.numbers(self._query.cut(self._probs, part), self._log)
                status, found, _ = part.ask_in_form("gradient", numbers, part.layout.forms[self._log], None)
                totals[part.places(np.arange(len(found)))] = np.where(status == Status.BUDGET, np.nan, found)
        return totals

    @cached_property
    def order(self) -> tuple[np.ndarray, list[int]]:
        """Each example's columns from the likeliest, and how many of them are results."""
        columns = _best(self._ranks, self.k)
        return columns, (np.take_along_axis(self.log_probs, columns, 1) > -np.inf).sum(axis=1).tolist()

    def pull(self, direction: np.ndarray, priors: Sequence[Prior]) -> Derivatives:
        """The derivatives of the product of `log_probs` with `direction`."""
        query, direction, by_part = self._query, np.where(self.log_probs > -np.inf, direction, 0.0), []
        for part, some in zip(query.parts, self._found, strict=True):
            flat = np.zeros((part.examples.size, len(part.layout.forms[0].slots)))
            for found in some:
                flat[found.rows] = found.pull(direction[part.places(found.rows), : found.log_probs.shape[1]])
            by_part.append(part.derivatives(flat, query.cut(self._probs, part), self._log, priors))
        return query.like(self._probs, by_part)


class _Finder:
    """For the examples of one part."""

    def __init__(self, part: Part, probs: Arrays, log: bool, k: int | None, quick: bool) -> None:
        self._part, self._k, self._quick = part, k, quick
        self._numbers, self._form = part.numbers(probs, log), part.layout.forms[log]

    def __iter__(self) -> Iterator[Found]:
        examples = self._part.examples
        for forward in self._part.space.forwards(examples) if examples.size else ():
            rows = np.arange(examples.size) if forward.route.rows is None else forward.route.rows
            if not self._part.kb.has_result:
                found, left = self._summed(rows, [[None]] * len(rows))
            elif not forward.books or not self._is_worth_asking(forward):
                found, left = None, None
            else:
                found, left = (self._spread if forward.parts == 1 else self._searched)(rows, forward)
            if found and left is None:
                yield found
            elif found and left is not None and not left.all():
                yield _only(found, np.flatnonzero(~left))
            if not found or left is not None:
                yield self._gathered(rows if left is None else rows[left])

    def _is_worth_asking(self, forward: Forward) -> bool:
        """A solver sums each result by listing its labellings, so for one result it had better search."""
        every = self._k is None or self._part.examples.approximate
        return forward.route.engine.is_compiled or _is_small(self._part) or (every and not self._quick)

    def _request(self, rows: np.ndarray, forward: Forward) -> Request:
        numbers = self._numbers if forward.route.rows is None else self._numbers[rows]
        return Request(forward.route.given, numbers, self._part.examples.budget, None, None, True)

    def _spread(self, rows: np.ndarray, forward: Forward) -> tuple[Found | None, np.ndarray | None]:
        """Like the next two, it also says which examples are left to do, if any are."""
        engine, books, request = forward.route.engine, forward.books, self._request(rows, forward)
        engine = engine.approximating() if self._part.examples.approximate else engine
        results = [book.results for book in books]
        codes = range(books[0].first, books[0].first + max(map(len, results)))
        if not codes:
            return None, None
        if (possible := engine.possible_codes(codes)) != codes:
            results = [mine[possible.start - codes.start : possible.stop - codes.start] for mine in results]
            codes = possible
        status, log_probs = engine.spread(request, self._form, codes)
        results *= len(rows) // len(results)
        if not books[0].agrees:
            columns = _best(log_probs, self._k)
            ranks = np.take_along_axis(log_probs, columns, 1)
            chosen = zip(results, columns.tolist(), ranks.tolist(), strict=True)
            listed = [
                [mine[a] for a, r in zip(at, its, strict=True) if r > -np.inf] for mine, at, its in chosen
            ]
            return self._summed(rows, listed)
        pull = partial(engine.spread_back, request, self._form, codes, log_probs)
        return Found(rows, status, log_probs, results, pull), _any(status == Status.BUDGET.value)

    def _searched(self, rows: np.ndarray, forward: Forward) -> tuple[Found | None, np.ndarray | None]:
        request, books = self._request(rows, forward).as_scores(self._form), forward.books
        most = min(self._k or math.inf, max(_MOST_CODES // max(forward.parts, 1), _FIRST_K))
        k = int(min(most, _FIRST_K))
        while True:
            if not (answer := forward.route.engine.likeliest(request, forward.parts, k)):
                return None, None
            status, codes, scores = answer
            is_full = (scores > -np.inf).all(axis=1)
            if k == most or not is_full.any():
                break
            k = int(min(most, k * _GROWTH))
        if k != self._k:
            status[is_full] = Status.BUDGET
        # A labelling that gives no part any value has no result, and the next best has to take its place.
        is_blank = (~codes.any(axis=2) & (scores > -np.inf)).any(axis=1)
        scores = np.where(codes.any(axis=2), scores, -np.inf)
        order = _best(scores, None)
        codes, scores = np.take_along_axis(codes, order[..., None], 1), np.take_along_axis(scores, order, 1)
        counts, books = (scores > -np.inf).sum(axis=1).tolist(), books * (len(rows) // len(books))
        listed = [
            book.decode_all(mine[:count]) for book, mine, count in zip(books, codes, counts, strict=True)
        ]
        found, left = self._summed(rows, listed)
        found.ranks = np.minimum(scores[:, : found.log_probs.shape[1]], found.log_probs)
        found.status = np.where(status == Status.BUDGET, status, found.status)
        # Under extreme weights a score may be too high, and may have pushed a better result out.
        is_wrong = found.ranks.min(axis=1, initial=np.inf) < scores[:, -1] - _ROUNDING
        is_left = (is_full & (is_wrong | is_blank)) | (status == Status.APPROXIMATE)
        return found, _any(is_left if left is None else is_left | left)

    def _summed(self, rows: np.ndarray, results: list[list[Any]]) -> tuple[Found, np.ndarray | None]:
        """By asking for each result's `log_prob`."""
        counts = np.fromiter(map(len, results), np.int64, len(results))
        listed = np.arange(counts.max(initial=0)) < counts[:, None]
        flat = np.fromiter((result for mine in results for result in mine), object, counts.sum())
        (owners, columns), log_probs = listed.nonzero(), np.full(listed.shape, -np.inf)

        def answers(pairs: np.ndarray) -> Iterator[tuple[np.ndarray, tuple[np.ndarray, ...]]]:
            step = max(1, _NUMBERS_AT_ONCE // self._numbers.shape[1])
            for some in (pairs[at : at + step] for at in range(0, len(pairs), step)):
                part = self._part.taking(mine := rows[owners[some]], flat[some].tolist())
                yield some, part.ask_in_form("gradient", self._numbers[mine], self._form, None)

        def pull(direction: np.ndarray) -> np.ndarray:
            factors, slopes = direction[listed], np.zeros((len(rows), self._numbers.shape[1]))
            for some, (_, _, derivatives) in answers(np.flatnonzero(factors)):
                mine, starts = np.unique(owners[some], return_index=True)
                slopes[mine] += np.add.reduceat(derivatives * factors[some, None], starts)
            return slopes

        late, rough = np.zeros(len(rows), bool), np.zeros(len(rows), bool)
        for some, (theirs, totals, _) in answers(np.arange(len(flat))):
            log_probs[owners[some], columns[some]] = totals
            late[owners[some[theirs == Status.BUDGET.value]]] = True
            rough[owners[some[theirs == Status.APPROXIMATE.value]]] = True
        status = status_of(log_probs.max(axis=1, initial=-np.inf) > -np.inf)
        status[rough] = Status.APPROXIMATE
        return Found(rows, status, log_probs, results, pull), _any(late)

    def _gathered(self, rows: np.ndarray) -> Found:
        part, numbers, form = self._part, self._numbers[rows], self._form
        most = _QUICK if self._quick else _ROUGH if part.examples.approximate else None
        gathering = Gathering(part.taking(rows, None), form.scores(numbers), self._k, most)

        def from_labellings(direction: np.ndarray) -> np.ndarray:
            return form.derivatives(numbers, gathering.pull(direction))

        results, masses, status = gathering.results, gathering.masses, gathering.status
        unfinished = np.where(gathering.is_whole, status, np.int8(Status.BUDGET))
        own = Found(rows, unfinished, masses, results, from_labellings)
        if self._quick and not _is_cheap(part):
            own.status = status
            return own
        if gathering.agrees:
            return own
        found, late = self._summed(rows, results)
        late = np.zeros(len(rows), bool) if late is None else late
        is_open = (status == Status.BUDGET) & ~(part.examples.approximate & (masses > -np.inf).any(axis=1))
        found.status[status == Status.BUDGET] = Status.APPROXIMATE
        found.status[is_open | late] = Status.BUDGET
        found.log_probs[late], exact = masses[late], found.pull
        found.ranks = np.where((status != Status.BUDGET)[:, None], masses, found.log_probs)
        found.pull = lambda direction: exact(direction * ~late[:, None]) + own.pull(direction * late[:, None])
        return found


def _is_cheap(part: Part) -> bool:
    """Whether its exact sums are."""
    return part.space.is_compiled or _is_small(part)


def _is_small(part: Part) -> bool:
    return part.layout.explanations <= _FEW_LABELLINGS


def _best(scores: np.ndarray, k: int | None) -> np.ndarray:
    """The columns of the k greatest in each row. Ties go to the first."""
    if k == 1 and scores.shape[1]:
        return scores.argmax(axis=1)[:, None]
    return np.argsort(-scores, axis=1, kind="stable")[:, :k]


def _any(left: np.ndarray) -> np.ndarray | None:
    return left if np.count_nonzero(left) else None


def _only(found: Found, kept: np.ndarray) -> Found:
    def pull(direction: np.ndarray) -> np.ndarray:
        whole = np.zeros(found.log_probs.shape)
        whole[kept] = direction
        return found.pull(whole)[kept]

    results, ranks = [found.results[at] for at in kept], None if found.ranks is None else found.ranks[kept]
    return Found(found.rows[kept], found.status[kept], found.log_probs[kept], results, pull, ranks)
