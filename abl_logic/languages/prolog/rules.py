"""From the bases that Prolog's grounder defines to rules. See ground/guards.pl."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count, product
from typing import Any

from abl_logic.engines.diagram.program import GroundProgram, Rule

Guard = Sequence[Sequence[int]]
"""Each is a base and a mask of its values."""

_TOO_LARGE = "its ground program is too large"


class NotGround(Exception):
    """The program cannot be grounded; the message says why."""


class Rules:
    """Makes the rules of just the atoms that are asked for. The first bases are the variables.

    No rule derives the values of the base `cut`.
    """

    def __init__(
        self, sizes: Sequence[int], definitions: dict[int, list[Any]], most: int, cut: int | None = None
    ) -> None:
        self._definitions, self._most, self._cut = definitions, most, cut
        self._atoms, self._literals = count(1), dict[tuple[int, int], int]()
        self._waiting: list[tuple[int, int, int]] = []
        self._program = GroundProgram()
        for base, size in enumerate(sizes):
            literals = [-(atom := self.atom()), atom] if size == 2 else [self.atom() for _ in range(size)]
            self._program.free.append(literals)
            self._literals |= {(base, 1 << value): literal for value, literal in enumerate(literals)}

    def program(self) -> GroundProgram:
        while self._waiting:
            atom, base, mask = self._waiting.pop()
            self.add([atom], self._bodies(base, mask))
        return self._program

    def atom(self) -> int:
        return next(self._atoms)

    @cached_property
    def true(self) -> int:
        self.add([atom := self.atom()], [[]])
        return atom

    def add(self, head: list[int], bodies: Iterable[Sequence[int]], *, choice: bool = False) -> None:
        self._program.rules += [Rule(choice, head, body) for body in bodies]
        if len(self._program.rules) > self._most:
            raise NotGround(_TOO_LARGE)

    def any_of(self, bodies: Sequence[Sequence[int]]) -> int:
        if len(bodies) == 1 == len(bodies[0]):
            return bodies[0][0]
        self.add([atom := self.atom()], bodies)
        return atom

    def body(self, guard: Guard) -> list[int]:
        return [self.literal(base, mask) for base, mask in guard]

    def literal(self, base: int, mask: int) -> int:
        if (literal := self._literals.get((base, mask))) is None:
            kind, *definition = self._definitions.get(base, ["label"])
            if kind == "partial" and mask & 1:
                literal = -self.literal(base, ~mask & (2 << len(definition[0])) - 1)
            else:
                self._waiting.append((literal := self.atom(), base, mask))
            self._literals[base, mask] = literal
        return literal

    def require(self, guard: Guard) -> None:
        """By constraints that read as few labels as they can, so that the engines find them apart."""
        tests = list(guard)
        for base, mask in tests:
            kind, *definition = self._definitions.get(base, ["label"])
            if kind == "cells":
                self.add([], (body for at, body in enumerate(self._cells(*definition)) if not mask >> at & 1))
            elif kind == "partial" and mask == 1:
                self.add([], (self.body(each) for guards in definition[0] for each in guards))
            elif (
                kind == "partial"
                and mask == 2
                and len(definition[0][0]) == 1
                and self._is_older(definition[0][0][0], base)
            ):
                tests += definition[0][0][0]
            else:
                self.add([], [[-self.literal(base, mask)]])

    def terms(self, base: int) -> list[tuple[int, list[tuple[int, int]]]]:
        """Of a sum, through the sums in it and their multiples: each base, with what each mask of it adds."""
        stack, terms, constant = [(base, 1)], [], 0
        for total, factor in stack:
            for operand, *rows in self._definitions[total][1]:
                if line := self._line(operand, rows[0]) if rows else (1, 0):
                    stack.append((operand, factor * line[0]))
                    constant += factor * line[1]
                else:
                    terms.append((operand, [(mask, factor * value) for mask, value in rows[0]]))
        operand, rows = terms.pop()
        return [*terms, (operand, [(mask, value + constant) for mask, value in rows])]

    def _line(self, base: int, rows: Sequence[Sequence[int]]) -> tuple[int, int] | None:
        """The factor and the constant, if the base is a sum and the rows' values are linear in it."""
        kind, *definition = self._definitions.get(base, ["label"])
        if kind != "sum" or len(rows) < 2 or any(mask.bit_count() > 1 for mask, _ in rows):
            return None
        points = [(definition[1] + mask.bit_length() - 1, value) for mask, value in rows]
        (x0, y0), (x1, y1) = points[:2]
        factor = (y1 - y0) // (x1 - x0)
        return (factor, y0 - factor * x0) if all(y - y0 == factor * (x - x0) for x, y in points) else None

    @staticmethod
    def _is_older(guard: Guard, base: int) -> bool:
        """Only the flags of a table read newer bases, and those may lead back to them."""
        return all(other < base for other, _ in guard)

    def _bodies(self, base: int, mask: int) -> Iterable[Sequence[int]]:
        kind, *definition = self._definitions.get(base, ["label"])
        if kind == "cells":
            cells = self._cells(*definition)
            return [cells[at] for at in bits(mask)]
        if mask.bit_count() != 1:
            return [[self.literal(base, 1 << value)] for value in bits(mask)]
        value = mask.bit_length() - 1
        if base == self._cut:
            return []
        if kind == "groups":
            return map(self._grouped(base).__getitem__, definition[1][value])
        if kind == "sum":
            many, few = self._operands(base)
            total = definition[1] + value
            return [(many[total - own], literal) for own, literal in few.items() if total - own in many]
        return map(self.body, definition[0][value - (kind == "partial")])

    def _cells(self, axes: Sequence[tuple[int, Sequence[int]]]) -> list[tuple[int, ...]]:
        return list(product(*([self.literal(base, mask) for mask in masks] for base, masks in axes)))

    def _grouped(self, base: int) -> list[tuple[int, ...]]:
        if base not in self._kept:
            self._kept[base] = self._cells(self._definitions[base][1])
        return self._kept[base]

    def _operands(self, base: int) -> list[dict[int, int]]:
        """For each, the literal of each value; the one with more values first."""
        if base not in self._kept:
            operands = [
                {
                    value: self.literal(operand, mask)
                    for mask, value in (rows[0] if rows else self.rows(operand))
                }
                for operand, *rows in self._definitions[base][1]
            ]
            if len(operands[0]) * len(operands[1]) > self._most:
                raise NotGround(_TOO_LARGE)
            self._kept[base] = sorted(operands, key=len, reverse=True)
        return self._kept[base]

    def rows(self, base: int) -> list[tuple[int, int]]:
        """Of a sum, each mask and its value."""
        *_, least, values = self._definitions[base]
        return [(1 << at, least + at) for at in bits(values)]

    @cached_property
    def _kept(self) -> dict[int, Any]:
        return {}


def bits(mask: int) -> list[int]:
    return [at for at, bit in enumerate(reversed(bin(mask))) if bit == "1"]
