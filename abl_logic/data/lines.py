"""A JSON-lines file of examples, seen as a table: a list such as `texts` fills text_0, text_1, ...

Each line is an object with a list of `texts`, or of `inputs`: image paths, or lists of numbers. The other
keys are `result`, `labels`, `facts` and `split`. A result keeps its JSON type, so `"7"` is text, but `"1/3"`
is a fraction and `"(1, a)"` a tuple. A label for several concepts may be a list, or an object by concept. An
example's number is its line.
"""

import json
import math
from fractions import Fraction
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from abl_logic.data.batch import column
from abl_logic.data.cells import NO_ATTRIBUTES, format_value, parse_value
from abl_logic.data.table import Table, column_name
from abl_logic.errors import InputError

_LISTS = {"inputs": "input_", "texts": "text_", "labels": "label_"}


class Lines(Table):
    unit, field = "line", "key"

    def __init__(self, path: Path) -> None:
        self.path, records = path, {}
        # Not `splitlines`, which also splits at characters that a JSON string may hold.
        for number, line in enumerate(self._text().split("\n"), start=1):
            try:
                if line.strip():
                    records[number] = _cells(json.loads(line, object_pairs_hook=_without_repeats))
            except json.JSONDecodeError as error:
                raise InputError(
                    f"{path}, line {number}, column {error.colno}: {error.msg}; "
                    "each line must be one whole JSON object"
                ) from error
            except (ValueError, RecursionError) as error:
                raise InputError(f"{path}, line {number}: {error}") from error
        self.rows = np.array(list(records))
        names = dict.fromkeys(name for record in records.values() for name in record)
        self.columns = {name: [record.get(name, "") for record in records.values()] for name in names}
        if not self.numbered("input_") + self.numbered("text_"):
            raise InputError(f"{path} has no line with a list named inputs or texts")

    def results(self, keep_gaps: bool) -> np.ndarray:
        results = [None if cell == "" else cell for cell in self.columns["result"]]
        if any(isinstance(result, Number | list) for result in results):
            for example, result in enumerate(results):
                if isinstance(result, str) and self.is_no_constant(result):
                    raise InputError(
                        f"{self.where(example)}: the result {result!r} is text, among numbers: "
                        "write a number with no quotes, or null if it is unknown"
                    )
        return column(results)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        names = [name for name, _ in pairs]
        raise InputError(f"{max(names, key=names.count)} is given twice")
    return found


def _cells(record: Any) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError('each line must be one JSON object, such as {"texts": ["one", "two"], "result": 3}')
    pairs, sizes = [], {}
    for key, value in record.items():
        if (prefix := _LISTS.get(key.strip().lower())) and value is not None:
            if not isinstance(value, list):
                raise InputError(f"{key} must be a list, with an entry for each input")
            pairs += [(f"{prefix}{at}", each) for at, each in enumerate(value)]
            sizes[prefix] = len(value)
        elif name := column_name(key):
            pairs.append((name, value))
    labels, inputs = sizes.get("label_"), sizes.get("input_", sizes.get("text_"))
    if labels and inputs and labels != inputs:
        raise InputError(f"there are {inputs} inputs but {labels} labels; write null for an unknown label")
    return {name: _cell(name, value) for name, value in _without_repeats(pairs).items()}


def _cell(name: str, value: Any) -> Any:
    if name == "result":
        return _result(value)
    if value is None or isinstance(value, str):
        return (value or "").strip()
    if name == "facts":
        if not isinstance(value, list) or not all(isinstance(fact, str) for fact in value):
            raise InputError('facts must be a list of texts, such as ["clue(0, 2, 7)"]')
        return " ".join(value)
    if name.startswith("label_") and isinstance(value, list):
        return ",".join(map(format_value, value)) or NO_ATTRIBUTES
    if name.startswith("label_") and isinstance(value, dict):
        return ",".join(f"{concept}={format_value(each)}" for concept, each in value.items())
    return value if name.startswith(("input_", "text_")) else format_value(value)


def _result(value: Any) -> Any:
    """JSON's own types, and text for those that it lacks: fractions, tuples, and keys that are numbers."""
    if isinstance(value, list):
        return list(map(_result, value))
    if isinstance(value, dict):
        return _without_repeats([(parse_value(key), _result(part)) for key, part in value.items()])
    if isinstance(value, float):
        if abs(value) > 2**53:
            raise InputError(f"the result {value} is no exact number: write all of its digits")
        return None if math.isnan(value) else int(value) if value.is_integer() else value
    if isinstance(value, str) and isinstance(parsed := parse_value(value), Fraction | tuple):
        return parsed
    return value
