"""The examples of a query that share a structure: from their arrays to an engine's, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.engine import Request, Status
from abl_logic.engines.form import Form, ratio
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge.answers import Posterior, Ranked
from abl_logic.knowledge.declarations import ATTRIBUTES, Value
from abl_logic.knowledge.layout import Arrays
from abl_logic.knowledge.space import ExampleError, Examples, Route, Space, numbering
from abl_logic.knowledge.unknowns import OWN, Derivatives, Prior

if TYPE_CHECKING:
    from abl_logic.knowledge.prepared import Prepared


class Part:
    """It answers what `Query` does, with no padding. `rows` are its examples' places, None for all."""

    def __init__(
        self,
        kb: "Prepared",
        space: Space,
        rows: np.ndarray | None,
        examples: Examples,
        known: Arrays | None,
        pins: Mapping[Value, np.ndarray],
        log_priors: Mapping[Value, np.ndarray],
    ) -> None:
        self.kb, self.space, self.rows, self.examples = kb, space, rows, examples
        self.layout, self._size = layout, size = space.layout, examples.size
        self._pins, self._log_priors = pins, log_priors
        if known is not None or pins:
            examples.known = given = space.known(examples)
            if known is not None:
                given[:, : layout.labels] = layout.join_labels(known, size)
            for at, unknown in enumerate(layout.unknowns, layout.labels):
                given[:, at] = pins.get(unknown, FREE)
        # Where nothing is given there is nothing to check, and one example's route may do for all.
        self._is_blank = examples.results is None and examples.facts is None and examples.known is None
        self._routes = None if self._is_blank else space.route(examples)

    @property
    def routes(self) -> list[Route]:
        self._routes = self._routes or self.space.route(self.examples)
        return self._routes

    def best(self, scores: Arrays, around: Arrays | None, max_changes: np.ndarray | None, k: int) -> Ranked:
        request = self._request(self._weights(scores), around, max_changes)
        return self._ranked(scores, *self.ask("best", request, k))

    def posterior(
        self,
        scores: Arrays,
        around: Arrays | None,
        max_changes: np.ndarray | None,
        k: int | None,
        exact: bool,
    ) -> Posterior:
        layout, most = self.layout, k and min(k, self.layout.explanations)
        request = self._request(self._weights(scores), around, max_changes, exact and k is None)
        status, totals, marginals = self.ask("summed", request, most)
        if exact:
            self._require_sum(status, k)
        if len(layout.hidden_slots):
            shares = layout.hidden_shares(scores) * (totals > -np.inf)[:, None, None]
            marginals[:, layout.hidden_slots] = shares.reshape(self._size, len(layout.hidden_slots))
        groups, unknowns = layout.split_scores(marginals)
        for name in layout.own:
            del unknowns[name]
        return Posterior(totals, groups, unknowns, status)

    def slopes(
        self, scores: Arrays, priors: Sequence[Prior], is_rough: bool, direction: Arrays | None = None
    ) -> tuple[np.ndarray, Derivatives]:
        """The log totals and their derivatives; or a status, and those of the marginals in a direction."""
        layout, request = self.layout, self._request(self._weights(scores), all_or_nothing=True)
        request.is_rough = is_rough
        if direction is None:
            status, first, flat = self.ask("posterior", request)
        else:
            along = layout.join_scores(direction, dict.fromkeys(layout.unknowns, np.zeros(1)), self._size)
            status, flat = self.ask("covariances", request, along)
            first = status
        self._require_sum(status, None)
        groups, unknowns = layout.split_scores(flat)
        found: Derivatives = {**groups}
        if len(layout.hidden):
            shares = layout.hidden_shares(scores)
            if direction is not None:
                along = direction[ATTRIBUTES][:, layout.unshown]
                shares *= along - (shares * along).sum(axis=2, keepdims=True)
            found[ATTRIBUTES][:, layout.unshown] = shares
        for prior in priors:
            if (name := prior.name) in unknowns:
                found[prior] = self._unpinned(name, ratio(unknowns[name], np.exp(self._log_priors[name])))
        return first, found

    def gradient(
        self, probs: Arrays, log: bool, k: int | None, priors: Sequence[Prior]
    ) -> tuple[np.ndarray, Derivatives]:
        _, totals, flat = self._summed("gradient", probs, log, k)
        return totals, self.derivatives(flat, probs, log, priors)

    def shares(self, probs: Arrays, log: bool, k: int | None) -> Derivatives:
        _, totals, flat = self._summed("shares", probs, log, k)
        shares, unshown = self.layout.split_derivatives(flat, probs), self.layout.unshown
        if len(self.layout.hidden):  # The result says nothing of these, so they stay as they are.
            true = probs[ATTRIBUTES][:, unshown]
            true = np.minimum(np.exp(true) if log else true, 1)
            shares[ATTRIBUTES][:, unshown] = true * (totals > -np.inf)[:, None]
        return shares

    def pull(
        self, probs: Arrays, log: bool, k: int | None, direction: Arrays, priors: Sequence[Prior]
    ) -> Derivatives:
        status, flat = self._summed("pull", probs, log, k, self.layout.join_direction(direction, self._size))
        found, unshown = self.derivatives(flat, probs, log, priors), self.layout.unshown
        if len(self.layout.hidden):
            slopes = direction[ATTRIBUTES][:, unshown] * (status != Status.IMPOSSIBLE.value)[:, None]
            found[ATTRIBUTES][:, unshown] = slopes * np.exp(probs[ATTRIBUTES][:, unshown]) if log else slopes
        return found

    def derivatives(self, flat: np.ndarray, probs: Arrays, log: bool, priors: Sequence[Prior]) -> Derivatives:
        """From those by the columns of `Layout.join_probs`."""
        found: Derivatives = self.layout.split_derivatives(flat, probs)
        for prior in priors:
            if (name := prior.name) in self.layout.unknowns:
                slopes = flat[:, self.layout.prior_columns[name]]
                slopes = ratio(slopes, np.exp(self._log_priors[name])) if log else slopes
                found[prior] = self._unpinned(name, slopes)
        return found

    def _unpinned(self, name: Value, slopes: np.ndarray) -> np.ndarray:
        return slopes * (self._pins[name] == FREE)[:, None] if name in self._pins else slopes

    def _summed(
        self, question: str, probs: Arrays, log: bool, k: int | None, *arguments: Any
    ) -> tuple[np.ndarray, ...]:
        most = k and min(k, self.layout.explanations)
        answer = self.ask_in_form(
            question, self.numbers(probs, log), self.layout.forms[log], most, *arguments
        )
        if np.count_nonzero(answer[0]):
            self._require_sum(answer[0], k)
        return answer

    def numbers(self, probs: Arrays, log: bool) -> np.ndarray:
        """The engines' weights, in the form `layout.forms[log]`."""
        return self.layout.join_probs(probs, self._priors(), self._size, log)

    def ask_in_form(
        self, question: str, numbers: np.ndarray, form: Form, k: int | None, *arguments: Any
    ) -> tuple[np.ndarray, ...]:
        routes = self.space.unobserved if self._is_blank and self.space.is_compiled else self._routes
        request = Request(numbers, numbers, self.examples.budget, None, None, k is None)
        return self.ask(question, request, form, k, *arguments, routes=routes)

    def taking(self, rows: np.ndarray, results: list[Any] | None) -> "Part":
        """Some of its examples, with these results. It is for numbers that already hold the priors."""
        examples = replace(self.examples[rows], results=results, check_kinds=False)
        with numbering(places := self.places(rows)):
            return Part(self.kb, self.space, places, examples, None, {}, {})

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Where some of its examples stand in the batch."""
        return rows if self.rows is None else self.rows[rows]

    def sample(self, scores: Arrays, n: int, random: np.random.Generator, exact: bool) -> Ranked:
        weights, uniforms = self._weights(scores), random.random((self._size, n, self.layout.scored))
        status, choices = self.ask("sample", self._request(weights, all_or_nothing=exact), uniforms)
        if exact:
            approximate = self.examples.approximate
            work = "the search for a consistent labelling" if approximate else "exact sampling"
            self._require(status, work, "; or pass approximate=True" * (not approximate))
        slots = np.maximum(choices, 0) + self.layout.offsets
        totals = np.take_along_axis(weights[:, None], slots, 2).sum(axis=2)
        totals[(status == Status.BUDGET.value) | (status == Status.IMPOSSIBLE.value)] = -np.inf
        return self._ranked(scores, status, choices, totals)

    def bounds(self, scores: Arrays) -> tuple[np.ndarray, ...]:
        return self.ask("bounds", self._request(self._weights(scores)))[1:]

    def count(self) -> list[int]:
        labels, request = self.layout.labels, self._request(all_or_nothing=True)
        status, counts = self.ask("count", request, labels)
        self._require(status, "counting")
        return counts.tolist()

    def holds(self) -> np.ndarray:
        status = self.consistency(self.space.route(self._settled()) if self.layout.unknowns else None)
        self._require(status, "checking the labels")
        return status == Status.OPTIMAL.value  # NumPy compares with a plain int several times faster.

    def consistency(self, routes: list[Route] | None = None) -> np.ndarray:
        return self.ask("holds", self._request(), routes=routes)[0]

    def outcomes(self) -> list[Any]:
        examples = self._settled()
        for row in (examples.known == FREE).nonzero()[0][:1].tolist():
            raise ExampleError(self._place(row), "deducing a result needs every label, but one is None")
        if self.rows is None:
            return self.space.deduce(examples)
        with numbering(self.rows):
            return self.space.deduce(examples)

    def _place(self, row: Any) -> int:
        return int(row if self.rows is None else self.rows[row])

    def _ranked(self, scores: Arrays, status: np.ndarray, choices: np.ndarray, totals: np.ndarray) -> Ranked:
        found = totals > -np.inf
        if len(self.layout.hidden_slots):
            guesses = self.layout.hidden_shares(scores).argmax(axis=2)[:, None]
            choices[:, :, self.layout.hidden] = np.where(found[:, :, None], guesses, -1)
        labels, unknowns = self.layout.split_labels(choices)
        if own := {name: (list(self.layout.priors[name]), unknowns.pop(name)) for name in self.layout.own}:
            unknowns[OWN] = np.empty(found.shape, object)
            for place in np.ndindex(found.shape):
                unknowns[OWN][place] = {name: values[at[place]] for name, (values, at) in own.items()}
        return Ranked(labels, unknowns, totals, np.add.reduce(found, 1), status)

    def _settled(self) -> Examples:
        """With every unknown that is not pinned at its likeliest value."""
        if self.examples.known is not None and self.layout.labels == self.layout.scored:
            return self.examples
        known = self.space.known(self.examples).copy()
        if self.layout.filler:
            known.fill(0)
        for at, name in enumerate(self.layout.unknowns, self.layout.labels):
            known[:, at] = np.where(known[:, at] == FREE, self._log_priors[name].argmax(-1), known[:, at])
        return replace(self.examples, known=known)

    def _priors(self) -> Mapping[Value, np.ndarray]:
        """An unknown that is pinned is taken as certain, so its prior does not count."""
        if not self._pins:
            return self._log_priors
        pins, priors = self._pins.items(), self._log_priors
        return {**priors, **{name: np.where(at[:, None] != FREE, 0, priors[name]) for name, at in pins}}

    def _weights(self, scores: Arrays) -> np.ndarray:
        weights = self.layout.join_scores(scores, self._priors(), self._size)
        if weights.size and not np.maximum.reduce(weights, None) < np.inf:
            row = np.argmin((weights < np.inf).all(axis=1))
            raise ExampleError(self._place(row), "its scores hold NaN or infinity")
        return weights

    def _request(
        self,
        weights: np.ndarray | None = None,
        around: Arrays | None = None,
        max_changes: np.ndarray | None = None,
        all_or_nothing: bool = False,
    ) -> Request:
        """Its `given` is a stand-in, until `ask` puts each route's own there."""
        weights = np.empty((self._size, 0)) if weights is None else weights
        request = Request(weights, weights, self.examples.budget, None, None, all_or_nothing)
        if max_changes is not None:
            request.around = self.layout.join_labels(around or {}, self._size)
            request.allowance = np.minimum(max_changes, self.layout.labels)
            if (request.around == FREE).any() or (request.allowance < 0).any():
                raise InputError("max_changes must be 0 or more, and needs a complete labelling in `around`")
        return request

    def ask(
        self, question: str, whole: Request, *arguments: Any, routes: list[Route] | None = None
    ) -> tuple[np.ndarray, ...]:
        """Call that method of each route's engine. An array among `arguments` has a row for each example."""
        answers: list[np.ndarray] = []
        for rows, engine, given in routes or self._routes or self.routes:
            request = whole if rows is None else whole[rows]
            request.given, engine = given, engine.approximating() if self.examples.approximate else engine
            if rows is None:
                return getattr(engine, question)(request, *arguments)
            mine = (each[rows] if isinstance(each, np.ndarray) else each for each in arguments)
            pieces = getattr(engine, question)(request, *mine)
            answers = answers or [np.empty((self._size, *piece.shape[1:]), piece.dtype) for piece in pieces]
            for answer, piece in zip(answers, pieces, strict=True):
                answer[rows] = piece
        return tuple(answers)

    def _require_sum(self, status: np.ndarray, k: int | None) -> None:
        if k is None and self.examples.approximate:
            self._require(status, "the search for a consistent labelling")
        work = "the exact sum" if k is None else f"the best {k}"
        advice = "; or pass a smaller k=" if k else "; or pass approximate=True, or k= where the query has it"
        self._require(status, work, advice)

    def _require(self, status: np.ndarray, work: str, advice: str = "") -> None:
        if np.count_nonzero(status) and Status.BUDGET.value in status:
            raise BudgetError(
                f"{self.kb.name}: {work} for example {self._place(np.argmax(status == Status.BUDGET))} did "
                f"not finish within the budget of {self.examples.budget:g} s and the limit on listed "
                f"labellings; raise budget={advice}{self.space.advice}"
            )
