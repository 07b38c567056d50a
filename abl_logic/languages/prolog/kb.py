"""A knowledge base written in SWI-Prolog."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from abl_logic.engines.limits import Limits
from abl_logic.engines.solver.pool import Pool
from abl_logic.engines.solver.searcher import Runner, Task
from abl_logic.engines.worker import Worker
from abl_logic.errors import BudgetError, KnowledgeError
from abl_logic.knowledge.declarations import MOST_INPUTS, Declarations, Value
from abl_logic.knowledge.layout import Layout
from abl_logic.knowledge.matching import matches
from abl_logic.knowledge.space import Examples, NoResult, Space
from abl_logic.knowledge.values import checked_values, frozen, plain
from abl_logic.languages.functions import SearchSpace, Table, TableSpace, only
from abl_logic.languages.prolog.queries import Goals
from abl_logic.languages.prolog.service import Program, PrologService, Variable
from abl_logic.languages.prolog.source import read_prolog
from abl_logic.languages.prolog.terms import Unbound, term
from abl_logic.languages.python import KBBase, source_of
from abl_logic.languages.revision import Candidates, RevisingKB, checked_places
from abl_logic.utils import flatten, reform_list, to_hashable

logger = logging.getLogger("abl_logic")


class PrologKB(RevisingKB):
    """Each runs in a process of its own, so none can see or disturb another.

    With a `pseudo_label_list` the file needs only `logic_forward/2`, and takes any number of inputs unless
    it declares `inputs/1`. A constant NAME replaces the file's facts `NAME/1`.

    If a subclass overrides `logic_forward`, that method is the knowledge base. It can run goals with
    `self.prolog.query(text)`.
    """

    def __init__(
        self,
        pseudo_label_list: Iterable[Any] | None,
        pl_file: str | os.PathLike[str],
        max_err: float = 1e-10,
        use_cache: bool = True,
        key_func: Callable[[Any], Any] = to_hashable,
        cache_size: int | None = 4096,
        *,
        constants: Mapping[str, object] | None = None,
        columns: Mapping[str, Sequence[Value]] | Sequence[Value] | None = None,
        engine: str = "auto",
        limits: Limits | None = None,
    ) -> None:
        name, path, limits = str(pl_file), Path(pl_file), Limits.of(limits)
        self.pl_file, self.constants = pl_file, dict(constants or {})
        in_python = self._overrides("logic_forward")
        given = None if pseudo_label_list is None else checked_values(name, "label", pseudo_label_list)
        self.service = PrologService(
            path, path.absolute(), read_prolog(path), self.constants, given, limits, not in_python
        )
        self._worker = Worker(self.service.started, name, limits)
        self._pool = Pool(self.service.started, name, limits, reusable=False)
        program: Program = self._worker.call("describe", doing="loading")
        for warning in program.warnings:
            logger.warning("%s", warning)
        self.prolog = Goals(name, self._worker, limits.budget)
        self._impure = program.impure
        self._declared = replace(_declarations(program), has_result=program.has_result or in_python)
        super().__init__(name, self._declared.with_columns(columns), engine, max_err, limits)
        self._take_options(use_cache, key_func, cache_size)
        self.service.others = {other: read_prolog(other) for other in program.other_files}
        self.sources = {path: self.service.text, **self.service.others}
        content = list(self.sources.values()), sorted(map(str, self.constants.items())), self.groups
        self.fingerprint = hashlib.sha256(repr(content).encode()).hexdigest()
        self._method = _Method(self) if in_python else None
        if self._method:  # It is not called yet, since the subclass may have more to set up.
            self.reads_inputs = self._method.reads_inputs
            self.fingerprint = hashlib.sha256((self.fingerprint + source_of(type(self))).encode()).hexdigest()
        else:
            self.prepare(self.lengths[:1])

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **options: Any) -> Self:
        return cls(None, path, **options)

    def logic_forward(self, pseudo_label: Any, x: Any = None) -> Any:
        """By the file. Nested lists, and an override's labels, go as they are; None if they fail."""
        if not (self._method or self._is_nested(pseudo_label)):
            return self.deduce(pseudo_label)
        results = self.prolog.results(plain(pseudo_label))
        if len(set(map(frozen, results))) > 1:
            raise KnowledgeError(f"{self.name}: {pseudo_label} has several results, such as {results[:2]}")
        return results[0] if results else None

    def get_query_string(self, pseudo_label: Any, y: Any, x: Any, revision_idx: Iterable[int]) -> str:
        """The goal for `revise_at_idx`, with the variable Pn for a label to revise at the place n."""
        places = checked_places(revision_idx, len(flatten(list(pseudo_label))))
        labels = term(_revised(pseudo_label, {place: Unbound(f"P{place}") for place in places}))
        return f"logic_forward({labels})." if _unobserved(y) else f"logic_forward({labels},{term(plain(y))})."

    def revise_at_idx(self, pseudo_label: Any, y: Any, x: Any, revision_idx: Iterable[int]) -> Candidates:
        """In nested lists, `revision_idx` counts through them all."""
        by_own_goal = self._overrides("get_query_string")
        if not (by_own_goal or self._is_nested(pseudo_label)):
            return super().revise_at_idx(pseudo_label, y, x, revision_idx)
        places = checked_places(revision_idx, len(flatten(list(pseudo_label))))
        if by_own_goal:
            goal = self.get_query_string(pseudo_label, y, x, places)
        else:
            choices = [f"member(P{place}, {term(self.pseudo_label_list)})" for place in places]
            wanted = None if _unobserved(y) else Unbound("Result")
            goal = ", ".join([*choices, self.get_query_string(pseudo_label, wanted, x, places)])
        found = {}
        for solution in self.prolog.solutions(goal):
            result = y if by_own_goal else solution.get("Result", y)
            values = [
                solution.get(f"P{place}", value)
                for place, value in zip(places, solution.values(), strict=False)
            ]
            if len(values) < len(places) or None in values:
                raise KnowledgeError(f"{self.name}: `{goal}` must bind a variable for each label to revise")
            if matches(plain(y), plain(result), self.max_err):
                found[frozen(values)] = _revised(pseudo_label, dict(zip(places, values, strict=True))), result
        return [labels for labels, _ in found.values()], [result for _, result in found.values()]

    def variables(self, length: int) -> list[Variable]:
        """Prolog knows a value by its place among the solutions of concept/2, whatever the columns' order."""
        places = {
            name: [self._declared.concepts[name].index(value) for value in values]
            for name, values in self.concepts.items()
        }
        return [(at, name, places[name]) for name, inputs in self.shown(length).items() for at in inputs]

    def _make_space(self, length: int) -> Space:
        if self._method:
            return self._method._make_space(length)
        layout, variables = self.layout(length), self.variables(length)
        share, samples = self._worker.call("probe", variables, doing="trying labellings")
        obstacle = "it was asked to" if self.requested_engine == "solver" else self._obstacle(layout, share)
        if not obstacle:
            seconds = self.limits.seconds / (1 if self.requested_engine == "compiled" else 4)
            table = self._table(layout, variables, seconds)
            if table is not None:
                if len(self._spaces) + 1 == len(self.lengths):  # The last length: searches have a pool.
                    self._worker.close()
                return TableSpace(self.name, layout, table, self.has_result, self.max_err)
            obstacle = f"listing its labellings passed {seconds:g} s or {self.limits.labellings:,} of them"
        if self.requested_engine == "compiled":
            raise self._not_compiled(length, obstacle)
        if self._impure:
            obstacle += f"; every label is bound at once, since {self._impure} is not known to be pure"
        pool = self._pool.runner(variables, self.max_err)
        runner, deduce = partial(_same, pool), partial(_deduce, pool)
        return SearchSpace(
            self.name, layout, obstacle, self.has_result, self.limits.labellings, runner, deduce, samples
        )

    def _obstacle(self, layout: Layout, accepted_share: float) -> str:
        if accepted_share and layout.explanations > 2 * self.limits.labellings / accepted_share:
            return f"it has too many labellings to list (over {self.limits.labellings:,})"
        return ""

    def _table(self, layout: Layout, variables: list[Variable], seconds: float) -> Table | None:
        try:
            listed = self._worker.call("table", variables, seconds, doing="listing", seconds=2 * seconds + 10)
        except BudgetError:
            return None
        if listed is None:
            return None
        numbers, results = listed
        rows = np.fromstring(numbers, dtype=np.int32, sep=" ").reshape(-1, layout.scored + 1)
        # Terms that Prolog tells apart, such as 1 and 1.0, may be one result.
        places: dict[Any, tuple[int, Any]] = {}
        merged = np.array(
            [places.setdefault(frozen(result), (len(places), result))[0] for result in results],
            dtype=np.int64,
        )
        narrow = rows[:, :-1].astype(np.min_scalar_type(layout.sizes.max()))
        return Table(narrow, merged[rows[:, -1]], [result for _, result in places.values()])


