"""What examples must share to be answered together, and the one place that groups them by it."""

from itertools import count
from operator import attrgetter
from typing import Any

import numpy as np

from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import Structure as Structure
from abl_logic.knowledge.values import as_array

Length = int | Structure
"""Wherever a length is taken, so is a structure; and an array of `kb.structures` for one of lengths."""


def checked_lengths(lengths: Any) -> np.ndarray:
    array = lengths if type(lengths) is np.ndarray else as_array(lengths)
    if array.ndim != 1 or (array.dtype.kind not in "iu" and array.size and type(array[0]) is not Structure):
        raise InputError(f"length must be a number of inputs, or one for each example, not {lengths!r}")
    return array


def by_structure(lengths: np.ndarray) -> list[tuple[Structure, np.ndarray | None]]:
    """Each structure of a batch and its examples, None if that is all of them. The longest comes last."""
    if lengths.dtype == object:
        return _by_own_structure(lengths.tolist())
    distinct = set(lengths.tolist())
    if len(distinct) == 1:
        return [(Structure(distinct.pop()), None)]
    return [(Structure(length), (lengths == length).nonzero()[0]) for length in sorted(distinct)]


def _by_own_structure(structures: list[Structure]) -> list[tuple[Structure, np.ndarray | None]]:
    distinct = sorted(dict.fromkeys(structures), key=attrgetter("length"))
    if len(distinct) < 2:
        return [(each, None) for each in distinct]
    codes = np.fromiter(map(dict(zip(distinct, count())).__getitem__, structures), np.int64)
    members = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return list(zip(distinct, members, strict=True))
