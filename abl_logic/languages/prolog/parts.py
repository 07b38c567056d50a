"""A Prolog result as the parts of a ground program.

A part's key is its path through the lists and tuples of a result. Where one of those stands, the part's value
is its *shape*: `(length,)` for a list, and `(length, True)` for a tuple. A list that is always there, and
always as long, has no part of its own.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

from abl_logic.knowledge.integers import IntegerCodes
from abl_logic.knowledge.matching import Numbers
from abl_logic.knowledge.space import ExampleError
from abl_logic.knowledge.values import frozen
from abl_logic.languages.asp.instance import Evidence
from abl_logic.languages.asp.observations import Observations
from abl_logic.languages.prolog.instance import Path


@dataclass(eq=False)
class _Misfit:
    """An observed result with a shape that none has. It stands for a value of the first part."""

    result: Any


class Shapes(Observations):
    """An observed list is one result: it must have the length of the derived one."""

    def __init__(self, evidence: Evidence, name: str, max_err: float) -> None:
        super().__init__(evidence, name, max_err)
        paths: list[Any] = [()] * len(evidence.values) if evidence.keys is None else evidence.keys
        self._places: dict[Path, int] = {path: at for at, path in enumerate(paths)}
        self._fixed: dict[Path, int] = defaultdict(int)  # the lengths of the lists that have no part
        for path in paths:
            for depth in range(len(path)):
                if path[:depth] not in self._places:
                    self._fixed[path[:depth]] = max(self._fixed[path[:depth]], path[depth] + 1)

    def _fact(self, row: int, atom: object) -> int:
        raise ExampleError(row, f"it sets facts, but {self._name} has no dynamic predicate that takes any")

    def decode(self, codes: Sequence[int]) -> Any:
        def at(path: Path) -> Any:
            if path in self._fixed:
                value: Any = (self._fixed[path],)
            elif (part := self._places.get(path)) is None or not codes[part]:
                return None
            elif not isinstance(value := self.values[part][codes[part] - 1], tuple):
                return value
            items = [at((*path, place)) for place in range(value[0])]
            return tuple(items) if len(value) > 1 else items

        return at(()) if any(codes[: self.parts]) else None

    @cached_property
    def whole_codes(self) -> dict[Any, int]:
        return {None: 0} | (self._codes[0] if self._is_whole and self._max_err < 1 else {})

    @property
    def _is_whole(self) -> bool:
        return list(self._places) == [()]

    @property
    def _is_list(self) -> bool:
        has_shapes = any(isinstance(value, tuple) for part in self.values for value in part)
        return (
            bool(self.parts) and list(self._places) == [(at,) for at in range(self.parts)] and not has_shapes
        )

    @cached_property
    def _integers(self) -> IntegerCodes | None:
        if self._max_err >= 1 or not (self._is_whole or self._is_list):
            return None
        return IntegerCodes.of(self.values, first=1, in_parts=not self._is_whole)

    def _split(self, row: int, result: Any) -> Iterator[tuple[int, Any]]:
        if result is not None and not self.parts:
            raise ExampleError(row, f"the result is {result!r}, but {self._name} gives none")
        observed = list(self._observed(result, ()))
        yield from [(0, _Misfit(result))] if None in observed else filter(None, observed)

    def _compared(self, part: int, value: Any) -> tuple[Any, Sequence[Any]]:
        if not isinstance(value, _Misfit):
            return value, self.values[part]
        rest = [1] * (self.parts - 1)
        return value.result, [self.decode([code, *rest]) for code in range(1, len(self.values[0]) + 1)]

    def _observed(self, value: Any, path: Path) -> Iterator[tuple[int, Any] | None]:
        if value is None:
            return
        part = self._places.get(path)
        if isinstance(value, dict):
            for key, item in value.items():
                yield from self._observed(item, (*path, key))
        elif isinstance(value, list | tuple):
            if part is not None:
                yield part, (len(value), True) if (len(value), True) in self._codes[part] else (len(value),)
            elif self._fixed.get(path) != len(value):
                yield None
            for at, item in enumerate(value):
                yield from self._observed(item, (*path, at))
        else:
            yield None if part is None else (part, value)

    def _code(self, row: int, part: int, value: Any) -> int:
        if not isinstance(value, Real):
            try:
                return self._codes[part].get(frozen(value)) or int(self._other[part])
            except TypeError:
                raise ExampleError(row, f"{value!r} is not a result that can be compared") from None
        if part not in self._numbers:
            self._numbers[part] = Numbers(self.values[part], self._max_err)
        near = self._numbers[part].matching(value)
        if len(near) > 1:
            raise ExampleError(row, f"the result {value} matches several; lower max_err")
        return near[0] + 1 if near else int(self._other[part])
