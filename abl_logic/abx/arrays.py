"""Index arithmetic on ragged runs, and the numbering of label values."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts when they lie end to end, and last their total length."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges `start .. start + length`, end to end."""
    bounds = offsets(lengths)
    return np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])


def runs(sorted_values: np.ndarray) -> np.ndarray:
    """The bounds of the runs of equal values."""
    return np.concatenate([[0], np.flatnonzero(np.diff(sorted_values)) + 1, [len(sorted_values)]])


def batches(costs: np.ndarray, budget: float) -> list[slice]:
    """Consecutive slices that each cost at most `budget` plus one element."""
    bounds = runs((np.cumsum(costs) - costs) // budget).tolist()
    return [slice(start, stop) for start, stop in pairwise(bounds) if stop > start]


def joint_codes(*codes: np.ndarray) -> np.ndarray:
    """Number the combinations of several codes from 0, in lexicographic order."""
    joint = codes[0]
    for code in codes[1:]:
        joint = np.unique(joint * (code.max() + 1) + code, return_inverse=True)[1]
    return joint


def label_codes(labels: pl.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Number the combinations of `columns` from 0, in sorted order. Null is a value like any other."""
    if not columns:
        return np.zeros(len(labels), np.int64)
    ranks = (labels[column].rank("dense").fill_null(0).to_numpy().astype(np.int64) for column in columns)
    return joint_codes(*(rank - rank.min() for rank in ranks))
