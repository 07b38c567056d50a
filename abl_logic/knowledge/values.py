"""Labels and results as users hand them over, made plain."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from enum import Enum
from functools import cache
from numbers import Number
from types import NoneType
from typing import Any

import numpy as np

from abl_logic.errors import KnowledgeError


class Rounded(float):
    """A float that came with less than double precision, and so may be off by `error`."""

    error: float


def as_array(data: Any, dtype: Any = None) -> np.ndarray:
    """An array, also from tensors on any device, which are known by their methods to leave torch unloaded."""
    if hasattr(data, "detach"):
        narrow = data.dtype.is_floating_point and data.dtype.itemsize < 4  # NumPy has no bfloat16.
        array = (data.float() if narrow else data).numpy(force=True)
        return array if dtype is None else array.astype(dtype, copy=False)
    try:
        return np.asarray(data, dtype)
    except (TypeError, RuntimeError):  # It may hold tensors that are on a device, or have a gradient.
        if not isinstance(data, list | tuple):
            raise
        return np.asarray([as_array(each) for each in data], dtype)


def plain(value: Any) -> Any:
    """A copy, with arrays and tensors as lists, and their elements as Python's own numbers."""
    if type(value) in (int, str, float, bool) or value is None:
        return value
    if isinstance(value, np.ndarray | np.generic) or hasattr(value, "detach"):
        array = as_array(value)
        if array.dtype.kind != "f" or array.dtype.itemsize >= 8:
            return plain(array.tolist()) if array.dtype == object else array.tolist()
        if array.ndim:
            return [plain(item) for item in array]
        rounded = Rounded(array)
        spacing = float(np.spacing(np.abs(array)))
        rounded.error = spacing if spacing < 1 else spacing / 2  # An exact integer is not its neighbours.
        return rounded
    if isinstance(value, list | tuple):
        items = [plain(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, set):
        return set(map(plain, value))
    if not _may_change(value.__class__):
        return value
    return copied if (copied := deepcopy(value)) == value else value


def any_editable(values: Iterable[Any]) -> bool:
    """Whether some of these plain values can be edited, so that only copies may be handed out."""
    return any(
        any_editable(each) if isinstance(each, tuple) else _may_change(each.__class__) for each in values
    )


@cache
def _may_change(kind: Any) -> bool:
    """An object that is equal only to itself stays the same label or result whatever is done to it."""
    fixed = issubclass(kind, Number | str | bytes | frozenset | Enum | NoneType)
    fixed = fixed or getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    return not fixed and kind.__eq__ is not object.__eq__


def frozen(value: Any) -> Any:
    """A plain value in a form that can be a dict's key."""
    if isinstance(value, dict | set):
        return frozenset(map(frozen, value.items() if isinstance(value, dict) else value))
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value


def checked_values(place: str, concept: str, values: Iterable[Any]) -> tuple[Any, ...]:
    """A concept's values, which must be some, and distinct."""
    seen: dict[Any, Any] = {}
    for value in map(plain, values):
        if value is None or frozen(value) in seen:
            fault = (
                "None means that a label is unknown"
                if value is None
                else f"{seen[frozen(value)]!r} and {value!r} are equal in Python"
            )
            raise KnowledgeError(f"{place}: the values of {concept} must be distinct, but {fault}")
        seen[frozen(value)] = value
    if not seen:
        raise KnowledgeError(f"{place}: {concept} has no values")
    return tuple(seen.values())
