"""A Prolog knowledge base inside its own process: loading it, grounding it, listing it and searching it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from abl_logic.engines.limits import Limits
from abl_logic.engines.solver.searcher import Found, Searcher, Task
from abl_logic.errors import InputError, KnowledgeError
from abl_logic.languages.prolog.source import read_prolog
from abl_logic.languages.prolog.start import start_prolog
from abl_logic.languages.prolog.terms import expectation, from_json, term

if TYPE_CHECKING:
    from abl_logic.languages.prolog.grounder import Grounder

Variable = tuple[int, str, list[int] | int]
"""Its input and its group. For a concept, each column's place among the values; or an attribute's place."""

_PROBES, _PROBE_SECONDS = 2000, 0.05


@dataclass
class PrologService:
    name: Path
    path: Path
    text: str
    constants: Mapping[str, object]
    labels: Sequence[Any] | None  # in place of concept/2
    limits: Limits
    max_err: float
    needs_entry: bool = True  # whether the file must define logic_forward
    others: Mapping[Path, str] = field(default_factory=dict)  # the files that it loads, as they first were
    asked: Sequence[str] = ()  # goals whose truth is to follow the result

    def started(self) -> Self:
        for path, text in self.others.items():
            if read_prolog(path) != text:
                raise KnowledgeError(f"{path} has changed since {self.name} was loaded; load that again")
        self._query = start_prolog(self.name)
        constants = [[name, constant_of(value)] for name, value in self.constants.items()]
        labels = "declared" if self.labels is None else term(list(self.labels))
        file = f"{term(str(self.path))}, {term(self.text)}"
        seconds = f"{term(float(self.limits.budget))}, {term(self.limits.seconds / 2)}"
        entry = f"{term(self.needs_entry)}, {term(list(self.asked))}"
        self._loaded = self.ask(f"load({file}, {term(constants)}, {labels}, {entry}, {seconds})")
        return self

    def describe(self) -> list[Any]:
        """The fields of a `Program`."""
        concepts, attributes, lengths, structure, has_result, places, files, warnings, *rest = self._loaded
        places = {name: self._place(file, line) for name, file, line in places}
        warnings = [f"{self._place(file, line)}: {text}" for file, line, text in warnings]
        return [
            dict(concepts),
            attributes,
            lengths,
            structure,
            has_result,
            places,
            list(map(Path, files)),
            warnings,
            *rest,
        ]

    def digest(self) -> str:
        """Of the clauses as they now are. A directive may have read anything, so the text does not tell."""
        return self.ask("digest")[0]

    @cached_property
    def grounder(self) -> "Grounder":
        # A process that only lists or searches starts sooner without NumPy and clingo.
        from abl_logic.languages.prolog.grounder import Grounder

        return Grounder(self)

    def ground(self, *arguments: Any) -> Any:
        return self.grounder.ground(*arguments)

    def compile(self, insist: bool) -> Any:
        return self.grounder.compile(insist)

    def join(self, insist: bool) -> Any:
        return self.grounder.join(insist)

    def probe(self, variables: list[Variable]) -> tuple[float, list[Any]]:
        """The share of some random labellings that is accepted, and their results."""
        self.declare(variables)
        tried, accepted, results = self.ask(f"probe({_PROBES}, {_PROBE_SECONDS})")
        return accepted / tried, results

    def table(self, variables: list[Variable], seconds: float) -> tuple[str, list[Any]] | None:
        """Each labelling's columns and then its result's number, all in one text; and the results."""
        self.declare(variables)
        finished, numbers, results = self.ask(f"table({self.limits.labellings}, {term(float(seconds))})")
        return (numbers.translate(str.maketrans("p(),-", "     ")), results) if finished else None

    def searcher(self, variables: list[Variable], sizes: list[int]) -> "PrologSearcher":
        self.declare(variables)
        return PrologSearcher(self, sizes, self.max_err)

    def declare(self, variables: list[Variable], atoms: Sequence[str] = ()) -> None:
        """The facts are given as Prolog's text for atoms."""
        self.ask(f"declare({term([list(variable) for variable in variables])}, [{', '.join(atoms)}])")

    def ask(self, request: str) -> Any:
        # serve/2 catches everything itself, and pyswip's own catching would switch off the exception hook.
        (solution,) = list(self._query(f"abl_adapter:serve({request}, Reply)", catcherrors=False))
        failure, *reply = from_json(solution["Reply"].decode())
        if failure and len(failure) == 1:
            raise InputError(f"{self.name}: {failure[0]}")
        if failure:
            file, line, text, labels = failure
            context = f" (on the labels {labels})" if labels else ""
            raise KnowledgeError(f"{self._place(file, line)}: {' '.join(text.split())}{context}")
        return reply

    def _place(self, file: str, line: int) -> str:
        shown = self.name if file in ("", str(self.path)) else file
        return f"{shown}:{line}" if line else str(shown)


@dataclass
class PrologSearcher(Searcher):
    service: PrologService
    sizes: list[int]
    max_err: float

    def best(self, task: Task) -> Found:
        return self._search("best", task, task.costs)

    def solutions(self, task: Task) -> Found:
        return self._search("first", task, self._given_costs(task))

    def results(self, task: Task) -> tuple[bool, list[Any]]:
        """The distinct results of a labelling that is given whole."""
        finished, results = self.service.ask(f"results({term(task.given)}, {_seconds(task)})")
        return finished, [result for at, result in enumerate(results) if result not in results[:at]]

    def _given_costs(self, task: Task) -> list[float]:
        pairs = zip(self.sizes, task.given, strict=False)
        return [0 if value in (-1, column) else math.inf for size, value in pairs for column in range(size)]

    def _search(self, goal: str, task: Task, costs: Sequence[float]) -> Found:
        options, start = [], 0
        for at, size in enumerate(self.sizes):
            allowed = sorted(
                (cost, column) for column, cost in enumerate(costs[start : start + size]) if cost < math.inf
            )
            centre = task.around[at] if task.around else None
            options.append([[cost, int(centre not in (None, column)), column] for cost, column in allowed])
            start += size
        wanted = expectation(task.observed[0], self.max_err)
        request = f"{goal}({term(options)}, {task.allowance}, {wanted}, {task.most}, {_seconds(task)})"
        finished, solutions = self.service.ask(request)
        return finished, list(map(tuple, solutions))


def _seconds(task: Task) -> str:
    return term(min(task.budget, 1e7))


def constant_of(value: object) -> object:
    """The command line gives every constant as text."""
    if isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value):
        return float(value) if "." in value else int(value)
    return value
