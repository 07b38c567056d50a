"""Labels and results as users hand them over, made plain."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from abl_logic.errors import KnowledgeError


class Rounded(float):
    """A float that came with less than double precision, and so may be off by `error`."""

    error: float


def as_array(data: Any) -> np.ndarray:
    """An array, also from a tensor on any device, which is known by its methods to leave torch unloaded."""
    if hasattr(data, "detach"):
        narrow = data.dtype.is_floating_point and data.dtype.itemsize < 4  # NumPy has no bfloat16.
        return (data.float() if narrow else data).numpy(force=True)
    return np.asarray(data)


def plain(value: Any) -> Any:
    """The same, with arrays and tensors as lists, and their elements as Python's own numbers."""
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
    return value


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
