"""What a language must be able to do for one example to be a solver engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

Found = tuple[bool, list[tuple[int, ...]]]
"""Whether the search finished within its budget, and what it found."""


@dataclass(slots=True)
class Task:
    given: list[int]  # for each variable a value, or -1 where it is free
    most: int  # solutions wanted
    budget: float  # seconds
    observed: Any = None  # the result itself, for a language that cannot list its results beforehand
    costs: Sequence[float] = ()  # for each slot of the scored variables: at least 0, infinite if forbidden
    around: Sequence[int] = ()  # a value for each label
    allowance: int = 0  # how many labels may differ from `around`, if that is given


class Searcher(ABC):
    """A solution is a value for each scored variable. None is ever reported twice."""

    @abstractmethod
    def best(self, task: Task) -> Found:
        """The cheapest solutions; out of budget, the cheapest that were met."""

    @abstractmethod
    def solutions(self, task: Task) -> Found:
        """Any solutions. Reaching `task.most` counts as finishing."""

    def each(self, method: str, tasks: Sequence[Task]) -> list[Found]:
        return [getattr(self, method)(task) for task in tasks]


class Runner(Protocol):
    def __call__(self, method: str, tasks: Sequence[Task]) -> list[Any]:
        """What a `Searcher`'s method gives for each task."""


class Host:
    """A `Pool`'s object in a child. It asks its service for a searcher whenever the length changes."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._service, self._key = make(), None

    def each(self, key: Any, method: str, tasks: Sequence[Task]) -> list[Any]:
        if key != self._key:
            self._searcher, self._key = self._service.searcher(*key), key
        return self._searcher.each(method, tasks)

    def ask(self, method: str, about: tuple[Any, ...], tasks: Sequence[Any]) -> list[Any]:
        return getattr(self._service, method)(*about, tasks)
