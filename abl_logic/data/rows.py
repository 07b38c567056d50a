"""Arrays with a number of rows for each example, padded to the longest: [examples, rows, ...]."""

from collections import UserList
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from abl_logic.errors import InputError
from abl_logic.knowledge.values import as_array

Arrays = dict[str, np.ndarray]  # by concept, with all attributes as one group
Index = slice | np.ndarray


def padded(flat: np.ndarray, counts: np.ndarray, width: int | None = None) -> np.ndarray:
    """From all the rows end to end. Indices are padded with -1, and other numbers with 0."""
    shape = (len(counts), int(counts.max(initial=0)) if width is None else width, *flat.shape[1:])
    if len(flat) == shape[0] * shape[1]:
        return flat.reshape(shape)
    rows = np.full(shape, -1 if flat.dtype.kind == "i" else 0, flat.dtype)
    rows[is_real(counts, shape[1])] = flat
    return rows


def flattened(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return rows[is_real(counts, rows.shape[1])]


def is_real(counts: np.ndarray, width: int) -> np.ndarray:
    return np.arange(width) < counts[:, None]


def take(value: Any, index: Index) -> Any:
    """Some examples' part of an array, or of a dict or list of arrays."""
    if isinstance(value, dict):
        return {key: take(part, index) for key, part in value.items()}
    if isinstance(value, list):
        return [take(part, index) for part in value]
    return None if value is None else value[index]


def choose(examples: np.ndarray, these: Arrays, others: Arrays) -> Arrays:
    """`these` for the examples in a mask, and `others` for the rest."""
    return {
        group: np.where(examples.reshape(-1, *[1] * (rows.ndim - 1)), these[group], rows)
        for group, rows in others.items()
    }


def as_entries(arrays: Arrays, counts: Arrays, *, lists: bool = False) -> list[Any]:
    """One entry an example: its rows, or a dict of them where there are several groups."""
    parts = {
        group: [
            example[:count]
            for example, count in zip(rows.tolist() if lists else rows.copy(), counts[group], strict=True)
        ]
        for group, rows in arrays.items()
    }
    if len(parts) == 1:
        return parts.popitem()[1]
    return [dict(zip(parts, example, strict=True)) for example in zip(*parts.values(), strict=True)]


def from_entries(name: str, entries: Sequence[Any], shapes: Mapping[str, Any], counts: Arrays) -> Arrays:
    """The way back, where `shapes` has that of one row. An empty entry is left as padding."""
    filled, arrays = ~is_blank(entries), {}
    for group, shape in shapes.items():
        rows = []
        for example in np.flatnonzero(filled & (counts[group] > 0)).tolist():
            entry, count = entries[example], counts[group][example]
            try:
                part = entry[group] if len(shapes) > 1 or isinstance(entry, Mapping) else entry
                rows.append(as_array(part).reshape(count, *shape))
            except (IndexError, KeyError, TypeError, ValueError) as error:
                columns = f" of {shape[0]} columns" * (shape not in ((), (-1,))) if shape else ""
                raise InputError(
                    f"{name} of example {example} needs {count} rows{columns} for {group}, but is {entry!r}"
                ) from error
        flat = np.concatenate(rows) if rows else np.zeros((0, *np.maximum(shape, 1).astype(int)), np.int64)
        arrays[group] = padded(flat, counts[group] * filled, counts[group].max(initial=0))
    return arrays


def is_blank(entries: Sequence[Any]) -> np.ndarray:
    return np.array([entry is None or not len(entry) for entry in entries], bool)


def same(one: Any, other: Any) -> bool:
    """Equality for nested lists and dicts that may hold arrays and tensors."""
    if one is other:
        return True
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if hasattr(one, "shape") and hasattr(other, "shape"):
        return np.array_equal(as_array(one), as_array(other))
    if any(isinstance(each, list | tuple | UserList) for each in (one, other)):
        sized = all(hasattr(each, "__len__") and getattr(each, "ndim", 1) for each in (one, other))
        return sized and len(one) == len(other) and all(map(same, one, other))
    return not getattr(one, "ndim", 0) and not getattr(other, "ndim", 0) and bool(one == other)


def to_probs(log_probs: np.ndarray, yes_no: bool, dtype: Any = None) -> np.ndarray:
    """Of a yes/no label, whose last axis is (false, true), users see P(true) alone."""
    return np.exp(log_probs[..., 1] if yes_no else log_probs, dtype=dtype)


def to_log_probs(
    probs: np.ndarray, yes_no: bool, before: np.ndarray | None = None, least: float = 0
) -> np.ndarray:
    """The way back. A probability that is still what `before` gave keeps its exact logarithm."""
    kept = None
    if before is not None and probs.dtype.kind == "f":
        shown = to_probs(before, yes_no, probs.dtype)
        if shown.shape == probs.shape and (kept := shown == probs).all():
            return before
    probs = probs.astype(np.float64)
    if not (valid := (probs >= 0) & (probs <= 1 + 1e-4)).all():
        raise InputError(f"probabilities must lie between 0 and 1, but one is {probs[~valid][0]}")
    with np.errstate(divide="ignore"):
        logs = np.log((np.stack([1 - probs, probs], -1) if yes_no else probs).clip(least))
    return (
        logs
        if kept is None or before is None
        else np.where(kept[..., None] if yes_no else kept, before, logs)
    )
