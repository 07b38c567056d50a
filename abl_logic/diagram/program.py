"""A ground answer-set program, as plain numbers, and the order in which its atoms depend on each other."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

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


class Unsupported(Exception):
    """The program uses something that rule-by-rule compilation cannot express; the message says what."""


def components(needs: Mapping[int, Iterable[int]]) -> Iterator[list[int]]:
    """Strongly connected components, each after those that it needs (Tarjan's, without recursion)."""
    low: dict[int, float] = {}
    open_atoms: list[int] = []
    for root in needs:
        if root in low:
            continue
        low[root] = 0
        open_atoms.append(root)
        trail = [(root, 0, iter(needs[root]))]
        while trail:
            atom, depth, rest = trail[-1]
            for needed in rest:
                if needed not in low and needed in needs:
                    low[needed] = len(open_atoms)
                    trail.append((needed, len(open_atoms), iter(needs[needed])))
                    open_atoms.append(needed)
                    break
                low[atom] = min(low[atom], low.get(needed, depth))
            else:
                trail.pop()
                if low[atom] < depth:
                    low[trail[-1][0]] = min(low[trail[-1][0]], low[atom])
                else:
                    yield open_atoms[depth:]
                    low.update(dict.fromkeys(open_atoms[depth:], float("inf")))
                    del open_atoms[depth:]
