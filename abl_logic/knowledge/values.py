"""Labels and results as users hand them over, made plain and compared."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np

from abl_logic.errors import InputError, KnowledgeError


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
        rounded.error = float(np.spacing(np.abs(array)))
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


def matches(observed: Any, derived: Any, max_err: float) -> bool:
    """Whether a plain result is what was observed. None, as the whole or as a part, requires nothing."""
    if observed is None or observed == derived:
        return True
    if isinstance(observed, dict) and isinstance(derived, dict | list | tuple):
        parts = derived if isinstance(derived, dict) else dict(enumerate(derived))
        return all(matches(part, parts.get(key), max_err) for key, part in observed.items())
    if isinstance(observed, list | tuple) and isinstance(derived, list | tuple):
        return len(observed) == len(derived) and all(map(matches, observed, derived, repeat(max_err)))
    numbers = int | float | Fraction
    if isinstance(observed, numbers) and isinstance(derived, numbers):
        gap: Any = observed - derived
        return abs(gap) <= max(max_err, _error(observed), _error(derived))
    return False


def check_kinds(observed: Iterable[tuple[Any, Sequence[Any]]], name: str) -> None:
    """Refuse a batch in which no result is even of the same kind as the values that it should be among."""
    mismatch = None
    for value, derivable in observed:
        if not derivable or any(_comparable(value, each) for each in derivable):
            return
        mismatch = mismatch or (value, derivable[0])
    if mismatch:
        given, derived = mismatch
        raise InputError(
            f"no result can match: {given!r} is {_kind(given)}, but {name} derives {_kind(derived)}, "
            f"such as {derived!r}"
        )


def _comparable(observed: Any, derived: Any) -> bool:
    if isinstance(observed, list | tuple) and isinstance(derived, list | tuple):
        return all(map(_comparable, observed, derived))
    if isinstance(observed, dict):
        return isinstance(derived, list | tuple | dict)
    return observed is None or _kind(observed) == _kind(derived)


def _kind(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "a list holding " + (" and ".join(dict.fromkeys(map(_kind, value))) or "nothing")
    if isinstance(value, Real | str):
        return "text" if isinstance(value, str) else "a number"
    return f"a {type(value).__name__}"


def _error(number: Any) -> float:
    return number.error if isinstance(number, Rounded) else 0


class Numbers:
    """Finds which of some values a number matches."""

    def __init__(self, values: Iterable[Any], max_err: float) -> None:
        numbers: list[tuple[Any, int]] = sorted(
            (value, at) for at, value in enumerate(values) if isinstance(value, Real) and value == value
        )
        self._sorted, self._places = [value for value, _ in numbers], [at for _, at in numbers]
        self._max_err, self._error = max_err, max(map(_error, self._sorted), default=0)

    def matching(self, number: Any) -> list[int]:
        """The places of all within `max_err`; failing that, of the nearest within either side's precision."""
        if number != number:
            return []
        near = self._within(number, self._max_err)
        if not near and (error := max(self._error, _error(number))):
            close = [at for at in self._within(number, error) if matches(number, self._sorted[at], 0)]
            near = sorted(close, key=lambda at: abs(self._sorted[at] - number))[:1]
        return [self._places[at] for at in near]

    def _within(self, number: Any, error: float) -> list[int]:
        # Fractions keep large integers exact, which adding a float to them would not.
        centre, slack = (number, error) if isinstance(number, float) else (Fraction(number), Fraction(error))
        return list(
            range(bisect_left(self._sorted, centre - slack), bisect_right(self._sorted, centre + slack))
        )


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
