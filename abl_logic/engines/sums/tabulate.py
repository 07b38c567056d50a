"""From two ground programs, one for the terms of a sum and one for all that reads it, to a table."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from abl_logic.engines.diagram.components import components
from abl_logic.engines.diagram.program import GroundProgram, Rule, Unsupported
from abl_logic.engines.sums.table import FORBIDDEN, MOST_CELLS, SumTable, after
from abl_logic.engines.sums.worlds import Definitions, Worlds

_MOST_OPTIONS, _MOST_IN_A_STAGE = 1 << 21, 1 << 12
_MOST_TOTALS, _MOST_BESIDE = 1 << 19, 1 << 10


class Term(NamedTuple):
    sum: int
    weight: int
    atom: int


class Stages(NamedTuple):
    """The variables, in the smallest groups such that no term and no constraint reads two."""

    variables: list[list[int]]
    sizes: list[int]  # by variable
    first: np.ndarray  # a stage's options are first[stage]:first[stage + 1]
    allowed: np.ndarray  # bool [options]
    added: np.ndarray  # [sums, options]

    @classmethod
    def of(cls, program: GroundProgram, terms: Sequence[Term], sums: int) -> "Stages":
        if (definitions := Definitions(program)).guesses:
            raise Unsupported("its terms have a choice")
        links: dict[int, set[int]] = {variable: set() for variable in range(len(program.free))}
        users: dict[int, list[Term | Rule]] = defaultdict(list)
        every: list[Term | Rule] = [*terms, *definitions.constraints]
        for user in every:
            one, *others = definitions.read_by([user.atom] if isinstance(user, Term) else user.body) or [0]
            users[one].append(user)
            for other in others:
                links[one].add(other)
                links[other].add(one)
        variables = sorted(map(sorted, components(links)))
        first = np.cumsum([0, *map(definitions.options, variables)])
        if first[-1] > _MOST_OPTIONS or np.diff(first).max() > _MOST_IN_A_STAGE:
            raise Unsupported("its terms read too much")
        allowed, added = np.ones(first[-1], bool), np.zeros((sums, first[-1]), np.int64)
        for stage, begin, end in zip(variables, first, first[1:], strict=False):
            worlds = Worlds(definitions, stage, set(range(end - begin)), {})
            for user in (user for variable in stage for user in users[variable]):
                if isinstance(user, Term):
                    added[user.sum, begin:end][list(worlds.holding(user.atom))] += user.weight
                else:
                    allowed[begin:end][list(worlds.firing([user]))] = False
        return cls(variables, definitions.sizes, first, allowed, added)

    def not_enforced(self, definitions: Definitions) -> list[Rule]:
        """The constraints of another program over these variables that some allowed options may break."""
        places = {variable: at for at, stage in enumerate(self.variables) for variable in stage}
        by_stage: dict[int, list[Rule]] = defaultdict(list)
        for rule in definitions.constraints:
            read = {places.get(variable, -1) for variable in definitions.read_by(rule.body)}
            by_stage[read.pop() if len(read) == 1 else -1].append(rule)
        found = by_stage.pop(-1, [])
        for at, rules in by_stage.items():
            allowed = np.flatnonzero(self.allowed[self.first[at] : self.first[at + 1]])
            worlds = Worlds(definitions, self.variables[at], set(allowed.tolist()), {})
            found += [rule for rule in rules if worlds.firing([rule])]
        return found

    def adding(self) -> int:
        """How many stages have a say in some sum."""
        least, most = (
            each.reduceat(self.added, self.first[:-1], axis=1) for each in (np.minimum, np.maximum)
        )
        return int((least < most).any(axis=0).sum())

    def sums_under(self, given: Sequence[int]) -> list[int]:
        options = [
            np.ravel_multi_index([given[each] for each in stage], [self.sizes[each] for each in stage])
            for stage in self.variables
        ]
        return self.added[:, self.first[:-1] + options].sum(axis=1).tolist()


class Total:
    """One sum, to which each option of the stages adds so much. Its values are `least` and whole `step`s."""

    def __init__(self, stages: Stages, added: np.ndarray) -> None:
        self._stages, starts = stages, stages.first[:-1]
        least = np.minimum.reduceat(np.where(stages.allowed, added, added.max()), starts)
        above = (added - least.repeat(np.diff(stages.first))) * stages.allowed
        self._least, self._step = int(least.sum()), int(np.gcd.reduce(above)) or 1
        widths = 1 + np.maximum.reduceat(above, starts).cumsum() // self._step
        if widths[-1] > _MOST_TOTALS or widths.sum() >= MOST_CELLS:
            raise Unsupported("it has too many totals")
        self._shifts = np.split(np.where(stages.allowed, above // self._step, FORBIDDEN), starts[1:])
        self.values: list[int] = (self._least + self._step * np.flatnonzero(_reached(self._shifts))).tolist()
        if not self.values:
            raise Unsupported("it has no total")

    def table(self, program: GroundProgram, atoms: dict[int, int], unknowns: range) -> SumTable:
        """The program reads the sum by `atoms`: one for each of its values."""
        definitions, stages = Definitions(program, atoms.values()), self._stages.variables
        constraints = self._stages.not_enforced(definitions)
        results = [
            (variable, code, literal)
            for variable, literals in enumerate(program.observed, len(program.free))
            for code, literal in enumerate(literals[1:-1], 1)
        ]
        literals = [*(each for rule in constraints for each in rule.body), *(each for *_, each in results)]
        beside = definitions.read_by(literals).union(unknowns)
        chain = [at for at, stage in enumerate(stages) if beside.isdisjoint(stage)]
        closing = sorted(set(range(len(stages))) - set(chain))
        if len(chain) < 2:
            raise Unsupported("its labels are read together")
        last = [variable for at in closing for variable in stages[at]]
        reached = _reached([self._shifts[at] for at in chain])
        if (options := definitions.options(last, len(reached))) > _MOST_BESIDE:
            raise Unsupported("too much is read beside the sum")

        guesses = definitions.options(definitions.guesses, options * len(reached))
        if guesses > 1 and len({variable for variable, _, _ in results}) > 1:
            raise Unsupported("the parts of its result may need different choices")

        # FORBIDDEN becomes minus infinity, which no other shift makes up for.
        shifts = [np.where(self._shifts[at] == FORBIDDEN, -math.inf, self._shifts[at]) for at in closing]
        totals = reduce(np.add.outer, shifts, np.where(reached, np.arange(len(reached)), -math.inf)).ravel()
        totals = totals.repeat(guesses)  # A world is an ending with a guess at the choices.
        every, known = np.flatnonzero(totals >= 0), {atom: set[int]() for atom in atoms.values()}
        for world, total in zip(every.tolist(), totals[every].astype(int).tolist(), strict=True):
            known[atoms[self._least + self._step * total]].add(world)
        worlds = Worlds(definitions, [*last, *definitions.guesses], set(every.tolist()), known)
        accepted, rejected = totals >= 0, worlds.firing(constraints)
        accepted[list(rejected)] = False
        found = [
            (*result, ending)
            for *result, literal in results
            for ending in sorted({world // guesses for world in worlds.holding(literal) - rejected})
        ]
        derived = np.array(found, np.int64).reshape(-1, 3)

        rows = [*(stages[at] for at in chain), last]
        variables = np.full((len(rows), max(map(len, rows))), -1)
        for row, stage in zip(variables, rows, strict=True):
            row[: len(stage)] = stage
        return SumTable(
            variables,
            np.concatenate([self._shifts[at] for at in chain]),
            accepted.reshape(-1, options, guesses).max(axis=2),
            derived.T.copy(),
        )


def _reached(shifts: list[np.ndarray]) -> np.ndarray:
    return reduce(after, shifts, np.ones(1, bool))
