"""The weighted queries on a batch of one length, on arrays. Every learning method is one of these."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from abl_logic.checks import check_count
from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.diagram.engine import Engine, Request, Status
from abl_logic.errors import BudgetError, InputError, KnowledgeError
from abl_logic.knowledge.answers import Posterior, Ranked
from abl_logic.knowledge.declarations import Value
from abl_logic.knowledge.space import ExampleError, Examples, NoResult, Route, Space

Arrays = Mapping[str, np.ndarray]

_LARGEST_ANSWER = 1 << 28
_RAISE: Any = object()


class Query:
    """Made by `kb.query`. It can be asked many times.

    `scores` holds, by group, any scores that add up over labels: [batch, rows, values], and for attributes
    [batch, rows, attributes, 2]. Higher is better and -inf forbids. The log-priors of unknowns are added.
    `around` and `max_changes` keep only the labellings within so many changes of a given one.
    """

    def __init__(
        self, name: str, space: Space, examples: Examples, log_priors: Mapping[Value, np.ndarray]
    ) -> None:
        self._name, self.space, self._examples, self._log_priors = name, space, examples, log_priors
        self.layout, self._size = space.layout, len(examples.known)
        self.routes = space.route(examples)

    def best(
        self, scores: Arrays, k: int = 1, around: Arrays | None = None, max_changes: Any = None
    ) -> Ranked:
        status, choices, totals = self._best(self._weights(scores), k, around, max_changes)
        return self._ranked(scores, choices, totals, status)

    def posterior(
        self,
        scores: Arrays,
        k: int | None = None,
        around: Arrays | None = None,
        max_changes: Any = None,
        *,
        exact: bool = False,
    ) -> Posterior:
        """Over all explanations, or the best k. Out of budget is a status or, if `exact`, an error."""
        weights = self._weights(scores)
        if k is None:
            status, totals, marginals = self._ask(
                lambda engine, request, _: engine.posterior(request), weights, around, max_changes, exact
            )
        else:
            status, choices, ranked = self._best(weights, self.at_most(k), around, max_changes)
            totals = np.logaddexp.reduce(ranked, axis=1)
            shares = np.exp(ranked - np.where(totals > -np.inf, totals, 0)[:, None])
            starts = np.arange(0, weights.size, self.layout.slots)[:, None, None] + self.layout.offsets
            slots, each = (starts + np.maximum(choices, 0)).ravel(), shares.repeat(self.layout.scored)
            marginals = np.bincount(slots, each, weights.size).reshape(weights.shape)
        if exact:
            self._require(status, "the exact sum" if k is None else f"the best {k}", "; or pass a small k=")
        if len(self.layout.hidden_slots):
            shares = self.layout.hidden_shares(scores) * (totals > -np.inf)[:, None, None]
            marginals[:, self.layout.hidden_slots] = shares.reshape(self._size, len(self.layout.hidden_slots))
        return Posterior(totals, *self.layout.split_scores(marginals), status)

    def sample(self, scores: Arrays, n: int, seed: int | None = 0, *, exact: bool = False) -> Ranked:
        """n explanations for each example, drawn in proportion to the exponential of their scores."""
        weights, shape = self._weights(scores), self._answer_shape("n", n)
        if seed is not None:
            check_count("seed", seed, least=0)
        uniforms = np.random.default_rng(seed).random(shape)
        status, choices = self._ask(
            lambda engine, request, rows: engine.sample(request, uniforms[rows]),
            weights,
            all_or_nothing=exact,
        )
        if exact:
            self._require(status, "exact sampling")
        slots = np.maximum(choices, 0) + self.layout.offsets
        totals = np.take_along_axis(weights[:, None], slots, 2).sum(axis=2)
        return self._ranked(scores, choices, np.where(choices[:, :, 0] >= 0, totals, -np.inf), status)

    def count(self) -> list[int]:
        labels = self.layout.labels
        status, counts = self._ask(
            lambda engine, request, _: engine.count(request, labels), all_or_nothing=True
        )
        self._require(status, "counting")
        return counts.tolist()

    def holds(self) -> np.ndarray:
        """Whether the known labels are consistent with the results, under the likeliest unknowns."""
        routes = self.space.route(self._settled()) if self.layout.unknowns else None
        (status,) = self._ask(lambda engine, request, _: engine.holds(request), routes=routes)
        self._require(status, "checking the labels")
        return status == Status.OPTIMAL.value  # NumPy compares with a plain int several times faster.

    def consistency(self) -> np.ndarray:
        """Each example's `Status`: whether the known labels fit under any values of the unknowns."""
        return self._ask(lambda engine, request, _: engine.holds(request))[0]

    def deduce(self, otherwise: Any = _RAISE) -> list[Any]:
        """Each complete labelling's result. One with none or several raises, or gives `otherwise`."""
        results = self.outcomes()
        for row, result in enumerate(results):
            if isinstance(result, NoResult):
                if result is NoResult.BUDGET or otherwise is _RAISE:
                    error = BudgetError if result is NoResult.BUDGET else KnowledgeError
                    raise error(f"{self._name}: the labelling of example {row} {result.value}")
                results[row] = otherwise
        return results

    def outcomes(self) -> list[Any]:
        """For each complete labelling its result, or the `NoResult` that says why it has not just one."""
        examples = self._settled()
        for row in (examples.known == FREE).nonzero()[0][:1].tolist():
            raise ExampleError(row, "deducing a result needs every label, but one is None")
        return self.space.deduce(examples)

    def at_most(self, k: int) -> int:
        """k, or the number of all explanations if that is less, so that a huge k can mean "all of them"."""
        return min(check_count("k", k), self.layout.explanations)

    def _ranked(self, scores: Arrays, choices: np.ndarray, totals: np.ndarray, status: np.ndarray) -> Ranked:
        found = totals > -np.inf
        if len(self.layout.hidden_slots):
            guesses = self.layout.hidden_shares(scores).argmax(axis=2)[:, None]
            choices[:, :, self.layout.hidden] = np.where(found[:, :, None], guesses, -1)
        return Ranked(*self.layout.split_labels(choices), totals, found.sum(axis=1), status)

    def _settled(self) -> Examples:
        if not self.layout.unknowns:
            return self._examples
        known = self._examples.known.copy()
        for at, name in enumerate(self.layout.unknowns, self.layout.labels):
            known[known[:, at] == FREE, at] = self._log_priors[name].argmax()
        return replace(self._examples, known=known)

    def _weights(self, scores: Arrays) -> np.ndarray:
        priors = {  # An unknown that is pinned is taken as certain, so its prior does not count.
            name: np.where(self._examples.known[:, at, None] != FREE, 0, self._log_priors[name])
            for at, name in enumerate(self.layout.unknowns, self.layout.labels)
        }
        weights = self.layout.join_scores(scores, priors, self._size)
        if weights.size and not weights.max() < np.inf:
            raise ExampleError(
                np.argmin((weights < np.inf).all(axis=1)).item(), "its scores hold NaN or infinity"
            )
        return weights

    def _best(
        self, weights: np.ndarray, k: int, around: Arrays | None, max_changes: Any
    ) -> tuple[np.ndarray, ...]:
        k = self._answer_shape("k", k)[1]
        return self._ask(lambda engine, request, _: engine.best(request, k), weights, around, max_changes)

    def _answer_shape(self, name: str, count: int) -> tuple[int, int, int]:
        shape = self._size, check_count(name, count), self.layout.scored
        if math.prod(shape) > _LARGEST_ANSWER:
            raise InputError(
                f"{name}={count} asks for {math.prod(shape):,} labels; the limit is {_LARGEST_ANSWER:,}"
            )
        return shape

    def _ask(
        self,
        ask: Callable[[Engine, Request, Any], tuple[np.ndarray, ...]],
        weights: np.ndarray | None = None,
        around: Arrays | None = None,
        max_changes: Any = None,
        all_or_nothing: bool = False,
        routes: list[Route] | None = None,
    ) -> tuple[np.ndarray, ...]:
        weights = np.empty((self._size, 0)) if weights is None else weights
        whole = Request(self._examples.known, weights, self._examples.budget, all_or_nothing=all_or_nothing)
        if max_changes is not None:
            whole.around = self.layout.join_labels(around or {}, self._size)
            whole.allowance = np.minimum(np.full(self._size, max_changes, dtype=np.int64), self.layout.labels)
            if (whole.around == FREE).any() or (whole.allowance < 0).any():
                raise InputError("max_changes must be 0 or more, and needs a complete labelling in `around`")
        answers: list[np.ndarray] = []
        for rows, engine, given in routes or self.routes:
            request = whole if rows is None else whole[rows]
            request.given = given
            if rows is None:
                return ask(engine, request, slice(None))
            parts = ask(engine, request, rows)
            answers = answers or [np.empty((self._size, *part.shape[1:]), part.dtype) for part in parts]
            for answer, part in zip(answers, parts, strict=True):
                answer[rows] = part
        return tuple(answers)

    def _require(self, status: np.ndarray, work: str, advice: str = "") -> None:
        if np.count_nonzero(status) and Status.BUDGET.value in status:
            row = np.argmax(status == Status.BUDGET)
            raise BudgetError(
                f"{self._name}: {work} for example {row} did not finish within the budget of "
                f"{self._examples.budget:g} s and the limit on listed labellings; raise budget={advice}"
                + '; or load with engine="compiled", which tries harder'
                * (" nodes" in self.space.reason)
            )
