"""`ListData`: a batch, and what the steps of training make of it, as ABLkit shows them."""

from collections import UserList
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.data.inputs import Inputs
from abl_logic.data.rows import Index, same, take
from abl_logic.knowledge.values import as_array, frozen, plain

if TYPE_CHECKING:
    from abl_logic.data.batch import Batch

Views = Mapping[str, Callable[["Batch"], Any]]
_UNSET: Any = object()


class Field(UserList[Any]):
    """What a step made of a batch. It is a list only for whoever looks, and looking changes nothing.

    The next step takes `value`, unless the list has come to differ from what it was made as.
    """

    _value = _shown = _UNSET

    def __init__(self, batch: "Batch", make: Callable[[], Any], show: Callable[[Any, "Batch"], Any]) -> None:
        self.batch, self._make, self._show = batch, make, show

    @property
    def value(self) -> Any:
        if self._value is _UNSET:
            self._value = self._make()
        return self._value

    @property
    def data(self) -> Any:  # type: ignore[override]
        if self._shown is _UNSET:
            self._shown = self._show(self.value, self.batch)
        return self._shown

    @property
    def is_edited(self) -> bool:
        return self._shown is not _UNSET and not same(self._shown, self._show(self.value, self.batch))

    def shown_as(self, entries: Any) -> "Field":
        field = Field(self.batch, lambda: self.value, self._show)
        field._shown = entries
        return field

    def part(self, index: Index, batch: "Batch") -> "Field":
        field = Field(batch, lambda: take(self.value, index), self._show)
        return field if self._shown is _UNSET else field.shown_as(entries_at(self._shown, index))

    def __getitem__(self, index: Any) -> Any:
        return self.data[index]

    def __add__(self, other: Any) -> Any:
        return [*self.data, *other]

    def __radd__(self, other: Any) -> Any:
        return [*other, *self.data]

    def copy(self) -> Any:
        return list(self.data)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return list, (self.data,)

    __copy__ = copy


