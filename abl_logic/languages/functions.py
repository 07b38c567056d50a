"""The two ways to answer for a function from labellings to results: from a table of it, or by search."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from abl_logic.engines.diagram.diagram import FREE, Diagram
from abl_logic.engines.diagram.engine import DiagramEngine
from abl_logic.engines.engine import Engine
from abl_logic.engines.solver.engine import Listed, SearchEngine
from abl_logic.engines.solver.searcher import Found, Runner, Task
from abl_logic.knowledge.integers import IntegerCodes, as_integers
from abl_logic.knowledge.layout import Layout
from abl_logic.knowledge.matching import Numbers, check_kinds, is_exact, matches, merged
from abl_logic.knowledge.space import ExampleError, Examples, Forward, NoResult, Route, Space
from abl_logic.knowledge.values import frozen, plain

_REMEMBERED = 4096


class Table(NamedTuple):
    """Every labelling that is accepted, once for each of its results."""

    rows: np.ndarray  # [pairs, labels]
    which: np.ndarray  # [pairs]: an index into `results`
    results: list[Any]


@dataclass
class _Listed:
    """The codebook of a table."""

    results: list[Any]
    agrees: bool
    first: int = 0

    def __post_init__(self) -> None:
        self.values: Sequence[Sequence[Any]] = [self.results]

    def decode_all(self, codes: np.ndarray) -> list[Any]:
        return [self.results[code] for code in codes[:, 0].tolist()]


class FunctionSpace(Space):
    def __init__(self, name: str, layout: Layout, reason: str, has_result: bool) -> None:
        self.layout, self.reason = layout, reason
        self._name, self._has_result = name, has_result

    def _distinct(self, examples: Examples) -> tuple[list[Any], np.ndarray]:
        """The distinct results of a batch, and which of them each example has."""
        for row, atoms in enumerate(() if examples.facts is None else examples.facts):
            if atoms:
                raise ExampleError(
                    row, f"it sets facts, but {self._name} declares no predicate that takes any"
                )
        results = examples.results
        if results is None:
            return [None], np.zeros(examples.size, dtype=np.int64)
        if (integers := as_integers(results)) is not None and integers.ndim == 1:
            values, which = np.unique(integers, return_inverse=True)
            distinct = values.tolist()
        else:
            places: dict[Any, tuple[int, Any]] = {}
            which = np.empty(len(results), dtype=np.int64)
            for row, result in enumerate(map(plain, results)):
                try:
                    which[row] = places.setdefault(_key(result), (len(places), result))[0]
                except TypeError:
                    raise ExampleError(row, f"{result!r} is not a result that can be compared") from None
            distinct = [result for _, result in places.values()]
        for at, result in enumerate(distinct):
            if result is not None and not self._has_result:
                raise ExampleError(
                    int(np.argmax(which == at)), f"the result is {result!r}, but {self._name} gives none"
                )
        return distinct, which


class TableSpace(FunctionSpace):
    """One diagram with the result on top. An observation that matches several results gets one of its own."""

    is_compiled = True

    def __init__(self, name: str, layout: Layout, table: Table, has_result: bool, max_err: float) -> None:
        super().__init__(
            name, layout, f"compiled by enumeration of {len(table.rows):,} labellings", has_result
        )
        self._table, self._max_err = table, max_err
        self._numbers = Numbers(table.results, max_err)
        self._places = {frozen(result): at for at, result in enumerate(table.results)}
        self._sizes = np.array([*layout.sizes, len(table.results) + 1], dtype=np.int64)
        self.whole = self._engine(table.rows, table.which)
        self._found: dict[Any, tuple[Engine, int]] = {}

    def route(self, examples: Examples) -> list[Route]:
        if self._integers and examples.facts is None:
            given = np.empty((examples.size, len(self._sizes)), np.int32)
            if self._integers.look_up(examples.results, given, self.layout.scored):
                if examples.known is not None:
                    given[:, :-1] = examples.known
                return [Route(None, self.whole, given)]
        distinct, which = self._distinct(examples)
        found = [self._find(result) for result in distinct]
        codes = np.array([code for _, code in found], dtype=np.int32)
        if examples.check_kinds and (codes == len(self._table.results)).all():
            check_kinds(
                ((result, self._table.results) for result in distinct if result is not None), self._name
            )
        given = np.column_stack([self.known(examples), codes[which]])
        engines = list(dict.fromkeys(engine for engine, _ in found)) or [self.whole]
        if len(engines) == 1:
            return [Route(None, engines[0], given)]
        owners = np.array([engines.index(engine) for engine, _ in found])[which]
        return [
            Route(rows := np.flatnonzero(owners == at), engine, given[rows])
            for at, engine in enumerate(engines)
        ]

    def forwards(self, examples: Examples) -> list[Forward]:
        self._distinct(examples)  # It refuses facts.
        engine, book = self._merged
        given = np.column_stack([self.known(examples), np.zeros(examples.size, np.int32)])
        return [Forward(Route(None, engine, given), [book], 1)]

    @cached_property
    def _merged(self) -> tuple[Engine, _Listed]:
        """With one code for results that differ only by rounding."""
        rows, which, results = self._table
        places, agrees = merged(results, self._max_err)
        is_same = places == list(range(len(places)))
        return self.whole if is_same else self._engine(rows, np.array(places)[which]), _Listed(
            results, agrees
        )

    def deduce(self, examples: Examples) -> list[Any]:
        keys, which = self._sorted
        wanted = _as_keys(examples.known.astype(self._table.rows.dtype))
        spans = zip(
            keys.searchsorted(wanted).tolist(), keys.searchsorted(wanted, "right").tolist(), strict=True
        )
        results = self._table.results  # `plain` copies a list, which the caller may go on to edit.
        return [only([plain(results[at]) for at in set(which[start:end].tolist())]) for start, end in spans]

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        keys = _as_keys(self._table.rows)
        order = keys.argsort(kind="stable")
        return keys[order], self._table.which[order]

    def _find(self, observed: Any) -> tuple[Engine, int]:
        if (key := _key(observed)) not in self._found:
            if len(self._found) >= _REMEMBERED:
                self._found.clear()
            places = self._matching(observed)
            if len(places) > 1:
                rows = self._table.rows[np.isin(self._table.which, places)]
                self._found[key] = self._engine(rows, np.zeros(len(rows), dtype=rows.dtype)), 0
            else:
                self._found[key] = self.whole, places[0] if places else len(self._table.results)
        return self._found[key]

    def _matching(self, observed: Any) -> list[int]:
        results = self._table.results
        if isinstance(observed, int | float):
            return self._numbers.matching(observed)
        if self._whole_numbers and is_exact(observed):
            return [self._places[key]] if (key := frozen(observed)) in self._places else []
        return [at for at, result in enumerate(results) if matches(observed, result, self._max_err)]

    @cached_property
    def _integers(self) -> IntegerCodes | None:
        fit = self._has_result and self._max_err < 1
        return IntegerCodes.of([self._table.results], first=0, in_parts=False) if fit else None

    @cached_property
    def _whole_numbers(self) -> bool:
        return self._max_err < 1 and all(map(is_exact, self._table.results))

    def _engine(self, rows: np.ndarray, which: np.ndarray) -> Engine:
        # Narrow integers sort far faster.
        table = np.column_stack([rows, which.astype(np.min_scalar_type(len(self._table.results)))])
        diagram = Diagram.from_rows(table, np.roll(np.arange(table.shape[1]), 1))
        return DiagramEngine(diagram, self._sizes, self.layout.scored)


class SearchSpace(FunctionSpace):
    """The one evidence variable numbers the observations, which reach the searcher as they are."""

    is_compiled = False

    def __init__(
        self,
        name: str,
        layout: Layout,
        reason: str,
        has_result: bool,
        most_listed: int,
        runner: Callable[[Examples], Runner],
        deduce: Callable[[Examples], list[Any]],
        samples: list[Any],
        reads_inputs: bool = False,
    ) -> None:
        """`samples` are some of the function's results, by which a result of the wrong type is noticed."""
        super().__init__(name, layout, f"the solver answers, because {reason}", has_result)
        self._most_listed, self._runner, self._deduce, self._samples = most_listed, runner, deduce, samples
        self._reads_inputs = reads_inputs
        self._numbered: dict[Any, int] = {}
        self._listed: Listed = OrderedDict()

    def route(self, examples: Examples) -> list[Route]:
        distinct, which = self._distinct(examples)
        run, known = self._runner(examples), self.known(examples)
        if self._reads_inputs:  # No two examples are then alike, and nothing can be remembered.
            codes, observed = (
                np.arange(len(which)),
                {row: (distinct[at], row) for row, at in enumerate(which)},
            )
        else:
            numbers = [self._numbered.setdefault(_key(result), len(self._numbered)) for result in distinct]
            codes = np.array(numbers, dtype=np.int64)[which]
            observed = {number: (result, 0) for number, result in zip(numbers, distinct, strict=True)}

        def run_observed(method: str, tasks: Sequence[Task]) -> list[Found]:
            for task in tasks:
                task.observed = observed[task.given[-1]]
            answers = run(method, tasks)
            unrestricted = (known == FREE).all() and not any(task.around for task in tasks)
            all_failed = len(tasks) >= len(distinct) and not any(found for _, found in answers)
            if examples.check_kinds and unrestricted and all_failed:
                check_kinds(
                    ((result, self._samples) for result in distinct if result is not None), self._name
                )
            return answers

        sizes = np.array([*self.layout.sizes, 1], dtype=np.int64)
        listed = None if self._reads_inputs else self._listed
        engine = SearchEngine(run_observed, sizes, self.layout.scored, self._most_listed, listed=listed)
        return [Route(None, engine, np.column_stack([known, codes.astype(np.int32)]))]

    def deduce(self, examples: Examples) -> list[Any]:
        return self._deduce(examples)

    def several_results(self, example: Examples) -> list[Any] | None:
        task = Task(example.known[0].tolist(), self._most_listed, example.budget)
        ((finished, results),) = self._runner(example)("results", [task])
        return results if finished else None


def only(results: list[Any]) -> Any:
    return results[0] if len(results) == 1 else NoResult.SEVERAL if results else NoResult.REJECTED


def _key(result: Any) -> Any:
    return type(result), frozen(result)


def _as_keys(rows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(rows).view(f"S{rows.shape[1] * rows.itemsize}").ravel()
