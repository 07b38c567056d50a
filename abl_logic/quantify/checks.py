"""Checks of the items, labels and shares that users pass in."""

from typing import Any

import numpy as np

from abl_logic.errors import InputError
from abl_logic.knowledge.values import as_array


def row_sums(rows: np.ndarray) -> np.ndarray:
    """Over a few columns, this is many times faster than `sum`."""
    return rows @ np.ones(rows.shape[-1])


def distributions(name: str, values: Any) -> np.ndarray:
    """`values` as floats whose last axis holds probabilities."""
    array = as_array(values, dtype=float)
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{name} must hold a share for each class, but has shape {array.shape}")
    rows = array.reshape(-1, array.shape[-1])
    # The tolerance admits float16 and rounded printouts, but neither counts nor logits.
    whole = abs(row_sums(rows) - 1) < 1e-2
    if not (whole.all() and rows.min() >= 0):
        bad = int((whole & (rows >= 0).all(axis=1)).argmin())
        raise InputError(f"{name} must be non-negative and sum to 1, but row {bad} is {rows[bad].tolist()}")
    return array


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each label's position among them."""
    labels = as_array(y)
    if labels.ndim != 1:
        raise InputError(f"y must hold one label an item, but has shape {labels.shape}")
    # Read as objects, since among strings NumPy would turn NaN into a class called "nan".
    for item, label in enumerate(() if labels.dtype.kind in "biu" else as_array(y, dtype=object)):
        if label is None or label != label:
            raise InputError(f"item {item} has no label: y holds {label}")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"y must hold at least two classes, but holds only {classes.tolist()}")
    return classes, codes


def count_items(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)  # sparse matrices have no len()


def check_same_length(X: Any, labels: np.ndarray) -> None:
    if count_items(X) != len(labels):
        raise InputError(f"there are {count_items(X)} items but {len(labels)} labels")
