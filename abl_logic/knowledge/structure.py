"""What examples must share to be answered together, and the one place that groups them by it."""

from typing import Any

import numpy as np

from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import Structure as Structure
from abl_logic.knowledge.values import as_array


def checked_lengths(lengths: Any) -> np.ndarray:
    array = lengths if type(lengths) is np.ndarray else as_array(lengths)
    if array.ndim != 1 or (array.dtype.kind not in "iu" and array.size):
        raise InputError(f"length must be a number of inputs, or one for each example, not {lengths!r}")
    return array


def by_structure(lengths: np.ndarray) -> list[tuple[Structure, np.ndarray | None]]:
    """Each structure of a batch and its examples, None if that is all of them."""
    distinct = set(lengths.tolist())
    if len(distinct) == 1:
        return [(Structure(distinct.pop()), None)]
    return [(Structure(length), (lengths == length).nonzero()[0]) for length in sorted(distinct)]
