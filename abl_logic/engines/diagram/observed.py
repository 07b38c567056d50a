"""Compiling a program for one observed result at a time, where the diagram of them all is too large."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from oxidd.bdd import BDDFunction
from oxidd.util import DDMemoryError

from abl_logic.engines.diagram.builder import Builder
from abl_logic.engines.diagram.compiler import share_of
from abl_logic.engines.diagram.cuts import Attempt
from abl_logic.engines.diagram.diagram import Diagram
from abl_logic.engines.diagram.encoding import TooLarge
from abl_logic.engines.diagram.order import orders
from abl_logic.engines.diagram.outline import Outline
from abl_logic.engines.diagram.program import GroundProgram

Result = Sequence[int]
"""A value for each part."""


class ResultCompiler:
    """The atoms are compiled once, so a result costs only the joining of its parts and the constraints.

    Its diagrams have no layers for the parts.
    """

    sample: Result
    """One that is known to compile."""

    def __init__(self, outline: Outline, order: list[int], nodes: int) -> None:
        builder = Builder(outline, Attempt(order, {}), nodes)
        builder.derive()
        self._encoding, self._variables = builder.encoding, len(outline.program.free)
        self._constraints = sorted(builder.required, key=BDDFunction.node_count)
        self._holds = [[builder.truth[literal] for literal in part] for part in outline.program.observed]
        holds, size = self._holds, cache(BDDFunction.node_count)
        # Parts that are joined in a good sequence narrow each other down, as the ranks of a list do.
        self._sequences: list[Callable[[tuple[int, int]], int]] = [
            lambda pair: pair[0],
            lambda pair: pair[1],
            lambda pair: size(holds[pair[0]][pair[1]]),
        ]

    @classmethod
    def suited_to(cls, program: GroundProgram, samples: Sequence[Result], nodes: int) -> "ResultCompiler":
        """In the order that compiles these with least work. Raises `Unsupported` or `TooLarge`."""
        outline, found, nodes = Outline(program), [], nodes + share_of(program)
        for order in _orders(outline):
            with suppress(TooLarge, DDMemoryError):
                compiler = cls(outline, order, nodes)
                found.append((compiler._rehearse(samples), compiler))
                found = [min(found, key=lambda each: each[0])]
        if not found:
            raise TooLarge
        return found[0][1]

    def compile(self, result: Result) -> Diagram | None:
        for _ in "among what earlier results have left", "in all the room that there is":
            with suppress(TooLarge, DDMemoryError):
                return self._encoding.layers(self._joined(result, self._sequences[0]), self._variables)
            self._encoding.collect()
        return None

    def _rehearse(self, samples: Sequence[Result]) -> int:
        """Put the best sequence first, and return how many nodes it makes."""
        made, self.sample = {}, samples[0]
        for sequence in self._sequences:
            self._encoding.collect()
            before = self._encoding.nodes_made()
            with suppress(TooLarge, DDMemoryError):
                for result in samples:
                    self._joined(result, sequence)
                made[sequence] = self._encoding.nodes_made() - before
        if not made:
            raise TooLarge
        self._sequences = sorted(made, key=made.__getitem__)
        return min(made.values())

    def _joined(self, result: Result, sequence: Callable[[tuple[int, int]], int]) -> BDDFunction:
        parts = [self._holds[part][value] for part, value in sorted(enumerate(result), key=sequence)]
        stable = self._encoding.true
        for function in parts + self._constraints:
            stable &= function
            self._encoding.check_size()
        return stable


def _orders(outline: Outline) -> Iterator[list[int]]:
    """A result often settles the guesses, which are then best on top."""
    seen, free = [], len(outline.program.free)
    for _, whole in orders(outline):
        usual = [variable for variable in whole if variable not in outline.parts]
        for order in usual, sorted(usual, key=lambda variable: variable < free):
            if order not in seen:
                seen.append(order)
                yield order
