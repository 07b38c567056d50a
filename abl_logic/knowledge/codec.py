"""The way between one group's labels and their column indices."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from abl_logic.knowledge.declarations import Value
from abl_logic.knowledge.space import ExampleError
from abl_logic.knowledge.values import any_editable, as_array, frozen, plain
from abl_logic.wording import listed


class Codec:
    """A row of labels has the `shape` () for a concept and (attributes,) for those. None is -1."""

    def __init__(self, group: str, values: Sequence[Value], shape: tuple[int, ...]) -> None:
        self._group, self.shape, self._width = group, shape, math.prod(shape)
        self._values = np.fromiter([*values, None], object)
        self._columns = {frozen(value): at for at, value in enumerate(values)} | {None: -1}
        self._editable = any_editable(values)
        self._has_lists = any(isinstance(value, tuple) for value in self._columns)

    def encode(self, examples: Any, counts: np.ndarray) -> np.ndarray:
        """[examples, most rows, ...] for examples that have `counts` rows."""
        flat, rows = None, counts.tolist()
        with suppress(KeyError, TypeError):  # Anything odd is left to the way that can name it.
            flat = np.fromiter(map(self._columns.__getitem__, self._regular(examples, rows)), np.int64)
        if flat is None:
            each = map(self.encode_one, examples, rows, range(len(rows)))
            flat = np.fromiter(chain.from_iterable(each), np.int64)
        shape = len(rows), max(rows, default=0), *self.shape
        if flat.size == math.prod(shape):
            return flat.reshape(shape)
        padded = np.full(shape, -1)
        padded[np.arange(shape[1]) < counts[:, None]] = flat.reshape(-1, *self.shape)
        return padded

    def encode_one(self, labels: Any, count: int, row: int = 0) -> list[int]:
        """One example's columns, flat."""
        wanted = count * self._width
        if type(labels) is list and len(labels) == wanted:
            with suppress(KeyError, TypeError):
                return list(map(self._columns.__getitem__, labels))
        labels = plain(labels)
        if labels is None:
            return [-1] * wanted
        if not isinstance(labels, list | tuple):
            raise ExampleError(
                row, f"the labels of {self._group} must be a list with one entry an input, not {labels!r}"
            )
        if not self._has_lists and (
            any(isinstance(label, list | tuple) for label in labels) or (self.shape and len(labels) != wanted)
        ):
            labels = [label for entry in labels for label in self._spread(entry, row)]
        if len(labels) != wanted:
            raise ExampleError(row, f"it has {len(labels)} labels of {self._group}, not {wanted}")
        return [self._column(label, row) for label in labels]

    def decode(self, indices: np.ndarray, counts: np.ndarray | None) -> list[Any]:
        """Lists nested like `indices` [examples, ..., rows], each example's cut to its `counts`."""
        lists, axis = self._values[indices].tolist(), np.ndim(indices) - len(self.shape) - 1
        if counts is not None:
            short = (counts < np.shape(indices)[axis]).nonzero()[0]
            for row, count in zip(short.tolist(), counts[short].tolist(), strict=True):
                for labels in lists[row] if axis > 1 else (lists[row],):
                    del labels[count:]
        return plain(lists) if self._editable else lists

    def _regular(self, examples: Any, rows: list[int]) -> Iterable[Any]:
        """All labels in a run, with no loop over examples; a TypeError unless they come in the usual way."""
        if getattr(examples, "ndim", 0) > 1:
            if all(examples.shape[1:] == (count, *self.shape) for count in set(rows)):
                return as_array(examples).ravel().tolist()
        elif set(map(type, examples)) <= {list, tuple} and list(map(len, examples)) == rows:
            if not self.shape:
                return chain.from_iterable(examples)
            if set(map(len, vectors := list(chain.from_iterable(examples)))) == {self._width}:
                return chain.from_iterable(vectors)
        raise TypeError

    def _spread(self, entry: Any, row: int) -> Sequence[Any]:
        """The labels of one input."""
        if entry is None:
            return [None] * self._width
        if self.shape and not (isinstance(entry, list | tuple) and len(entry) == self._width):
            raise ExampleError(
                row, f"each input needs a list of {self._width} attributes, each 0 or 1, not {entry!r}"
            )
        return entry if isinstance(entry, list | tuple) else [entry]

    def _column(self, label: Any, row: int) -> int:
        try:
            return self._columns[frozen(label)]
        except (KeyError, TypeError):
            takes = listed(map(repr, self._values[:-1]), "or")
            raise ExampleError(
                row, f"{label!r} is not a value of {self._group}, which takes {takes}"
            ) from None