class ListData:
    """`ListData(X=..., gt_pseudo_label=..., Y=..., facts=...)`, and whatever else is assigned to it.

    A slice, a list of positions or a mask selects examples; an integer gives one example's entries.
    """

    _fields: dict[str, Any]
    _batch: "Batch | None"
    _views: Views  # the fields that show `_batch`; each joins `_fields` when it is first read

    def __init__(self, **fields: Any) -> None:
        vars(self).update(_fields={}, _batch=None, _views={})
        for name, field in fields.items():
            setattr(self, name, field)

    @staticmethod
    def over(batch: "Batch | None", views: Views, fields: dict[str, Any]) -> "ListData":
        data = ListData.__new__(ListData)
        vars(data).update(_fields=fields, _batch=batch, _views=views)
        return data

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self:
            raise AttributeError(f"these examples have no field {name!r}")
        if name not in self._fields:
            self._fields[name] = self._open(name)
        field = self._fields[name]
        return field.data if type(field) is Field else field

    def __setattr__(self, name: str, field: Any) -> None:
        if type(field) is Field:
            self._fields[name] = field
        elif type(before := self._fields.get(name)) is Field and _size(field) == len(before.batch):
            self._fields[name] = before.shown_as(field)
        else:
            self._fields[name] = Inputs.of(field) if name == "X" and isinstance(field, Mapping) else field

    __setitem__ = __setattr__

    def __delattr__(self, name: str) -> None:
        self._fields.pop(name, None)
        vars(self)["_views"] = {other: view for other, view in self._views.items() if other != name}

    def field(self, name: str) -> Any:
        """A field as it is held, which may be a `Field`; None if there is none, or it is unread."""
        return self._fields.get(name)

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name) if name in self else default

    def keys(self) -> list[str]:
        return list({**self._views, **self._fields})

    def items(self) -> Iterator[tuple[str, Any]]:
        return ((name, getattr(self, name)) for name in self.keys())

    def update(self, other: "ListData") -> None:
        if other._batch is not None:
            for name in self._views.keys() - other._views.keys():
                getattr(self, name)
            for name in other._views:
                self._fields.pop(name, None)
            vars(self).update(_batch=other._batch, _views=other._views)
        self._fields.update(other._fields)

    def flatten(self, name: str) -> Any:
        """A field's entries end to end, one an input; a dict of those where there are several concepts."""
        entries = [entry for entry in getattr(self, name) if entry is not None]
        groups = next((list(entry) for entry in entries if isinstance(entry, dict)), None)
        if groups is None or name == "X":
            return _end_to_end(entries)
        return {group: _end_to_end([entry[group] for entry in entries if entry]) for group in groups}

    def elements_num(self, name: str) -> int:
        return len(self.flatten(name))

    def to_tuple(self, name: str) -> Any:
        return frozen(plain(list(getattr(self, name))))

    def alone(self) -> "ListData":
        """This one example as a batch of one."""
        return ListData(**{name: [entry] for name, entry in self.items() if entry is not None})

    def __contains__(self, name: str) -> bool:
        return name in self._fields or name in self._views

    def __len__(self) -> int:
        if self._batch is not None and "X" not in self._fields:
            return len(self._batch)
        fields = (self._fields.get("X"), *self._fields.values())
        return next((len(field) for field in fields if field is not None), 0)

    def __iter__(self) -> Iterator["ListData"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if type(index) is not slice:
            if isinstance(index, str):
                return getattr(self, index)
            if isinstance(index, int | np.integer):
                return Example(self, range(len(self))[index])
            index = as_array(index)
            index = np.flatnonzero(index) if index.dtype == bool else index.astype(np.int64, copy=False)
        batch = None if self._batch is None else self._batch[index]
        fields = {
            name: field.part(index, batch if batch and field.batch is self._batch else field.batch[index])
            if type(field) is Field
            else entries_at(field, index)
            for name, field in self._fields.items()
        }
        return ListData.over(batch, self._views, fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return ListData.over, (None, {}, dict(self.items()))

    def __repr__(self) -> str:
        return f"ListData({', '.join(self.keys())})"

    def _open(self, name: str) -> Any:
        assert self._batch is not None
        return self._views[name](self._batch)


class Example(ListData):
    """One example's entry of each field."""

    _among: ListData
    _assigned: set[str]
    _position: int

    def __init__(self, among: ListData, position: int) -> None:
        views = dict.fromkeys(among.keys())
        vars(self).update(
            _fields={}, _batch=None, _views=views, _among=among, _position=position, _assigned=set()
        )

    def __setattr__(self, name: str, field: Any) -> None:
        if not (name in self and same(getattr(self, name), field)):
            self._assigned.add(name)
        self._fields[name] = field

    __setitem__ = __setattr__

    def alone(self) -> ListData:
        data = self._among[self._position : self._position + 1]
        for name in self._assigned:
            data[name] = [self._fields[name]]
        return data

    def place_in(self, data: ListData) -> int | None:
        """Its position, if it is one of these examples and has not been changed."""
        if data is not self._among or self._assigned & set(data.keys()):
            return None
        fields = self.alone()._fields.values()
        return None if any(type(field) is Field and field.is_edited for field in fields) else self._position

    def __len__(self) -> int:
        return next((len(entry) for _, entry in self.items() if hasattr(entry, "__len__")), 0)

    def _open(self, name: str) -> Any:
        entries = getattr(self._among, name)
        return None if entries is None else entries[self._position]


def entries_at(field: Any, index: Index) -> Any:
    if isinstance(field, list | tuple | range):
        return list(field[index] if isinstance(index, slice) else map(field.__getitem__, index.tolist()))
    return None if field is None else field[index]


def _size(field: Any) -> int | None:
    return len(field) if hasattr(field, "__len__") else None


def _end_to_end(entries: Any) -> Any:
    if len(entries) and all(isinstance(entry, np.ndarray) and entry.ndim for entry in entries):
        return np.concatenate(entries)
    several = (e if isinstance(e, list | tuple) or getattr(e, "ndim", None) else [e] for e in entries)
    return list(chain.from_iterable(several))
