"""A ground program with at most one answer set for each choice of its variables, evaluated for many."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from abl_logic.engines.diagram.program import GroundProgram, Rule, Unsupported

TOTAL = -1
"""Among the variables that an atom reads: the sum."""

_MOST_WORLDS = 1 << 20
_MOST_KEPT = 1 << 24
_DEEPEST = 150  # rules, one upon another; Python's stack must hold them


class Definitions:
    """The rules by head. The `totals` are atoms that no rule derives, of which one holds.

    Each atom of a choice rule gets a further variable, one of the `guesses`: whether to choose it.
    """

    def __init__(self, program: GroundProgram, totals: Iterable[int] = ()) -> None:
        self._reads: dict[int, frozenset[int] | None] = dict.fromkeys(totals, frozenset([TOTAL]))
        self.rules: dict[int, list[Rule]] = defaultdict(list)
        self.constraints: list[Rule] = []
        chosen = dict.fromkeys(atom for rule in program.rules if rule.choice for atom in rule.head)
        first = 1 + max([program.unused_atom(), *self._reads]) if chosen else 0
        guess_of = {atom: first + at for at, atom in enumerate(chosen)}
        for rule in program.rules:
            if rule.weights is not None if rule.choice else len(rule.head) > 1:
                raise Unsupported("it has a disjunction, or a choice under a sum")
            for atom in rule.head:
                guessed = Rule(False, [atom], [*rule.body, guess_of[atom]]) if rule.choice else rule
                self.rules[atom].append(guessed)
            self.constraints += [rule] * (not rule.head and not rule.choice)
        self.free = [*program.free, *([-guess, guess] for guess in guess_of.values())]
        self.sizes = [len(literals) for literals in self.free]
        self.guesses = range(len(program.free), len(self.free))
        for variable, literals in enumerate(self.free):
            self._reads |= dict.fromkeys(map(abs, literals), frozenset([variable]))
        if chosen.keys() & self._reads.keys():
            raise Unsupported("a label stands in a choice")
        # A cycle through `not` may reject a labelling even if nothing reads it.
        self.read_by(literal for rule in program.rules for literal in rule.body if literal < 0)

    def read_by(self, literals: Iterable[int], depth: int = 0) -> frozenset[int]:
        """The variables on which these depend."""
        found: set[int] = set()
        for atom in map(abs, literals):
            if atom not in self._reads and depth < _DEEPEST:
                self._reads[atom] = None
                self._reads[atom] = self.read_by(
                    (each for rule in self.rules[atom] for each in rule.body), depth + 1
                )
            if (read := self._reads.get(atom)) is None:
                raise Unsupported("it is recursive")
            found |= read
        return frozenset(found)

    def options(self, variables: Iterable[int], times: int = 1) -> int:
        if (options := math.prod(self.sizes[variable] for variable in variables)) * times > _MOST_WORLDS:
            raise Unsupported("too much is read at once")
        return options


class Worlds:
    """World w gives the `variables` their option w modulo the number of options, in C order.

    `known` says in which of `every` world each other atom holds that no rule derives.
    """

    def __init__(
        self, definitions: Definitions, variables: Sequence[int], every: set[int], known: dict[int, set[int]]
    ) -> None:
        self._rules, self._every, self._holding, self._kept = definitions.rules, every, known, 0
        stride = 1
        for variable in reversed(variables):
            literals = definitions.free[variable]
            by_value: list[set[int]] = [set() for _ in literals]
            for world in every:
                by_value[world // stride % len(literals)].add(world)
            known.update(zip(literals, by_value, strict=True))
            stride *= len(literals)

    def holding(self, literal: int) -> set[int]:
        if (found := self._holding.get(literal)) is None:
            found = self.firing(self._rules[literal]) if literal > 0 else self._every - self.holding(-literal)
            self._holding[literal], self._kept = found, self._kept + len(found)
            if self._kept > _MOST_KEPT:
                raise Unsupported("too much holds at once")
        return found

    def firing(self, rules: Iterable[Rule]) -> set[int]:
        """Where the body of some rule holds."""
        return set[int]().union(*map(self._firing, rules))

    def _firing(self, rule: Rule) -> set[int]:
        if rule.weights is not None:
            sums: Counter[int] = Counter()
            for literal, weight in zip(rule.body, rule.weights, strict=True):
                sums.update(dict.fromkeys(self.holding(literal), weight))
            return {world for world in self._every if sums[world] >= rule.bound}
        found, *others = sorted((self.holding(each) for each in rule.body if each > 0), key=len) or [
            self._every
        ]
        for other in others:
            found = found & other
        for literal in rule.body:
            found = found - self.holding(-literal) if literal < 0 else found
        return found
