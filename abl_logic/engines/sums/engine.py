"""The engine that answers for a long sum by convolutions."""

import time
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.diagram.sweeps import SEVERAL
from abl_logic.engines.engine import Engine, Request, Status, differenced, status_of
from abl_logic.engines.form import Form
from abl_logic.engines.sums.counting import Ways, ways_to_totals
from abl_logic.engines.sums.covariances import covariances
from abl_logic.engines.sums.endings import Groups
from abl_logic.engines.sums.sweeps import Chain, open_endings, posteriors, reach
from abl_logic.engines.sums.table import FORBIDDEN, MOST_CELLS, SumTable
from abl_logic.engines.sums.walk import Walk
from abl_logic.errors import BudgetError

_OPTIONS_AT_ONCE = 1 << 16
_STEP = 1e-6  # of a difference, for the rare example that no tilt suits


class _Example(NamedTuple):
    row: int
    walk: Walk
    chain: Chain
    endings: np.ndarray  # those of the walk, as the table numbers them


class SumEngine(Engine):
    """Always exact. Only a count, whose integers have no bound, can run out of budget."""

    is_compiled = True

    def __init__(self, table: SumTable, sizes: np.ndarray, scored: int) -> None:
        super().__init__(sizes, scored)
        self.table, stages = table, table.stages()
        self._free = sum(map(len, stages))  # The result's variables come after these.
        self._owner = np.arange(self._free).repeat(sizes[: self._free])  # by slot
        self._value = np.arange(len(self._owner)) - self.offsets[self._owner]
        picks = [self._picks_of(stage) for stage in stages]
        self._picks = np.concatenate(picks, axis=1)  # [most in a stage, options]: their slots
        self._first = np.cumsum([0, *(each.shape[1] for each in picks[:-1])], dtype=np.int64)
        self._shifts = np.maximum(table.shifts, 0).astype(np.int64)
        self._forbidden = np.flatnonzero(table.shifts == FORBIDDEN)
        self._closing = table.accepted.shape[1]  # the number of options of the last stage
        # Where each slot of the result begins among the derived.
        slots = self.offsets[table.derived[0]] + table.derived[1]
        self._derivations = slots.searchsorted(np.arange(sizes.sum() + 1))
        self._counted: tuple[Counter[Ways], np.ndarray] | None = None

    def best(self, request: Request, k: int) -> tuple[np.ndarray, ...]:
        choices, scores = self.no_choices(len(request), k)
        for row, walk, _, endings in self._examples(request):
            for rank, (score, path, ending) in enumerate(walk.best(k)):
                scores[row, rank], choices[row, rank] = score, self._choice(path, endings[ending])
        return status_of(scores[:, 0] > -np.inf), choices, scores

    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        totals, slots = np.full(len(request), -np.inf), request.weights.shape[1]
        marginals = np.zeros_like(request.weights, np.float64, order="C")
        declined = np.arange(len(request))
        if request.around is None:
            for rows, weights in self._weighed(request):
                shares, spanned = np.zeros_like(weights), self._endings_of(request.given[rows])
                posteriors(self._first, self._shifts, weights, *spanned, totals[rows], shares)
                marginals[rows] = self._by_slot(shares)[:, :slots]
            declined = np.flatnonzero(np.isnan(totals))
            totals[declined], marginals[declined] = -np.inf, 0
        for at, walk, _, endings in self._examples(request[declined]) if len(declined) else ():
            if found := walk.posterior():
                totals[declined[at]], shares = found[0], self._of_options(found[1], endings, found[2])
                marginals[declined[at]] = self._by_slot(shares)[0, :slots]
        return status_of(totals > -np.inf), totals, marginals

    def covariances(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        totals, found = np.empty(len(request)), np.empty(request.weights.shape)
        for rows, weights in self._weighed(request):
            of_options, spanned = np.zeros_like(weights), self._endings_of(request.given[rows])
            directions = self._by_option(self._padded(direction[rows]))
            covariances(self._first, self._shifts, weights, *spanned, directions, totals[rows], of_options)
            found[rows] = self._by_slot(of_options)[:, : direction.shape[1]]
        status = status_of(totals > -np.inf)
        if (declined := np.isnan(totals)).any():
            again = request[declined], direction[declined], _STEP
            status[declined], found[declined] = differenced(self, self.posterior, *again)
        return status, found

    def spread(self, request: Request, form: Form, codes: range) -> tuple[np.ndarray, ...]:
        log_probs = np.full((len(request), len(codes)), -np.inf)
        log_probs[:, self._groups.codes[:, 0] - codes.start] = self._of_groups(request.as_scores(form))
        return status_of(log_probs.max(axis=1) > -np.inf), log_probs

    def spread_back(
        self, request: Request, form: Form, codes: range, log_probs: np.ndarray, direction: np.ndarray
    ) -> np.ndarray:
        scored, columns = request.as_scores(form), self._groups.codes[:, 0] - codes.start
        found, slots = np.empty(scored.weights.shape), scored.weights.shape[1]
        for rows, weights in self._weighed(scored):
            mine = (each[rows].take(columns, axis=1) for each in (log_probs, direction))
            found[rows] = self._by_slot(self._groups.slopes(self._first, self._shifts, weights, *mine))[
                :, :slots
            ]
        return form.derivatives(request.weights, found)

    def likeliest(self, request: Request, parts: int, k: int) -> tuple[np.ndarray, ...]:
        scores = np.pad(self._of_groups(request), ((0, 0), (0, k)), constant_values=-np.inf)
        best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        codes = np.pad(self._groups.codes, ((0, k), (0, 0)))[best]
        return status_of(scores.max(axis=1) > -np.inf), codes, np.take_along_axis(scores, best, 1)

    @cached_property
    def _groups(self) -> Groups:
        return Groups.of(self.table, self._free, len(self.sizes) - self._free)

    def _of_groups(self, request: Request) -> np.ndarray:
        chain = self._first, self._shifts
        return np.concatenate(
            [self._groups.log_probs(*chain, weights) for _, weights in self._weighed(request)]
        )

    def sample(self, request: Request, uniforms: np.ndarray) -> tuple[np.ndarray, ...]:
        choices, possible = np.full(uniforms.shape, -1, dtype=np.int64), np.zeros(len(request), bool)
        for row, walk, _, endings in self._examples(request):
            # The ending takes a draw of its own, so a number for each variable is one too few.
            random = np.random.default_rng(int(uniforms[row, 0, 0] * 2**53))
            for at, (path, ending) in enumerate(walk.sample(uniforms.shape[1], random)):
                possible[row], choices[row, at] = True, self._choice(path, endings[ending])
        return status_of(possible), choices

    def count(self, request: Request, counted: int) -> tuple[np.ndarray, ...]:
        counts, late = np.zeros(len(request), object), np.zeros(len(request), bool)
        # Options of the last stage that differ only in what is not counted are of one kind.
        last = self._picks[:, self._first[-1] :]
        kinds = np.unique(last * (last < self.sizes[:counted].sum()), axis=1, return_inverse=True)[1].ravel()
        for row, _, chain, endings in self._examples(request):
            if (ways := self._ways(chain, time.monotonic() + request.budget)) is None:
                late[row] = True
                continue
            options = endings % self._closing
            totals = np.unique(endings - options + kinds[options]) // self._closing
            counts[row] = ways[totals - reach(chain)[0][-1]].sum()
        return np.where(late, np.int8(Status.BUDGET), status_of(counts > 0)), counts

    def holds(self, request: Request) -> tuple[np.ndarray, ...]:
        possible = np.zeros(len(request), bool)
        for example in self._examples(request):
            possible[example.row] = example.walk.exists()
        return (status_of(possible),)

    def open_values(self, request: Request) -> tuple[np.ndarray, ...]:
        possible, values = np.zeros(len(request), bool), np.zeros_like(request.given)
        for row, walk, _, endings in self._examples(request):
            options, reached = walk.live()
            possible[row] = reached.any()
            slots = np.flatnonzero(
                self._by_slot(self._of_options(options, endings, reached))[0, :-1] * self._value
            )
            is_reached = np.zeros(self.table.accepted.size, bool)
            is_reached[endings[reached]] = True
            parts, codes, _ = self.table.derived[:, is_reached[self.table.derived[2]]]
            variables, taken = np.append(self._owner[slots], parts), np.append(self._value[slots], codes)
            values[row, variables] = taken
            values[row, variables[values[row, variables] != taken]] = SEVERAL
        return status_of(possible), values

    def _picks_of(self, stage: list[int]) -> np.ndarray:
        """A stage with fewer variables is padded with a slot past the last, which weighs nothing."""
        sizes = self.sizes[stage]
        picks = np.full((self.table.variables.shape[1], sizes.prod()), len(self._owner))
        picks[: len(stage)] = (
            np.indices(sizes.tolist()).reshape(len(stage), picks.shape[1]) + self.offsets[stage, None]
        )
        return picks

    def _weighed(self, request: Request) -> Iterator[tuple[slice, np.ndarray]]:
        """Some examples at a time, and the log weights of their options."""
        step = max(1, _OPTIONS_AT_ONCE // self._picks.shape[1])
        for rows in (slice(at, at + step) for at in range(0, len(request), step)):
            given, slots = request.given[rows, : self._free], self._padded(request.weights[rows])
            if given.max() > FREE:
                wanted = given.take(self._owner, axis=1)
                np.copyto(slots[:, :-1], -np.inf, where=(wanted != FREE) & (wanted != self._value))
            weights = self._by_option(slots)
            weights[:, self._forbidden] = -np.inf
            yield rows, weights

    def _padded(self, scored: np.ndarray) -> np.ndarray:
        """With 0 for the slots of facts, and for the one past the last."""
        slots = np.zeros((len(scored), len(self._owner) + 1))
        slots[:, : scored.shape[1]] = scored
        return slots

    def _by_option(self, slots: np.ndarray) -> np.ndarray:
        sums = slots.take(self._picks[0], axis=1)
        for picks in self._picks[1:]:
            sums += slots.take(picks, axis=1)
        return sums

    def _examples(self, request: Request) -> Iterator[_Example]:
        """Those that are not plainly impossible."""
        for row, weights in enumerate(each for _, some in self._weighed(request) for each in some):
            chain = Chain(self._first, self._shifts, weights[: self._first[-1]])
            bounds, observed = reach(chain), self._endings(request.given[row, self._free :].tolist())
            endings, totals, theirs = open_endings(observed, weights[self._first[-1] :], *bounds)
            around, allowance = request.around, request.allowance
            if (
                len(endings)
                and around is not None
                and allowance is not None
                and allowance[row] < around.shape[1]
            ):
                chain, kept, totals = self._with_changes(chain, endings, around[row], int(allowance[row]))
                bounds = reach(chain)
                if (bounds[1] - bounds[0]).clip(max=totals.max(initial=0) - bounds[0][-1]).sum() > MOST_CELLS:
                    raise BudgetError(f"max_changes={allowance[row]} is too many for so long a sum; lower it")
                within = (bounds[0][-1] <= totals) & (totals <= bounds[1][-1])
                endings, totals, theirs = endings[kept[within]], totals[within], theirs[kept[within]]
            if len(endings):
                yield _Example(row, Walk(chain, bounds, totals, theirs), chain, endings)

    def _endings(self, codes: list[int]) -> np.ndarray:
        """Those that derive all the parts that are observed."""
        endings = None
        for variable, code in enumerate(codes, self._free):
            if code > 0:
                slot = self.offsets[variable] + code
                mine = self.table.derived[2, self._derivations[slot] : self._derivations[slot + 1]]
                endings = mine if endings is None else np.intersect1d(endings, mine, assume_unique=True)
        return self._accepted if endings is None else endings

    def _endings_of(self, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Endings, and each example's span of them."""
        codes = given[:, self._free :]
        if codes.shape[1] == 1 and codes.min() > 0:  # The usual case, in which the table has them together.
            return self.table.derived[2], self._derivations[self.offsets[-1] + codes + [0, 1]]
        distinct, which = np.unique(codes, axis=0, return_inverse=True)
        found = list(map(self._endings, distinct.tolist()))
        return np.concatenate(found), np.cumsum([0, *map(len, found)])[np.add.outer(which.ravel(), [0, 1])]

    @cached_property
    def _accepted(self) -> np.ndarray:
        return np.flatnonzero(self.table.accepted)

    def _with_changes(
        self, chain: Chain, endings: np.ndarray, around: np.ndarray, allowance: int
    ) -> tuple[Chain, np.ndarray, np.ndarray]:
        """A chain that counts the changes too, in a digit above the sum; places in `endings`; their totals.

        The sum is taken from the total of `around`, from which few changes cannot stray far.
        """
        changed, labels = np.zeros(len(self._owner) + 1, np.int64), self.sizes[: len(around)].sum()
        changed[:labels] = around[self._owner[:labels]] != self._value[:labels]
        changes, last = np.split(changed[self._picks].sum(axis=0), self._first[-1:])
        unchanged = (changes == 0) & (chain.weight > -np.inf)
        centres = np.maximum.reduceat(chain.shift * unchanged, self._first[:-1])
        stride = (2 * allowance + 1) * (span := chain.shift.max()) + 1
        shifts = chain.shift - centres.repeat(np.diff(self._first)) + stride * changes
        strayed, used = endings // self._closing - centres.sum(), np.arange(allowance + 1)[:, None]
        counts, at = np.nonzero(
            (abs(strayed) <= used * span) & (used + last[endings % self._closing] <= allowance)
        )
        return chain._replace(shift=shifts), at, strayed[at] + stride * counts

    def _choice(self, path: np.ndarray, ending: int) -> np.ndarray:
        slots = np.sort(self._picks[:, np.append(path, self._first[-1] + ending % self._closing)], axis=None)
        return self._value[slots[: self.scored]]

    def _of_options(self, of_chain: np.ndarray, endings: np.ndarray, of_endings: np.ndarray) -> np.ndarray:
        return np.append(of_chain, np.bincount(endings % self._closing, of_endings, self._closing))[None]

    def _by_slot(self, shares: np.ndarray) -> np.ndarray:
        """From [examples, options] to [examples, slots]."""
        slots = len(self._owner) + 1
        places = slots * np.arange(len(shares))[:, None]
        found = [
            np.bincount((places + picks).ravel(), shares.ravel(), len(shares) * slots)
            for picks in self._picks
        ]
        return reduce(np.add, found).reshape(len(shares), slots)

    def _ways(self, chain: Chain, deadline: float) -> np.ndarray | None:
        """By total, from the least. Examples that differ only in their result share them."""
        stages: Counter[Ways] = Counter()
        shifts = np.where(chain.weight > -np.inf, chain.shift, FORBIDDEN).tolist()
        for row, times in Counter(tuple(shifts[a:b]) for a, b in pairwise(self._first.tolist())).items():
            allowed = sorted(shift for shift in row if shift != FORBIDDEN)
            stages[tuple(Counter(shift - allowed[0] for shift in allowed).items())] += times
        if not (counted := self._counted) or counted[0] != stages:
            if (ways := ways_to_totals(stages, deadline)) is None:
                return None
            self._counted = counted = stages, ways
        return counted[1]
