"""What every engine answers, as arrays, and the engine that answers from a diagram."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from abl_logic.engines.diagram import sweeps
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.lockstep import Lockstep

_FEWEST_IN_LOCKSTEP = 16


class Status(IntEnum):
    OPTIMAL = 0
    BUDGET = 1
    IMPOSSIBLE = 2


@dataclass(slots=True)
class Request:
    """A batch of examples. The scored variables (labels, then unknowns) come before the evidence."""

    given: np.ndarray  # int32 [examples, variables]: a value, or FREE
    weights: np.ndarray  # float64 [examples, slots of scored variables]; no columns where none are needed
    budget: float  # seconds an example
    around: np.ndarray | None = None  # int32 [examples, labels]
    allowance: np.ndarray | None = None  # int64 [examples]: how many labels may differ from `around`
    all_or_nothing: bool = False  # one example over budget spoils the batch, so the rest may be left

    def __len__(self) -> int:
        return len(self.given)

    def __getitem__(self, rows: np.ndarray) -> "Request":
        part = replace(self, given=self.given[rows], weights=self.weights[rows])
        if self.around is not None and self.allowance is not None:
            part.around, part.allowance = self.around[rows], self.allowance[rows]
        return part


class Engine(ABC):
    """Every answer is a tuple of arrays with a row for each example; the first holds their `Status`."""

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

    def no_choices(self, examples: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        return np.full((examples, k, self.scored), -1, dtype=np.int64), np.full((examples, k), -np.inf)


_STATUS_BY_POSSIBILITY = np.array([Status.IMPOSSIBLE, Status.OPTIMAL], dtype=np.int8)


def status_of(possible: np.ndarray) -> np.ndarray:
    return _STATUS_BY_POSSIBILITY[possible.view(np.int8)]


class DiagramEngine(Engine):
    """Always exact, and never out of budget."""

    def __init__(self, diagram: Diagram, sizes: np.ndarray, scored: int) -> None:
        super().__init__(sizes, scored)
        self.diagram = diagram

    def best(self, request: Request, k: int) -> tuple[np.ndarray, ...]:
        choices, scores = self.no_choices(len(request), k)
        if k == 1 and (lockstep := self._lockstep_for(request)):
            lockstep.best(request.weights, request.given, choices, scores)
        else:
            sweeps.top_paths(self.diagram, self._batch(request), choices, scores)
        return status_of(scores[:, 0] > -np.inf), choices, scores

    def posterior(self, request: Request) -> tuple[np.ndarray, ...]:
        if not (lockstep := self._lockstep_for(request)):
            totals, marginals = self._forward_backward(request)
        else:
            taken, totals, marginals = lockstep.totals(request.weights, request.given, log=True)
            if not taken:
                rows = np.isnan(totals)
                totals[rows], marginals[rows] = self._forward_backward(request[rows])
        return status_of(totals > -np.inf), totals, marginals

    def sample(self, request: Request, uniforms: np.ndarray) -> tuple[np.ndarray, ...]:
        choices, found = np.full(uniforms.shape, -1, dtype=np.int64), np.empty(len(request), dtype=np.int64)
        sweeps.draw(self.diagram, self._batch(request), uniforms, choices, found)
        return status_of(found > 0), choices

    def count(self, request: Request, counted: int) -> tuple[np.ndarray, ...]:
        distinct = {given.tobytes(): given for given in request.given}
        found = {key: self.diagram.assignments(given, counted) for key, given in distinct.items()}
        counts = np.array([found[given.tobytes()] for given in request.given], dtype=object)
        return status_of(counts > 0), counts

    def holds(self, request: Request) -> tuple[np.ndarray, ...]:
        return self.open_values(request)[:1]

    def open_values(self, request: Request) -> tuple[np.ndarray, ...]:
        possible, values = np.empty(len(request), dtype=bool), np.zeros_like(request.given)
        sweeps.open_values(self.diagram, self._batch(request), possible, values)
        return status_of(possible), values

    @cached_property
    def lockstep(self) -> Lockstep | None:
        shape = self.diagram, self.sizes, self.scored
        return Lockstep(*shape) if Lockstep.suits(*shape) else None

    def _lockstep_for(self, request: Request) -> Lockstep | None:
        return self.lockstep if len(request) >= _FEWEST_IN_LOCKSTEP and request.around is None else None

    def _forward_backward(self, request: Request) -> tuple[np.ndarray, np.ndarray]:
        totals, marginals = np.empty(len(request)), np.zeros(request.weights.shape)
        sweeps.forward_backward(self.diagram, self._batch(request), totals, marginals)
        return totals, marginals

    def _batch(self, request: Request) -> sweeps.Batch:
        around, allowance = request.around, request.allowance
        if around is None or allowance is None:
            around, allowance = np.empty((len(request), 0), np.int32), np.zeros(len(request), np.int64)
        return sweeps.Batch(self.offsets, request.weights, request.given, around, allowance)
