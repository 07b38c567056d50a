"""Examples' results and facts, as values of the evidence variables, and back."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from abl_logic.jit import jit
from abl_logic.knowledge.matching import Numbers, check_kinds, matches
from abl_logic.knowledge.space import ExampleError, checked_facts
from abl_logic.knowledge.values import as_array, frozen, plain
from abl_logic.languages.asp.instance import Evidence
from abl_logic.languages.asp.source import IN_PARTS, LARGEST_INTEGER
from abl_logic.wording import listed

_LARGEST_TABLE = 1 << 22


class Observations:
    """A part is coded 0 if it is not observed, then from 1 by its value, and last if no rule derives it."""

    def __init__(self, evidence: Evidence, name: str, max_err: float) -> None:
        self.evidence, self._name, self._max_err = evidence, name, max_err
        self._facts = {text: at for at, text in enumerate(evidence.facts)}
        self._parts = {key: at for at, key in enumerate(evidence.keys or [])}
        self._codes = [{value: code for code, value in enumerate(part, 1)} for part in evidence.values]
        self._numbers: dict[int, Numbers] = {}
        self._other = np.array([len(part) + 1 for part in evidence.values], dtype=np.int32)
        self.parts = len(evidence.values)
        self.sizes = [2] * len(evidence.facts) + (self._other + 1).tolist()

    def encode(
        self,
        results: Any,
        facts: Sequence[Iterable[str] | None] | None,
        codes: np.ndarray,
        *,
        strict: bool = True,
    ) -> None:
        """Fill `codes` [examples, evidence variables]. If `strict`, some result must be of the right type."""
        codes.fill(0)
        for row, atoms in enumerate(() if facts is None else facts):
            for atom in checked_facts(row, atoms):
                codes[row, self._fact(row, atom)] = 1
        parts = codes[:, len(self._facts) :]
        if type(results) is list and all(result is None for result in results):
            return
        if not self._encode_integers(results, parts):
            parts.fill(0)
            observed = [
                (row, *each) for row, result in enumerate(plain(results)) for each in self._split(row, result)
            ]
            for row, part, value in observed:
                parts[row, part] = self._code(row, part, value)
            if strict and ((parts == 0) | (parts == self._other)).all():
                check_kinds(((value, self.evidence.values[part]) for _, part, value in observed), self._name)

    def decode(self, codes: Sequence[int]) -> Any:
        keys, values = self.evidence.keys, self.evidence.values
        if keys is None:
            return values[0][codes[0] - 1] if values and codes[0] else None
        result = {key: part[code - 1] for key, part, code in zip(keys, values, codes, strict=True) if code}
        in_order = all(type(key) is int and key == at for at, key in enumerate(result))
        return list(result.values()) if in_order else result

    @cached_property
    def _table(self) -> tuple[int, np.ndarray] | None:
        """If all results are small integers: the least, and each part's code for every one from there."""
        values, keys = self.evidence.values, self.evidence.keys
        integers: set[Any] = {value for part in values for value in part}
        if not integers or not all(isinstance(value, int) for value in integers):
            return None
        low, span = int(min(integers)), max(integers) - min(integers) + 1
        if span * len(values) > _LARGEST_TABLE or keys not in (None, list(range(len(values)))):
            return None
        table = self._other[:, None].repeat(span, axis=1)
        for at, part in enumerate(values):
            table[at, np.array(part, dtype=np.int64) - low] = np.arange(1, len(part) + 1)
        return low, table

    def _encode_integers(self, results: Any, codes: np.ndarray) -> bool:
        """The usual case, with no loop over examples. Anything odd is left to the general way."""
        if self._table is None or not len(codes):
            return False
        try:
            array = as_array(results).astype(np.int64, casting="safe", copy=False)
        except (ValueError, TypeError, RuntimeError):  # The results do not form an array of integers.
            return False
        fits = array.shape == codes.shape[: 2 if self._parts else 1]
        return fits and _look_up(array.reshape(codes.shape), *self._table, codes)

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
                if key not in self._parts:
                    raise ExampleError(
                        row, f"the result has no part {key!r}; its keys are {listed(self._parts)}"
                    )
                yield self._parts[key], frozen(value)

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
            text = re.sub(r'("(?:[^"\\]|\\.)*")|\s+|\.\s*$', r"\1", text)
        if text not in self._facts:
            known = f"it declares {listed(self._facts)}" if self._facts else "it has none"
            raise ExampleError(row, f"the fact {atom} is not an #external of {self._name}; {known}")
        return self._facts[text]


@jit
def _look_up(results: np.ndarray, low: int, table: np.ndarray, codes: np.ndarray) -> bool:
    """False if a result lies outside the table. In NumPy this would cost more than a small batch's sweep."""
    for row in range(len(results)):
        for part in range(len(table)):
            if not low <= results[row, part] < low + table.shape[1]:
                return False
            codes[row, part] = table[part, results[row, part] - low]
    return True
