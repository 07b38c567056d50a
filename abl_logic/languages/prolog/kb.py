"""A knowledge base written in SWI-Prolog."""

import hashlib
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from abl_logic.engines.limits import Limits
from abl_logic.engines.solver.search import Pool
from abl_logic.engines.solver.searcher import Task
from abl_logic.engines.worker import Worker
from abl_logic.errors import BudgetError, KnowledgeError
from abl_logic.knowledge.base import KnowledgeBase
from abl_logic.knowledge.declarations import MOST_INPUTS, Declarations, Value
from abl_logic.knowledge.layout import Layout
from abl_logic.knowledge.space import Examples, NoResult, Space
from abl_logic.knowledge.values import checked_values, frozen
from abl_logic.languages.functions import SearchSpace, Table, TableSpace, only
from abl_logic.languages.prolog.program import Program, PrologService, Variable
from abl_logic.languages.prolog.source import read_prolog

logger = logging.getLogger("abl_logic")


class PrologKB(KnowledgeBase):
    """Each runs in a process of its own, so none can see or disturb another.

    With a `pseudo_label_list` the file needs only `logic_forward/2`, and takes any number of inputs unless
    it declares `inputs/1`. A constant NAME replaces the file's facts `NAME/1`.
    """

    def __init__(
        self,
        pseudo_label_list: Iterable[Any] | None,
        pl_file: str | os.PathLike[str],
        max_err: float = 1e-10,
        *,
        constants: Mapping[str, object] | None = None,
        columns: Mapping[str, Sequence[Value]] | Sequence[Value] | None = None,
        engine: str = "auto",
        limits: Limits | None = None,
    ) -> None:
        name, path, limits = str(pl_file), Path(pl_file), Limits.of(limits)
        self.constants = dict(constants or {})
        given = None if pseudo_label_list is None else checked_values(name, "label", pseudo_label_list)
        self.service = PrologService(path, path.absolute(), read_prolog(path), self.constants, given, limits)
        self._worker = Worker(self.service.started, name, limits)
        program: Program = self._worker.call("describe", doing="loading")
        for warning in program.warnings:
            logger.warning("%s", warning)
        self._impure = program.impure
        self._declared = _declarations(program)
        super().__init__(name, self._declared.with_columns(columns), engine, max_err, limits)
        self.pseudo_label_list = list(next(iter(self.concepts.values())))
        self.service.others = {other: read_prolog(other) for other in program.other_files}
        self.sources = {path: self.service.text, **self.service.others}
        content = list(self.sources.values()), sorted(map(str, self.constants.items())), self.groups
        self.fingerprint = hashlib.sha256(repr(content).encode()).hexdigest()
        self.prepare(self.lengths[:1])

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **options: Any) -> Self:
        return cls(None, path, **options)

    def logic_forward(self, pseudo_label: Any) -> Any:
        return self.deduce(pseudo_label)

    def variables(self, length: int) -> list[Variable]:
        """Prolog knows a value by its place among the solutions of concept/2, whatever the columns' order."""
        places = {
            name: [self._declared.concepts[name].index(value) for value in values]
            for name, values in self.concepts.items()
        }
        return [(at, name, places[name]) for name, inputs in self.shown(length).items() for at in inputs]

    def _make_space(self, length: int) -> Space:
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
        pool = Pool(
            partial(self.service.searcher, variables, self.max_err), self.name, self.limits, reusable=False
        )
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


def _same(pool: Pool, _: Examples) -> Pool:
    return pool


def _deduce(pool: Pool, examples: Examples) -> list[Any]:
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
