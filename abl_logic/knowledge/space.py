"""The labellings of one length, ready to be asked about: what each language must provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, Protocol

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.engines.engine import Engine
from abl_logic.errors import InputError
from abl_logic.knowledge.layout import Layout


class ExampleError(InputError):
    """An error in one example, whose `row` is its place in the batch."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(row, message)
        self.row, self.message = row, message

    def __str__(self) -> str:
        return f"example {self.row}: {self.message}"


@contextmanager
def numbering(rows: Sequence[int] | np.ndarray | slice | None) -> Iterator[None]:
    """The block works on these of the caller's examples, and its errors get the caller's numbers."""
    try:
        yield
    except ExampleError as error:
        if rows is None:
            raise
        row = (rows.start or 0) + error.row if isinstance(rows, slice) else int(rows[error.row])
        raise ExampleError(row, error.message) from None


def checked_facts(row: int, atoms: Any) -> Iterable[Any]:
    """One example's facts. Text would be read as its letters, and a dict as if all its keys held."""
    if atoms is None:
        return ()
    if isinstance(atoms, str) or hasattr(atoms, "items") or not hasattr(atoms, "__iter__"):
        raise ExampleError(row, f"facts must be a list of the atoms that hold, not {atoms!r}")
    return atoms


def listed_facts(facts: Any) -> Any:
    """A list or tuple for each example, which can be read twice."""
    if facts is None or isinstance(facts, str) or not hasattr(facts, "__len__") or hasattr(facts, "items"):
        return facts  # For `check_size` to refuse.
    return (
        facts
        if {*map(type, facts)} <= {list, tuple}
        else list(map(tuple, map(checked_facts, count(), facts)))
    )


def check_size(name: str, values: Any, size: int) -> None:
    if values is None or (type(values) is list and len(values) == size):
        return
    shape = getattr(values, "shape", None)
    if shape is None and hasattr(values, "__len__") and not isinstance(values, str | Mapping):
        shape = (len(values),)
    if not shape or shape[0] != size:
        found = f"has {shape[0]}" if shape else f"is {values!r}"
        raise InputError(f"{name} needs one entry for each of the {size} examples, but {found}")


@dataclass(slots=True)
class Examples:
    """What is known of a batch, apart from its scores."""

    size: int
    results: Any  # one an example, or None if nothing is observed
    facts: Any  # likewise: for each example its atoms, or None
    inputs: Sequence[Any] | None
    budget: float
    max_iter: int | None = None
    check_kinds: bool = True
    known: Any = None  # int32 [examples, scored variables], if any are known: a value, or FREE
    approximate: bool = False  # Sums and samples need be exact only where that is cheap.

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        results, facts, inputs = (_picked(each, rows) for each in (self.results, self.facts, self.inputs))
        known = None if self.known is None else self.known[rows]
        return replace(self, size=len(rows), results=results, facts=facts, inputs=inputs, known=known)


def _picked(values: Any, rows: np.ndarray) -> Any:
    if isinstance(values, np.ndarray) or hasattr(values, "detach"):
        return values[rows]
    return None if values is None else [values[row] for row in rows.tolist()]


class Route(NamedTuple):
    """Some of the examples, the engine that answers for them, and what they give its variables."""

    rows: np.ndarray | None  # None: all of them
    engine: Engine
    given: np.ndarray


class Codebook(Protocol):
    """What the codes of a result's parts stand for."""

    first: int  # the code of a part's first value. If that is 1, then 0 means that the part has none.
    agrees: bool  # whether observing a result is the same as giving its codes
    values: Sequence[Sequence[Any]]  # by part

    @property
    def results(self) -> Sequence[Any]:
        """By the value of the first part, if there is no other."""

    def decode_all(self, codes: np.ndarray) -> list[Any]:
        """The result for each row of codes."""


class Forward(NamedTuple):
    """A route that observes no result. Its last variables are the `parts` of one, if it has `books`."""

    route: Route
    books: list[Codebook]  # one for all its examples, or one for each
    parts: int


class NoResult(Enum):
    """Why a labelling has no one result."""

    REJECTED = "is rejected"
    NONE = "has no result"
    SEVERAL = "has several results"
    BUDGET = "was not decided within the budget"


class Space(ABC):
    layout: Layout
    is_compiled: bool  # Exact sums are then cheap, and nothing runs out of budget.
    reason: str
    advice = ""  # to end the message of a query that is out of budget

    @property
    def engine(self) -> str:
        return "compiled" if self.is_compiled else "solver"

    @abstractmethod
    def route(self, examples: Examples) -> list[Route]:
        """Raises `ExampleError` for a result or fact that makes no sense."""

    def forwards(self, examples: Examples) -> list[Forward]:
        """For examples with no result. Without codebooks, results are found by deducing from labellings."""
        return [Forward(route, [], 0) for route in self.route(examples)]

    def several_results(self, example: Examples) -> list[Any] | None:
        """Those of one labelling that has several and no codebook; None if the budget does not suffice."""
        raise NotImplementedError

    def of(self, layout: Layout) -> "Space":
        """For examples of its length whose facts give them another layout."""
        raise NotImplementedError

    def takes(self, facts: Iterable[Iterable[str]]) -> bool:
        """Whether it answers for examples with these facts, which then need no program of their own."""
        return not any(facts)

    def prepare(self, facts: Sequence[Any]) -> None:  # noqa: B027 - most have nothing to do
        """Do now whatever examples with these facts would need on first use."""

    @cached_property
    def unobserved(self) -> list[Route]:
        """The route of one example of which nothing is known."""
        return self.route(Examples(1, None, None, None, 0))

    def known(self, examples: Examples) -> np.ndarray:
        if examples.known is not None:
            return examples.known
        known = np.empty((examples.size, self.layout.scored), np.int32)
        known.fill(FREE)
        return known

    @abstractmethod
    def deduce(self, examples: Examples) -> list[Any]:
        """For examples whose variables are all known: each one's result, or a `NoResult`."""
