"""A batch of examples: named fields with one entry an example."""

from collections.abc import Iterator, KeysView
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from abl_logic.data.inputs import Inputs
from abl_logic.data.packed import Index, Packed, by_group, is_packed


class _Entry(NamedTuple):
    """One example's entry of a field, not yet read."""

    field: Any
    position: int


class ListData:
    """`ListData(X=..., gt_pseudo_label=..., Y=..., facts=...)`, and whatever else is assigned to it.

    A slice, a list of positions or a mask selects examples; an integer gives one example's entries.
    """

    _fields: dict[str, Any]
    _inputs: Inputs | None

    def __init__(self, **fields: Any) -> None:
        vars(self).update(_fields=fields, _inputs=None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fields:
            raise AttributeError(f"these examples have no field {name!r}")
        if name == "X":
            vars(self)["_inputs"] = None  # the reader may edit it
        field = self._fields[name]
        if isinstance(field, _Entry):
            return field.field[field.position]
        return field.items if isinstance(field, Packed) else field

    def __setattr__(self, name: str, field: Any) -> None:
        if name == "X":
            vars(self)["_inputs"] = None
        self._fields[name] = field

    def __delattr__(self, name: str) -> None:
        del self._fields[name]

    def raw(self, name: str) -> Any:
        """The field as it is stored, with no lists made; None if there is no such field."""
        return self._fields.get(name)

    @property
    def inputs(self) -> Inputs:
        """`X` in one form, whichever form it was given in."""
        inputs = Inputs.of(self.raw("X")) if self._inputs is None else self._inputs
        vars(self)["_inputs"] = inputs
        return inputs

    def keys(self) -> KeysView[str]:
        return self._fields.keys()

    def update(self, other: "ListData") -> None:
        for name, field in other._fields.items():
            setattr(self, name, field)

    def flatten(self, name: str) -> Any:
        """A field's entries end to end, one an input; a dict of those where there are several concepts."""
        entries = [entry for entry in getattr(self, name) if entry is not None]
        groups = next((list(entry) for entry in entries if isinstance(entry, dict)), None)
        if groups is None:
            return _end_to_end(entries)
        return {group: _end_to_end(part) for group, part in by_group(entries, groups).items()}

    def elements_num(self, name: str) -> int:
        return len(self.flatten(name))

    def __contains__(self, name: str) -> bool:
        return name in self._fields

    def __len__(self) -> int:
        return next((len(field) for field in self._fields.values() if field is not None), 0)

    def __iter__(self) -> Iterator["ListData"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> "ListData":
        fields = self._fields.items()
        if isinstance(index, int | np.integer):
            position = range(len(self))[index]
            return ListData(**{name: None if f is None else _Entry(f, position) for name, f in fields})
        if not isinstance(index, slice):
            index = np.asarray(index)
            index = np.flatnonzero(index) if index.dtype == bool else index.astype(np.int64, copy=False)
        return ListData(**{name: _take(field, index) for name, field in fields})

    def __repr__(self) -> str:
        return f"ListData({', '.join(self._fields)})"


def _take(field: Any, index: Index) -> Any:
    if field is None:
        return None
    if isinstance(field, Packed):
        return field.take(index) if is_packed(field) else _take(field.items, index)
    if isinstance(field, list | tuple | range):
        return list(field[index] if isinstance(index, slice) else map(field.__getitem__, index.tolist()))
    return field[index]


def _end_to_end(entries: Any) -> Any:
    if len(entries) and all(isinstance(entry, np.ndarray) and entry.ndim for entry in entries):
        return np.concatenate(entries)
    several = (e if isinstance(e, list | tuple) or getattr(e, "ndim", None) else [e] for e in entries)
    return list(chain.from_iterable(several))
