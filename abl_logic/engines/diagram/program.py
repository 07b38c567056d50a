"""A ground answer-set program, as plain numbers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from abl_logic.engines.diagram.components import components

AnswerSet = tuple[tuple[int, ...], frozenset[tuple[int, int]]]
"""The values of the free variables, and the (variable, value) pairs of the result that hold."""


class Rule(NamedTuple):
    """Literals are atoms, negated for `not`. A body with `weights` holds if its true ones reach `bound`."""

    choice: bool
    head: Sequence[int]
    body: Sequence[int]
    weights: Sequence[int] | None = None
    bound: int = 0


@dataclass
class GroundProgram:
    """Rules, and the variables of the diagram: each is a literal for each of its values."""

    rules: list[Rule] = field(default_factory=list)
    free: list[list[int]] = field(default_factory=list)  # exactly one literal holds, and no rule derives it
    observed: list[list[int]] = field(default_factory=list)  # a value is allowed where its literal holds
    minimised: list[int] = field(default_factory=list)  # the literals of weak constraints
    acyclic: bool = False  # has #edge

    @property
    def variables(self) -> list[list[int]]:
        return self.free + self.observed

    def unused_atom(self) -> int:
        """It is larger than all that occur."""
        literals = chain(self.variables, *((rule.head, rule.body) for rule in self.rules))
        return 1 + max(map(abs, chain.from_iterable(literals)), default=0)

    def cycles(self) -> dict[int, int]:
        """For each derived atom a number, which it shares with those that it supports and is supported by."""
        supports: dict[int, set[int]] = defaultdict(set)
        for rule in self.rules:
            for atom in rule.head:
                supports[atom].update(literal for literal in rule.body if literal > 0)
        return {atom: atoms[0] for atoms in components(supports) for atom in atoms}


class Unsupported(Exception):
    """The program uses something that rule-by-rule compilation cannot express; the message says what."""
