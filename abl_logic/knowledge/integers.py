"""The usual results, small integers, turned into an engine's codes with no loop over examples."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.jit import jit
from abl_logic.knowledge.values import as_array

_LARGEST_TABLE = 1 << 22
_INT64 = np.dtype(np.int64)


def as_integers(results: Any) -> np.ndarray | None:
    """The results as an array of int64, if they form one."""
    try:
        array = results if type(results) is np.ndarray else as_array(results)
        if array.dtype is _INT64:
            return array
        if array.dtype.kind == "O":
            array = np.array(array.tolist())
        return array.astype(np.int64, casting="safe", copy=False) if array.dtype.kind in "iu" else None
    except (ValueError, TypeError, RuntimeError):
        return None


class IntegerCodes(NamedTuple):
    low: int
    table: np.ndarray  # [parts, span]: the code of every integer from `low`
    shape: tuple[int, ...]  # of one result

    @classmethod
    def of(cls, values: Sequence[Sequence[Any]], *, first: int, in_parts: bool) -> "IntegerCodes | None":
        """Each part's values are coded from `first`, and any other comes next. None unless they suit."""
        integers = [value for part in values for value in part]
        if not integers or not all(isinstance(value, int) for value in integers):
            return None
        low, high = int(min(integers)), int(max(integers))
        if (high - low + 1) * len(values) > _LARGEST_TABLE or max(-low, high) >= 1 << 62:
            return None
        table = np.array([[first + len(part)] for part in values], np.int32).repeat(high - low + 1, axis=1)
        for at, part in enumerate(values):
            table[at, np.array(part, dtype=np.int64) - low] = np.arange(first, first + len(part))
        return cls(low, table, (len(values),) * in_parts)

    def look_up(self, results: Any, given: np.ndarray, scored: int) -> bool:
        """Fill `given` [examples, variables]: the `scored` are free, the last hold the results, the rest 0.

        False for anything odd, which is left to the general way.
        """
        array = as_integers(results)
        if array is None or array.shape != (len(given), *self.shape):
            return False
        return _look_up(array if self.shape else array[:, None], self.low, self.table, given, scored)


@jit
def _look_up(results: np.ndarray, low: int, table: np.ndarray, given: np.ndarray, scored: int) -> bool:
    """False if a result lies outside the table. In NumPy this would cost more than a small batch's sweep."""
    start = given.shape[1] - len(table)
    for row in range(len(given)):
        for variable in range(start):
            given[row, variable] = FREE if variable < scored else 0
        for part in range(len(table)):
            if not low <= results[row, part] < low + table.shape[1]:
                return False
            given[row, start + part] = table[part, results[row, part] - low]
    return True
