"""A program around one sum, as plain arrays."""

from typing import Any, NamedTuple, Self

import numpy as np

FORBIDDEN = -1
"""In place of a shift: a constraint rules the option out."""

MOST_CELLS = 1 << 26
"""Partial totals, over all stages, that one example may keep in memory."""


class SumTable(NamedTuple):
    """The free variables fall into *stages*. An *option* is a value for each variable of a stage.

    Each option shifts a running total, except in the last stage, which holds all that is read beside the
    total, and every unknown. An *ending* is a total with an option of that stage.
    """

    variables: np.ndarray  # [stages, most in one], padded with -1
    shifts: np.ndarray  # for the options of all stages but the last, in C order: 0 or more, or FORBIDDEN
    accepted: np.ndarray  # bool [totals, options of the last stage]; an ending is a flat index into this
    derived: np.ndarray  # [3, any], sorted: a variable of the result, its value, an ending that derives it

    @classmethod
    def of(cls, lists: list[Any]) -> Self:
        """From its fields as nested lists."""
        return cls(*map(np.array, lists, (np.int64, np.int64, bool, np.int64)))

    def stages(self) -> list[list[int]]:
        return [[variable for variable in row if variable >= 0] for row in self.variables.tolist()]


def after(reached: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Which totals can be reached, from which could before a stage with these shifts."""
    following = np.zeros(len(reached) + max(0, shifts.max()), bool)
    for shift in set(shifts.tolist()) - {FORBIDDEN}:
        following[shift : shift + len(reached)] |= reached
    return following
