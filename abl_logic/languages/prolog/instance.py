"""A Prolog program grounded for one structure, with its result as variables."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from abl_logic.engines.diagram.program import GroundProgram, Unsupported
from abl_logic.engines.solver.listing import list_answer_sets
from abl_logic.engines.solver.session import Session
from abl_logic.knowledge.layout import Layout
from abl_logic.knowledge.matching import merged
from abl_logic.languages.asp.instance import Evidence
from abl_logic.languages.prolog.rules import Guard, NotGround, Rules

if TYPE_CHECKING:
    from abl_logic.engines.sums.table import SumTable

Path = tuple[int, ...]
Bodies = dict[Any, list[list[int]]]
"""For each value of a part, where it has that."""


class Grounded(NamedTuple):
    """What ground/program.pl gives."""

    solutions: list[tuple[Guard, Any]]  # each with its result
    is_exclusive: bool  # No labelling has two solutions.
    faults: list[Guard]  # where Prolog may raise an error
    definitions: list[list[Any]]


class Instance:
    """Results that differ only by rounding become one; `is_rounded` says whether there are any."""

    def __init__(
        self, grounded: Grounded, layout: Layout, has_result: bool, max_err: float, most_rules: int
    ) -> None:
        self._grounded, self._most_rules = grounded, most_rules
        self.sizes, self._unknowns = layout.sizes.tolist(), range(layout.labels, layout.scored)
        self._has_result, self._max_err = has_result, max_err
        self._definitions = {base: definition for base, *definition in grounded.definitions}
        self.scored, self.is_rounded = layout.scored, False

    def faulty(self, seconds: float) -> list[int] | None:
        """The values of the variables under which Prolog may raise an error, if there are any."""
        if not self._grounded.faults:
            return None
        rules = self._rules()
        rules.add([], [[-rules.any_of(list(map(rules.body, self._grounded.faults)))]])
        session, deadline = Session.of(rules.program()), time.monotonic() + seconds
        finished, found = list_answer_sets(session, [-1] * self.scored, 1, deadline, with_results=False)
        if not (found or finished):
            raise NotGround("it may raise an error")
        return list(found[0][0]) if found else None

    def built(self) -> "Instance":
        self.program, self.evidence = self._build(self._rules())
        return self

    @cached_property
    def session(self) -> Session:
        return Session.of(self.program)

    def tabulated(self, fewest: int) -> tuple[Evidence, "SumTable"]:
        """In place of `built`. Raises `Unsupported` unless it comes down to one sum of `fewest` terms."""
        from abl_logic.engines.sums.tabulate import Stages, Term, Total

        sums = [base for base, (kind, *_) in self._definitions.items() if kind == "sum"]
        inner = {operand for base in sums for operand, *_ in self._definitions[base][1]}
        rules = self._rules()
        counts = {base: len(rules.terms(base)) for base in sums if base not in inner}
        if max(counts.values(), default=0) < max(2, fewest):
            raise Unsupported("it has no long sum")
        rules = self._rules(cut := max(counts, key=counts.__getitem__))
        terms = [
            Term(0, value, rules.literal(base, mask))
            for base, rows in rules.terms(cut)
            for mask, value in rows
        ]
        if any(base >= self.scored and self._definitions[base][0] == "sum" for base, _ in rules.terms(cut)):
            raise Unsupported("a part of its sum is read")
        # A test of one label alone keeps values out of its stage.
        for guard, _ in self._grounded.solutions[: len(self._grounded.solutions) == 1]:
            rules.require([test for test in guard if test[0] < self.scored])
        of_terms = rules.program()
        stages = Stages.of(replace(of_terms, rules=list(of_terms.rules)), terms, 1)
        total, atoms = (
            Total(stages, stages.added[0]),
            {value: rules.literal(cut, mask) for mask, value in rules.rows(cut)},
        )
        program, evidence = self._build(rules)
        atoms = {value: atoms.get(value) or rules.atom() for value in total.values}
        return evidence, total.table(program, atoms, self._unknowns)

    def _rules(self, cut: int | None = None) -> Rules:
        return Rules(self.sizes, self._definitions, self._most_rules, cut)

    def _build(self, rules: Rules) -> tuple[GroundProgram, Evidence]:
        solutions = self._grounded.solutions
        found = [list(_cases(rules, result, ())) if self._has_result else [] for _, result in solutions]
        values: dict[Path, dict[Any, None]] = defaultdict(dict, {(): {}} if self._has_result else {})
        for path, value, _ in (case for cases in found for case in cases):
            values[path][value] = None
        paths = sorted(path for path, own in values.items() if not _is_fixed(list(own)))
        parts: dict[Path, Bodies] = {
            path: {value: [] for value in sorted(values[path], key=_rank)} for path in paths
        }
        for given, cases in zip(self._givens(rules, in_parts=len(paths) > 1), found, strict=True):
            for path, value, body in cases:
                if path in parts:
                    parts[path][value].append([*given, *body])
        evidence = Evidence(keys=None if paths in ([], [()]) else list(paths))
        observed = []
        for part in map(self._told_apart, parts.values()):
            evidence.values.append(list(part))
            observed.append([rules.true, *map(rules.any_of, part.values()), -rules.true])
        return replace(rules.program(), observed=observed), evidence

    def _givens(self, rules: Rules, *, in_parts: bool) -> list[list[int]]:
        """Require some solution. For each, where it gives the result."""
        guards = [guard for guard, _ in self._grounded.solutions]
        if len(guards) == 1:
            rules.require(guards[0])
            return [[]]
        holding = [rules.any_of([rules.body(guard)]) for guard in guards]
        if self._grounded.is_exclusive or not in_parts:
            rules.add([], [[-literal for literal in holding]])
            return [[literal] for literal in holding]
        # The parts of a result must all come from one solution, so an answer set picks one.
        picks, earlier = [], -rules.true
        for literal in holding:
            rules.add(pick := [rules.atom()], [[literal, -earlier]], choice=True)
            picks.append(pick)
            earlier = rules.any_of([pick, [earlier]])
        rules.add([], [[-earlier]])
        return picks

    def _told_apart(self, part: Bodies) -> Bodies:
        plain = [value for value in part if not isinstance(value, tuple)]
        places, are_apart = merged(plain, self._max_err)
        if not are_apart:
            raise NotGround("some of its results lie within max_err of each other")
        for at, place in enumerate(places):
            if place != at:
                part[plain[place]] += part.pop(plain[at])
                self.is_rounded = True
        # A list and a tuple of one length match the same observations.
        for shape in [
            value for value in part if isinstance(value, tuple) and value[1:] and value[:1] in part
        ]:
            part[shape[:1]] += part.pop(shape)
        return part


def _cases(rules: Rules, result: Sequence[Any], path: Path) -> Iterator[tuple[Path, Any, list[int]]]:
    """Each value that a part of a solution's result can have, and where it has it."""
    if len(result) == 2:
        is_tuple, items = result
        yield path, _shape(len(items), is_tuple), []
        for at, item in enumerate(items):
            yield from _cases(rules, item, (*path, at))
    else:
        for guard, whole in result[0]:
            yield from ((*part, rules.body(guard)) for part in _parts_of(whole, path))


def _parts_of(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, list | tuple):
        yield path, _shape(len(value), isinstance(value, tuple))
        for at, item in enumerate(value):
            yield from _parts_of(item, (*path, at))
    else:
        yield path, value


def _shape(length: int, is_tuple: bool) -> tuple[int, ...]:
    """As parts.py reads it."""
    return (length, True) if is_tuple else (length,)


def _rank(value: Any) -> tuple[int, Any]:
    return (1 if isinstance(value, str) else 2 if isinstance(value, tuple) else 0), value


def _is_fixed(values: list[Any]) -> bool:
    """Whether it is always a list of one length, which its items then imply."""
    return len(values) == 1 and isinstance(shape := values[0], tuple) and len(shape) == 1 and shape[0] > 0