class _Method(KBBase):
    """A subclass's own `logic_forward`, as the Python knowledge base that it is."""

    def __init__(self, kb: PrologKB) -> None:
        self.logic_forward = kb.logic_forward  # type: ignore[method-assign]
        super().__init__(kb.concepts, kb.max_err, kb.use_cache, engine=kb.requested_engine, limits=kb.limits)
        self.name, self.declarations = kb.name, kb.declarations

    def logic_forward(self, *arguments: Any, **options: Any) -> Any:
        """Replaced by the subclass's."""


def _unobserved(y: Any) -> bool:
    """For nested lists there may be a None for each."""
    return y is None or (isinstance(y, list) and bool(y) and all(part is None for part in y))


def _revised(pseudo_label: Any, changes: Mapping[int, Any]) -> list[Any]:
    labels = plain(list(pseudo_label))
    return reform_list([changes.get(at, label) for at, label in enumerate(flatten(labels))], labels)


def _same(pool: Runner, _: Examples) -> Runner:
    return pool


def _deduce(pool: Runner, examples: Examples) -> list[Any]:
    answers = pool("results", [Task(known, 0, examples.budget) for known in examples.known.tolist()])
    return [only(results) if finished else NoResult.BUDGET for finished, results in answers]


def _declarations(program: Program) -> Declarations:
    concepts = {
        concept: checked_values(program.places["concept"], concept, values)
        for concept, values in program.concepts.items()
    }
    for concept, values in concepts.items():
        if len(values) == 1 and isinstance(values[0], list):
            advice = f"concept({concept}, V) :- member(V, [...])."
            raise KnowledgeError(
                f"{program.places['concept']}: {concept} has one value, a list; write {advice}"
            )
    for length in program.lengths:
        if type(length) is not int or not 0 < length <= MOST_INPUTS:
            raise KnowledgeError(
                f"{program.places['inputs']}: inputs({length}) must be from 1 to {MOST_INPUTS:,}"
            )
    lengths, shows = tuple(sorted(set(program.lengths))), {}
    if len(concepts) > 1:
        for length in lengths:
            pairs = {
                (at, concept) for at, concept in program.shows if at in range(length) and concept in concepts
            }
            if sorted(at for at, _ in pairs) != list(range(length)):
                raise KnowledgeError(
                    f"{program.places['shows']}: Labels has one value an input, so with several concepts "
                    f"shows(Input, Concept) must name exactly one for each input from 0 to {length - 1}"
                )
            shows[length] = {
                concept: tuple(sorted(at for at, its in pairs if its == concept)) for concept in concepts
            }
    return Declarations(concepts, (), lengths, program.has_result, shows)
