"""What every engine answers, as arrays."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import ClassVar

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.form import Form


class Status(IntEnum):
    OPTIMAL = 0
    BUDGET = 1
    IMPOSSIBLE = 2
    APPROXIMATE = 3


@dataclass(slots=True)
class Request:
    """A batch of examples. The scored variables (labels, then unknowns) come before the evidence."""

    given: np.ndarray  # int32 [examples, variables]: a value, or FREE
    weights: np.ndarray  # float64 [examples, slots of scored variables]; no columns where none are needed
    budget: float  # seconds an example
    around: np.ndarray | None = None  # int32 [examples, labels]
    allowance: np.ndarray | None = None  # int64 [examples]: how many labels may differ from `around`
    all_or_nothing: bool = False  # one example over budget spoils the batch, so the rest may be left
    is_rough: bool = False  # the caller works in single precision, so an estimate need not be polished

    def __len__(self) -> int:
        return len(self.given)

    def spelled_out(self) -> "Request":
        """With a row of `given` for each example, where one stood for all."""
        if len(self.given) == len(self.weights):
            return self
        return replace(self, given=self.given.repeat(len(self.weights), axis=0))

    def as_scores(self, form: Form) -> "Request":
        """Spelled out, and with scores for weights in that form."""
        given, scores = self.spelled_out().given, form.scores(self.weights)
        is_rough = self.weights.itemsize < 8
        return Request(given, scores, self.budget, self.around, self.allowance, self.all_or_nothing, is_rough)

    def __getitem__(self, rows: np.ndarray) -> "Request":
        part = replace(self, given=self.given[rows], weights=self.weights[rows])
        if self.around is not None and self.allowance is not None:
            part.around, part.allowance = self.around[rows], self.allowance[rows]
        return part


class Engine(ABC):
    """Every answer is a tuple of arrays with a row for each example; the first holds their `Status`."""

    is_compiled: ClassVar[bool] = False
    """Whether exact sums are cheap, and nothing runs out of budget."""

    def __init__(self, sizes: np.ndarray, scored: int) -> None:
        self.sizes, self.scored = sizes, scored
        self.offsets = np.cumsum(sizes, dtype=np.int64) - sizes

    @abstractmethod
    def best(self, request: Request, k: int) -> tuple[np.ndarray, ...]:
        """Choices [examples, k, scored] and their scores [examples, k]; -1 and -inf where they run out."""

    @abstractmethod
    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        """The log of the total weight [examples], and the marginals, shaped like the weights."""

    @abstractmethod
    def covariances(self, request: Request, direction: np.ndarray) -> tuple[np.ndarray, ...]:
        """Under the posterior, of each slot with the sum of `direction` over a labelling's slots.

        That is the derivative, by the weights, of the marginals' product with `direction`.
        """

    def summed(self, request: Request, k: int | None) -> tuple[np.ndarray, ...]:
        """The `posterior`, or the same over the best k only."""
        if k is None:
            return self.posterior(request)
        status, choices, scores = self.best(request, k)
        return status, *self.over(choices, scores)

    def over(
        self, choices: np.ndarray, scores: np.ndarray, direction: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Over these labellings alone: the log total, and the marginals or, with a direction, covariances."""
        totals, examples = np.logaddexp.reduce(scores, axis=1), len(scores)
        slots = int(self.sizes[: self.scored].sum())
        shares = np.exp(scores - np.where(totals > -np.inf, totals, 0)[:, None])
        places = (np.arange(examples) * slots)[:, None, None] + self.offsets[: self.scored]
        places = places + np.maximum(choices, 0)
        if direction is not None:
            sums = np.where(shares > 0, direction.take(places).sum(axis=2), 0)
            shares *= sums - (shares * sums).sum(axis=1, keepdims=True)
        found = np.bincount(places.ravel(), shares.repeat(self.scored), examples * slots)
        return totals, found.astype(np.float64, copy=False).reshape(examples, slots)

    # The next six take weights in a `form`, and one row of `given` may stand for all examples.

    def gradient(self, request: Request, form: Form, k: int | None) -> tuple[np.ndarray, ...]:
        """The log of the total weight, and its derivatives by the weights."""
        status, totals, marginals = self.summed(request.as_scores(form), k)
        return status, totals, form.derivatives(request.weights, marginals)

    def shares(self, request: Request, form: Form, k: int | None) -> tuple[np.ndarray, ...]:
        """The log of the total weight, and the marginal of each column."""
        status, totals, marginals = self.summed(request.as_scores(form), k)
        return status, totals, form.by_column(marginals)

    def pull(
        self, request: Request, form: Form, k: int | None, direction: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The derivatives, by the weights, of the product of `shares` with `direction`."""
        scored, direction = request.as_scores(form), form.by_slot(direction)
        if k is None:
            status, covariances = self.covariances(scored, direction)
        else:
            status, choices, scores = self.best(scored, k)
            covariances = self.over(choices, scores, direction)[1]
        return status, form.derivatives(request.weights, covariances)

    def spread(self, request: Request, form: Form, codes: range) -> tuple[np.ndarray, ...]:
        """[examples, codes]: the log of the total weight if the last variable is given each of these."""
        rows, at = np.divmod(np.arange(len(request) * len(codes)), len(codes))
        status, totals = (
            each.reshape(len(request), -1)
            for each in self.at_codes(request, form, rows, at + codes.start)[:2]
        )
        whole = status_of(totals.max(axis=1) > -np.inf)
        for doubt in Status.APPROXIMATE, Status.BUDGET:
            whole[(status == doubt).any(axis=1)] = doubt
        return whole, totals

    def spread_back(
        self, request: Request, form: Form, codes: range, log_probs: np.ndarray, direction: np.ndarray
    ) -> np.ndarray:
        """The derivatives, by the weights, of the product of that answer with a direction, 0 beside -inf."""
        rows, at = direction.nonzero()
        found, slopes = (
            np.zeros(request.weights.shape),
            self.at_codes(request, form, rows, at + codes.start)[2],
        )
        np.add.at(found, rows, slopes * direction[rows, at, None])
        return found

    def at_codes(
        self, request: Request, form: Form, rows: np.ndarray, codes: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """The `gradient` of these examples, each with its code for the last variable."""
        repeated = request[rows]
        repeated.given[:, -1] = codes
        if not len(rows):
            return np.empty(0, np.int8), np.empty(0), repeated.weights
        return self.of_rows(rows).gradient(repeated, form, None)

    def possible_codes(self, codes: range) -> range:
        """Those of the last variable, less any at either end that it knows to be never derived."""
        return codes

    def of_rows(self, rows: np.ndarray) -> "Engine":
        """For a batch of these of its examples."""
        return self

    def likeliest(self, request: Request, parts: int, k: int) -> tuple[np.ndarray, ...] | None:
        """The k heaviest results, whose parts are the last variables; None if it has no search for them.

        Their codes [examples, k, parts] are 0 for a part with no value. Their scores [examples, k] are in no
        order, and may be too high under extreme weights. `APPROXIMATE` marks an example that it leaves out.
        """
        return None

    @abstractmethod
    def sample(self, request: Request, uniforms: np.ndarray) -> tuple[np.ndarray, ...]:
        """Choices shaped like `uniforms`, [examples, n, scored]."""

    @abstractmethod
    def count(self, request: Request, counted: int) -> tuple[np.ndarray, ...]:
        """The number of assignments to the first `counted` variables, as Python integers."""

    @abstractmethod
    def holds(self, request: Request) -> tuple[np.ndarray, ...]:
        """The status alone: whether anything agrees with what is given."""

    @abstractmethod
    def open_values(self, request: Request) -> tuple[np.ndarray, ...]:
        """[examples, variables]: the one nonzero value that each free variable can take, 0 or SEVERAL."""

    def approximating(self) -> "Engine":
        """An engine whose sums and samples are `APPROXIMATE` where this one's would be dear."""
        return self

    def bounds(self, request: Request) -> tuple[np.ndarray, ...]:
        """Two numbers [examples], between which the log of the total weight lies but for rounding."""
        status, totals, _ = self.posterior(request)
        return status, totals, np.where(status == Status.BUDGET, np.inf, totals)

    def open_weights(self, request: Request) -> np.ndarray:
        """The weights, with -inf for each value other than one that is given."""
        agreeing = allowed(request.given[:, : self.scored], self.sizes[: self.scored])
        return np.where(agreeing, request.weights, -np.inf)

    def no_choices(self, examples: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        return np.full((examples, k, self.scored), -1, dtype=np.int64), np.full((examples, k), -np.inf)


_STATUS_BY_POSSIBILITY = np.array([Status.IMPOSSIBLE, Status.OPTIMAL], dtype=np.int8)


def status_of(possible: np.ndarray) -> np.ndarray:
    return _STATUS_BY_POSSIBILITY[possible.view(np.int8)]


def differenced(
    engine: Engine,
    posterior: Callable[[Request], tuple[np.ndarray, ...]],
    request: Request,
    direction: np.ndarray,
    step: float,
) -> tuple[np.ndarray, ...]:
    """`covariances` by central differences, for a `posterior` that has no second-order pass."""
    status, _, marginals = posterior(request)
    direction, starts = np.where(marginals > 0, direction, 0), engine.offsets[: engine.scored]
    direction -= np.add.reduceat(marginals * direction, starts, 1).repeat(engine.sizes[: engine.scored], 1)
    scale = abs(marginals * direction).max(axis=1, keepdims=True)
    steps = step / np.where(scale > 0, scale, 1)
    # The two weights then differ in proportion to the direction, however large that is on a rare value.
    shift = np.arcsinh(steps * direction)
    up, down = (posterior(replace(request, weights=request.weights + each))[2] for each in (shift, -shift))
    return status, (up - down) / (2 * steps)


def allowed(given: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """[examples, slots]: whether each value of these variables agrees with what is given."""
    wanted, values = (
        given.repeat(sizes, axis=1),
        np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes),
    )
    return (wanted == FREE) | (wanted == values)
