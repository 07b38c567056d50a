"""A knowledge base written in SWI-Prolog."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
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
from abl_logic.knowledge.atoms import Asking
from abl_logic.knowledge.declarations import Declarations, Value
from abl_logic.knowledge.layout import Layout
from abl_logic.knowledge.space import Examples, NoResult, Space
from abl_logic.knowledge.structure import Length
from abl_logic.knowledge.values import checked_values, frozen, plain
from abl_logic.languages.asp import cache
from abl_logic.languages.asp.by_example import ByExample
from abl_logic.languages.asp.cache import Compiled
from abl_logic.languages.asp.compiling import FEWEST_SUMMED, CompilingKB
from abl_logic.languages.functions import SearchSpace, Table, TableSpace, only
from abl_logic.languages.prolog.by_facts import ProgramsByFacts
from abl_logic.languages.prolog.declare import Program
from abl_logic.languages.prolog.programs import PrologPrograms
from abl_logic.languages.prolog.queries import Goals
from abl_logic.languages.prolog.revising import RevisingByGoals
from abl_logic.languages.prolog.service import PrologService, Variable
from abl_logic.languages.prolog.settle import settled
from abl_logic.languages.prolog.source import read_prolog
from abl_logic.languages.python import KBBase, source_of
from abl_logic.utils import to_hashable

logger = logging.getLogger("abl_logic")

_TINY = 4096  # labellings, which are listed sooner than the grounder starts
_FEW_RULES, _LABELLINGS_A_RULE = 20_000, 8  # Listing costs that much less than grounding and compiling.
_MOST_RULES_TO_SOLVE = 200_000  # With more, clingo is no quicker than Prolog's own search.
_LEAST_SHARE = 1e-3  # of accepted labellings, that a probe can see


class PrologKB(RevisingByGoals, CompilingKB):
    """Each runs in a process of its own, so none can see or disturb another.

    With a `pseudo_label_list` the file needs only `logic_forward/2`, and takes any number of inputs unless
    it declares `inputs/1`. A constant NAME replaces the file's facts `NAME/1`.

    If a subclass overrides `logic_forward`, that method is the knowledge base. It can run goals with
    `self.prolog.query(text)`.
    """

    suffix = ".pl"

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
        text: str | None = None,
    ) -> None:
        name, path, limits = str(pl_file), Path(pl_file), Limits.of(limits)
        self.pl_file, self.constants = pl_file, dict(constants or {})
        in_python = self._overrides("logic_forward")
        given = None if pseudo_label_list is None else checked_values(name, "label", pseudo_label_list)
        text = read_prolog(path) if text is None else text
        self.service = PrologService(
            path, path.absolute(), text, self.constants, given, limits, max_err, not in_python
        )
        self._worker = Worker(self.service.started, name, limits)
        program = Program(*self._worker.call("describe", doing="loading"))
        for warning in program.warnings:
            logger.warning("%s", warning)
        self.prolog = Goals(name, self._worker, limits.budget, not (in_python or program.impure))
        self._program, declared = program, program.declarations()
        if in_python:
            declared = Declarations(
                declared.concepts, declared.attributes, declared.lengths, True, declared.shows
            )
        super().__init__(name, declared.with_columns(columns), engine, max_err, limits)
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
            self._start()
            self.prepare(self.lengths[:1])

    def _start(self) -> None:
        programs = partial(PrologPrograms, self.service, self.declarations)
        self._pool = Pool(programs, self.name, self.limits, reusable=False)
        self._searchers = Pool(self.service.started, self.name, self.limits, reusable=False)
        self.programs = ProgramsByFacts(self, self._pool, self._digest(), self.max_err)

    def _digest(self) -> str:
        return self._worker.call("digest", doing="loading")

    def _restart(self, **changes: Any) -> None:
        self.service = replace(self.service, **changes)
        self._worker = Worker(self.service.started, self.name, self.limits)
        self._program = Program(*self._worker.call("describe", doing="loading"))
        self._start()

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **options: Any) -> Self:
        return cls(None, path, **options)

    def settled(self, values: Mapping[Value, Value]) -> str:
        return settled(self, values)

    def rewritten(self, text: str) -> "PrologKB":
        return self._like_this(partial(PrologKB, self.service.labels, self.pl_file, text=text))

    def logic_forward(self, pseudo_label: Any, x: Any = None) -> Any:
        """By the file. Nested lists, and an override's labels, go as they are; None if they fail."""
        if not (self._method or self._is_nested(pseudo_label)):
            return self.deduce(pseudo_label)
        results = self.prolog.results(plain(pseudo_label))
        if len(set(map(frozen, results))) > 1:
            raise KnowledgeError(f"{self.name}: {pseudo_label} has several results, such as {results[:2]}")
        return results[0] if results else None

    def variables(self, length: Length) -> list[Variable]:
        return self._program.variables(self.declarations, self.layout(length).structure)

    def _asking(self, atoms: tuple[str, ...]) -> Asking:
        """A copy, and so with this one's priors whatever they become."""
        if self._method:
            return super()._asking(atoms)
        other = copy(self)
        vars(other).pop("_askings", None)
        vars(other).update(_spaces={}, has_result=True)  # Assigning would make this one forget its own.
        other.declarations = replace(self.declarations, has_result=True)
        other.fingerprint = hashlib.sha256(repr((self.fingerprint, atoms)).encode()).hexdigest()
        other._restart(asked=atoms)
        return Asking(other, _with_goal)

    def may_sum(self, length: int) -> bool:
        return self.layout(length).labels >= FEWEST_SUMMED

    def _make_space(self, length: int) -> Space:
        if self._method:
            return self._method._make_space(length)
        if self.max_err != self.service.max_err:
            self._restart(max_err=self.max_err)
        if not self.declarations.defined:
            return self._whole(length)
        whole = None
        with suppress(KnowledgeError):  # Facts may mend that. An example that has none will get the error.
            whole = None if self.declarations.own_shows else self._whole(length)
        effort = self._effort(length, has_solver=False)
        return ByExample(self.programs, self.layout(length), whole, effort, is_preferred=bool(whole))

    def _whole(self, length: int) -> Space:
        """Grounded if it can be, unless listing its labellings is quicker; failing both, searched."""
        layout, variables, is_solved = (
            self.layout(length),
            self.variables(length),
            self.requested_engine == "solver",
        )
        path = cache.cache_path(self.fingerprint, self._digest(), length, self.max_err, self.limits)
        is_tiny = layout.explanations <= min(_TINY, self.limits.labellings) and not is_solved
        cached = None if is_solved or is_tiny else cache.load(path)
        if cached and (cached.is_exact or self.requested_engine == "auto"):
            self._finish()
            return self._space_of(length, cached._replace(reason=f"{cached.reason} (cached)"))
        share, samples = self._worker.call("probe", variables, doing="trying labellings")
        obstacle = "it was asked to" if is_solved else self._obstacle(layout, share)
        is_few = not obstacle and (share or layout.explanations <= self.limits.labellings)
        accepted = layout.explanations * max(share, _LEAST_SHARE) if is_few else None
        found, is_lasting = ("it has few labellings", False) if is_tiny else self._grounded(length, accepted)
        if not (obstacle or (isinstance(found, Compiled) and found.is_exact)):
            seconds = self.limits.seconds / (1 if self.requested_engine == "compiled" else 4)
            if (table := self._table(layout, variables, seconds)) is not None:
                self._finish()
                return TableSpace(self.name, layout, table, self.has_result, self.max_err)
            obstacle = f"listing its labellings passed {seconds:g} s or {self.limits.labellings:,} of them"
        self._finish()
        if isinstance(found, Compiled):
            if is_lasting and (found.is_exact or not is_few):
                with suppress(ValueError):  # JSON has a limit on the length of a number.
                    cache.save(path, found)
            return self._space_of(length, found)
        obstacle += (
            f"; every label is bound at once, since {found}"
            if self._program.impure
            else f"; it is not grounded, as {found}"
        )
        if self.requested_engine == "compiled":
            raise self._not_compiled(length, obstacle)
        pool = self._searchers.runner(variables, layout.sizes.tolist())
        runner, deduce = partial(_same, pool), partial(_deduce, pool)
        return SearchSpace(
            self.name, layout, obstacle, self.has_result, self.limits.labellings, runner, deduce, samples
        )

    def _grounded(self, length: int, accepted: float | None) -> tuple[Compiled | str, bool]:
        """Or why it is not; and whether that lasts. About so many labellings are `accepted`, if few."""
        rules, is_solved = self.limits.rules, self.requested_engine == "solver"
        if accepted is not None:
            rules = min(rules, max(_FEW_RULES, int(accepted) // _LABELLINGS_A_RULE))
        elif is_solved:
            rules = min(rules, _MOST_RULES_TO_SOLVE)
        fewest = FEWEST_SUMMED if self.may_sum(length) and not is_solved else None
        try:
            found = self._worker.call(
                "ground", self.declarations, length, rules, fewest, accepted is None, doing="grounding"
            )
        except BudgetError as error:
            found = str(error).removeprefix(f"{self.name}: ")
        if isinstance(found, str):
            return found, False
        evidence, table = found
        if table:
            return Compiled(evidence, table, "from the terms of its sum"), True
        return (
            (Compiled(evidence, None, "it was asked to"), False)
            if is_solved
            else self._compile_ground(evidence)
        )

    def _finish(self) -> None:
        if len(self._spaces) + 1 == len(self.lengths):  # The last length: searches have a pool.
            self._worker.close()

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


def _with_goal(result: Any, at: int) -> dict[int, Any]:
    return {0: result, at + 1: 1}


def _same(pool: Runner, _: Examples) -> Runner:
    return pool


def _deduce(pool: Runner, examples: Examples) -> list[Any]:
    answers = pool("results", [Task(known, 0, examples.budget) for known in examples.known.tolist()])
    return [only(results) if finished else NoResult.BUDGET for finished, results in answers]
