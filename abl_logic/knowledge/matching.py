"""Whether an observed result matches a derived one."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import repeat
from numbers import Real
from typing import Any

from abl_logic.errors import InputError
from abl_logic.knowledge.values import Rounded, plain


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


def merged(results: Sequence[Any], max_err: float) -> tuple[list[int], bool]:
    """For each of some distinct results, the first of those that no observation tells apart from it.

    Also whether an observed result then matches only those that it is merged with.
    """
    places = list(range(len(results)))
    are_apart = all(isinstance(each, Real) or is_exact(each) for each in results)
    are_apart &= max_err < 1 or not any(isinstance(each, list | tuple) for each in results)
    if max_err < 1 and all(map(is_exact, results)):
        return places, True
    numbers = Numbers(results, max_err)
    near = {at: sorted(numbers.matching(each)) for at, each in enumerate(results) if isinstance(each, Real)}
    for at, others in near.items():
        if others and all(near[other] == others for other in others):
            places[at] = others[0]
        else:
            are_apart = False
    return places, are_apart


def is_exact(value: Any) -> bool:
    """Whether only an equal value can match it, under a `max_err` below 1."""
    return all(map(is_exact, value)) if isinstance(value, list | tuple) else isinstance(value, int | str)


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


def are_of_one_kind(results: Iterable[Any]) -> bool:
    """Whether all are numbers, all text, or all something else."""
    if getattr(results, "dtype", None) not in (None, object):
        return True
    one_of_each = {type(result): result for result in results if result is not None}.values()
    return len({_kind(plain(result)) for result in one_of_each}) < 2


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
