"""Examples' results and facts, as values of the evidence variables, and back."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, filterfalse
from typing import Any

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.knowledge.integers import IntegerCodes
from abl_logic.knowledge.matching import Numbers, check_kinds, matches
from abl_logic.knowledge.space import ExampleError, checked_facts
from abl_logic.knowledge.values import frozen, plain
from abl_logic.languages.asp.instance import Evidence
from abl_logic.languages.asp.source import IN_PARTS, LARGEST_INTEGER
from abl_logic.wording import listed


class UnknownPart(ExampleError):
    """No rule derives that part of a result, though with other facts one might."""


class Observations:
    """A part is coded 0 if it is not observed, then from 1 by its value, and last if no rule derives it."""

    first, agrees = 1, True

    def __init__(self, evidence: Evidence, name: str, max_err: float) -> None:
        self.evidence, self._name, self._max_err = evidence, name, max_err
        self._facts = {text: at for at, text in enumerate(evidence.facts)}
        self._parts = {key: at for at, key in enumerate(evidence.keys or [])}
        self._codes = [{value: code for code, value in enumerate(part, 1)} for part in evidence.values]
        self._numbers: dict[int, Numbers] = {}
        self._other = np.array([len(part) + 1 for part in evidence.values], dtype=np.int32)
        self.values: Sequence[Sequence[Any]] = evidence.values
        self.parts = len(evidence.values)
        self.sizes = [2] * len(evidence.facts) + (self._other + 1).tolist()

    def encode(
        self,
        results: Any,
        facts: Sequence[Iterable[str] | None] | None,
        given: np.ndarray,
        scored: int = 0,
        *,
        strict: bool = True,
    ) -> None:
        """Fill `given` [examples, variables], in which the evidence comes after the `scored`, which are free.

        If `strict`, some result must be of the right type.
        """
        if type(results) is list and all(result is None for result in results):
            results = None
        done = results is not None and self._integers and self._integers.look_up(results, given, scored)
        if not done:
            given[:, :scored], given[:, scored:] = FREE, 0
        for row, atoms in () if facts is None else enumerate(facts):
            for atom in checked_facts(row, atoms):
                given[row, scored + self._fact(row, atom)] = 1
        if not (done or results is None):
            parts = given[:, scored + len(self._facts) :]
            observed = [
                (row, *each) for row, result in enumerate(plain(results)) for each in self._split(row, result)
            ]
            for row, part, value in observed:
                parts[row, part] = self._code(row, part, value)
            if strict and ((parts == 0) | (parts == self._other)).all():
                check_kinds((self._compared(part, value) for _, part, value in observed), self._name)

    @staticmethod
    def encode_each(each: Sequence["Observations"], results: Any, parts: np.ndarray, strict: bool) -> None:
        """Fill `parts` [examples, most parts], which start as 0, for examples that each have their own."""
        observed, derivable = [], False
        for row, (mine, result) in enumerate(zip(each, plain(results), strict=True)):
            for part, value in mine._split(row, result):
                parts[row, part] = code = mine._code(row, part, value)
                derivable |= code != mine._other[part]
                observed.append((mine, part, value))
        if strict and observed and not derivable:
            check_kinds((mine._compared(part, value) for mine, part, value in observed), each[0]._name)

    @cached_property
    def whole_codes(self) -> dict[Any, int]:
        """Of no result, and of each derivable one unless it has parts."""
        return {None: 0} | (self._codes[0] if self._codes and self.evidence.keys is None else {})

    def takes(self, facts: Iterable[Iterable[str]]) -> bool:
        """Whether these examples set only externals."""
        others = filterfalse(self._facts.__contains__, map(str, chain.from_iterable(facts)))
        return all(_unspaced(text) in self._facts for text in others)

    def decode(self, codes: Sequence[int]) -> Any:
        keys, values = self.evidence.keys, self.evidence.values
        if keys is None:
            return values[0][codes[0] - 1] if values and codes[0] else None
        result = {key: part[code - 1] for key, part, code in zip(keys, values, codes, strict=False) if code}
        in_order = all(type(key) is int and key == at for at, key in enumerate(result))
        return list(result.values()) if in_order else result

    def decode_all(self, codes: np.ndarray) -> list[Any]:
        if self._table is not None and len(codes) and (mine := codes[:, : len(self._table)]).all():
            return self._table[np.arange(len(self._table)), mine].tolist()
        return list(map(self.decode, codes.tolist()))

    @cached_property
    def results(self) -> list[Any]:
        return [self.decode([code]) for code in range(1, len(self.values[0]) + 1)] if self.values else []

    @property
    def _is_list(self) -> bool:
        keys = self.evidence.keys or []
        return bool(keys) and all(type(key) is int and key == at for at, key in enumerate(keys))

    @cached_property
    def _table(self) -> np.ndarray | None:
        """The values by part and code, if a result with every part is a list."""
        if not self._is_list:
            return None
        table = np.empty((self.parts, max(map(len, self.values)) + 1), object)
        for row, part in zip(table, self.values, strict=True):
            row[1 : len(part) + 1] = np.fromiter(part, object, len(part))
        return table

    @cached_property
    def _integers(self) -> IntegerCodes | None:
        values, keys = self.evidence.values, self.evidence.keys
        in_order = keys in (None, list(range(len(values))))
        return IntegerCodes.of(values, first=1, in_parts=keys is not None) if in_order else None

    def _split(self, row: int, result: Any) -> Iterator[tuple[int, Any]]:
        if result is None:
            return
        if self.evidence.keys is None:
            if not self._codes:
                raise ExampleError(
                    row, f"the result is {result!r}, but {self._name} has no rule for a result"
                )
            yield 0, frozen(result)
            return
        if not isinstance(result, Mapping | list | tuple):
            raise ExampleError(
                row, f"{self._name} gives its result in parts, so {result!r} must be a list or a dict"
            )
        for key, value in result.items() if isinstance(result, Mapping) else enumerate(result):
            if value is not None:
                if (part := self._parts.get(key, self._parts.get(None))) is None:
                    raise UnknownPart(
                        row, f"the result has no part {key!r}; its keys are {listed(self._parts)}"
                    )
                yield part, frozen(value)

    def _compared(self, part: int, value: Any) -> tuple[Any, Sequence[Any]]:
        """An observed value, and those whose type it should have."""
        return value, self.values[part]

    def _code(self, row: int, part: int, value: Any) -> int:
        if isinstance(value, int | float) and not -LARGEST_INTEGER - 1 <= value <= LARGEST_INTEGER:
            fault = (
                f"is too large: {IN_PARTS}"
                if value == value
                else "is not a number; use None for a missing one"
            )
            raise ExampleError(row, f"the result {value} {fault}")
        values = self.evidence.values[part]
        if isinstance(value, float):
            if part not in self._numbers:
                self._numbers[part] = Numbers(values, self._max_err)
            near = self._numbers[part].matching(value)
        else:
            try:
                code = self._codes[part].get(value)
            except TypeError:
                raise ExampleError(row, f"the result {value!r} is no value of {self._name}") from None
            if code or not isinstance(value, tuple):
                return code or int(self._other[part])
            near = [at for at, each in enumerate(values) if matches(value, each, self._max_err)]
        if len(near) > 1:
            advice = (
                "to leave a part unobserved, use result/2" if isinstance(value, tuple) else "lower max_err"
            )
            raise ExampleError(
                row, f"the result {value} matches {listed(values[at] for at in near)}; {advice}"
            )
        return near[0] + 1 if near else int(self._other[part])

    def _fact(self, row: int, atom: object) -> int:
        text = str(atom)
        if text not in self._facts:
            text = _unspaced(text)
        if text not in self._facts:
            known = f"it declares {listed(self._facts)}" if self._facts else "it has none"
            raise ExampleError(row, f"the fact {atom} is not an #external of {self._name}; {known}")
        return self._facts[text]


def _unspaced(atom: str) -> str:
    return re.sub(r'("(?:[^"\\]|\\.)*")|\s+|\.\s*$', r"\1", atom)
