"""A knowledge base written in ASP."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, Self

from abl_logic.engines.limits import Limits
from abl_logic.engines.solver.pool import Pool
from abl_logic.engines.worker import Worker
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge.atoms import Asking
from abl_logic.knowledge.declarations import Structure, Value
from abl_logic.knowledge.space import Space
from abl_logic.knowledge.values import plain
from abl_logic.languages.asp import cache
from abl_logic.languages.asp.asking import observation
from abl_logic.languages.asp.by_example import ByExample
from abl_logic.languages.asp.compiling import FEWEST_SUMMED, CompilingKB
from abl_logic.languages.asp.instance import NeedsFacts
from abl_logic.languages.asp.programs import Programs
from abl_logic.languages.asp.service import AspPrograms, AspService
from abl_logic.languages.asp.settle import settled
from abl_logic.languages.asp.source import Source
from abl_logic.languages.asp.space import AspSpace


class AspKB(CompilingKB):
    """The shortest length is prepared at once, so that mistakes show here; the others on first use."""

    suffix = ".lp"

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        constants: Mapping[str, object] | None = None,
        columns: Mapping[str, Sequence[Value]] | Sequence[Value] | None = None,
        engine: str = "auto",
        max_err: float = 1e-10,
        limits: Limits | None = None,
        text: str | None = None,
    ) -> None:
        limits = Limits.of(limits)
        self.source = Source.read(Path(path), text)
        self.sources = self.source.texts
        self.constants = {name: _term_text(plain(value)) for name, value in (constants or {}).items()}
        self._service = partial(AspService, self.source, self.constants, limits)
        worker = Worker(self._service, str(path), limits, reusable=True)
        declarations = worker.call("declarations", doing="grounding").with_columns(columns)
        super().__init__(str(path), declarations, engine, max_err, limits)
        content = list(self.sources.values()), sorted(self.constants.items()), self.groups
        self.fingerprint = hashlib.sha256(repr(content).encode()).hexdigest()
        self._start(worker)

    def _start(self, worker: Worker) -> None:
        self._worker, programs = worker, partial(AspPrograms, self._service(), self.declarations)
        self._pool = Pool(programs, self.name, self.limits, reusable=True)
        self.programs = Programs(self, self._pool)
        self.prepare(self.lengths[:1])

    @classmethod
    def from_text(cls, text: str, name: str = "<text>", **options: Any) -> Self:
        return cls(
            name, text=text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), **options
        )

    def settled(self, values: Mapping[Value, Value]) -> str:
        return settled(self, values)

    def rewritten(self, text: str) -> "AspKB":
        return self._like_this(partial(AspKB.from_text, text, f"{self.name} as learned"))

    def _asking(self, atoms: tuple[str, ...]) -> Asking:
        """A copy, and so with this one's priors whatever they become."""
        other = copy(self)
        try:
            other.source, in_parts = self._worker.call("asking", self.declarations, atoms, doing="grounding")
        finally:
            self._worker.close()
        other.declarations, other._spaces = replace(self.declarations, has_result=True), {}
        other.has_result = True
        other.fingerprint = hashlib.sha256(repr((self.fingerprint, atoms)).encode()).hexdigest()
        other._service = partial(AspService, other.source, self.constants, self.limits)
        vars(other).pop("_askings", None)
        other._start(Worker(other._service, self.name, self.limits, reusable=True))
        return Asking(other, partial(observation, in_parts))

    def _make_space(self, length: int) -> Space:
        """The one program for all examples if that does, and otherwise one for each."""
        declared, whole = self.declarations, None
        may_split = declared.has_externals and self.requested_engine != "solver"
        try:
            whole = self._whole(length)
        except (NeedsFacts, BudgetError) as error:
            if isinstance(error, BudgetError) and not (may_split and self._compiles_alone(length)):
                raise
        splits = not whole or (may_split and not whole.is_compiled and self._compiles_alone(length))
        if whole and not (splits or declared.defined):
            return whole
        effort = self._effort(length, has_solver=bool(whole and splits and not declared.defined))
        return ByExample(self.programs, self.layout(length), whole, effort, is_preferred=not splits)

    def _compiles_alone(self, length: int) -> bool:
        """Whether it compiles with no external set. If not, examples are unlikely to."""
        try:
            (entry,) = self.programs.entries(Structure(length), [()], self._effort(length, has_solver=True))[
                1
            ]
        except InputError:
            return False
        return not entry.obstacle

    def may_sum(self, length: int) -> bool:
        """Whether a sum may be cut out of the program before it is ground."""
        return self.layout(length).labels >= FEWEST_SUMMED and _may_sum_many(self.source.code)

    def _whole(self, length: int) -> AspSpace:
        try:
            compiled = self._compile(length)
        finally:
            self._worker.close()
        return self._space_of(length, compiled)

    def _compile(self, length: int) -> cache.Compiled:
        ground = partial(self._worker.call, "ground", self.declarations, length, doing="grounding")
        if self.requested_engine == "solver":
            return cache.Compiled(ground(), None, "it was asked to")
        insist = self.requested_engine == "compiled"
        path = cache.cache_path(self.fingerprint, length, self.limits.nodes, self.limits.labellings)
        if (cached := cache.load(path)) and (cached.is_exact or not insist):
            return cached._replace(reason=f"{cached.reason} (cached)")
        if self.may_sum(length):
            found = self._worker.call(
                "compile_sum", self.declarations, length, FEWEST_SUMMED, doing="grounding"
            )
            if found:
                cache.save(path, compiled := cache.Compiled(found[0], found[1], "from the terms of its sum"))
                return compiled
        compiled, is_lasting = self._compile_ground(ground())
        if is_lasting:
            cache.save(path, compiled)
        return compiled


def _may_sum_many(code: str) -> bool:
    """Whether some braces hold a variable, a range or many terms. A closer look costs more than grounding."""
    return any(
        re.search(r"\b_*[A-Z]|\b_\b|\.\.", terms) or terms.count(";") + 1 >= FEWEST_SUMMED
        for terms in re.findall(r"\{([^}]*)", code)
    )


def _term_text(value: object) -> str:
    """Text is taken for a term if it is one, because that is how the command line gives every constant."""
    if isinstance(value, list | tuple):
        return f"({','.join(map(_term_text, value))}{',' * (len(value) == 1)})"
    if isinstance(value, Fraction):
        return f"frac({value.numerator},{value.denominator})"
    if not isinstance(value, int | str):
        raise InputError(
            f"ASP has no constant such as {value!r}; use an integer, a Fraction, text or a tuple"
        )
    return str(value).lower() if isinstance(value, bool) else str(value)
