"""Fields of a batch that are arrays underneath and Python lists only for whoever reads them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import ATTRIBUTES as ATTRIBUTES

Index = slice | np.ndarray


class Rows(NamedTuple):
    """Example i has the rows `values[i, :counts[i]]`; the rest is padding."""

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def from_flat(cls, flat: np.ndarray, counts: np.ndarray) -> "Rows":
        shape = (len(counts), int(counts.max(initial=0)), *flat.shape[1:])
        if len(flat) == shape[0] * shape[1]:
            return cls(flat.reshape(shape), counts)
        padded = cls(np.full(shape, padding(flat), flat.dtype), counts)
        padded.values[padded.mask()] = flat
        return padded

    @classmethod
    def from_lists(cls, examples: Sequence[Any]) -> "Rows":
        counts = np.fromiter(map(len, examples), np.int64, len(examples))
        filled = [np.asarray(rows) for rows in examples if len(rows)]
        return cls.from_flat(np.concatenate(filled) if filled else np.zeros(0, np.int64), counts)

    def mask(self) -> np.ndarray:
        return np.arange(self.values.shape[1]) < self.counts[:, None]

    def flat(self) -> np.ndarray:
        examples, width, *rest = self.values.shape
        if self.counts.sum() == examples * width:
            return self.values.reshape(examples * width, *rest)
        return self.values[self.mask()]

    def take(self, index: Index) -> "Rows":
        counts = self.counts[index]
        return Rows(self.values[index, : counts.max(initial=0)], counts)

    def holding(self, values: np.ndarray) -> "Rows":
        return Rows(values, self.counts)

    def split(self) -> list[np.ndarray]:
        return [rows[:count] for rows, count in zip(self.values, self.counts, strict=True)]


Groups = dict[str, Rows]  # by concept, with all attributes under ATTRIBUTES
View = Callable[[str, Rows], list[Any]]


def padding(array: np.ndarray) -> int:
    return -1 if array.dtype.kind == "i" else 0


def as_arrays(group: str, rows: Rows) -> list[Any]:
    return rows.split()


def as_lists(group: str, rows: Rows) -> list[Any]:
    return [example.tolist() for example in rows.split()]


class Packed(Sequence[Any]):
    """One entry an example, computed on first use.

    Reading an entry opens the field into a list. Whoever read it may also have edited it, so from then
    on the list is the truth and the arrays are not used again.
    """

    def __init__(self, size: int, make: Callable[[], Groups], view: View = as_arrays) -> None:
        self._size, self._make, self._view = size, make, view

    @cached_property
    def groups(self) -> Groups:
        return self._make()

    @cached_property
    def items(self) -> list[Any]:
        lists = {group: self._view(group, rows) for group, rows in self.groups.items()}
        if len(lists) == 1:
            return next(iter(lists.values()))
        examples = (dict(zip(lists, parts, strict=True)) for parts in zip(*lists.values(), strict=True))
        return [_unless_blank(example) for example in examples]

    def take(self, index: Index) -> "Packed":
        size = len(range(self._size)[index] if isinstance(index, slice) else index)
        return Packed(size, lambda: {g: rows.take(index) for g, rows in self.groups.items()}, self._view)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        return self.items[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self.items[index] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    def __eq__(self, other: object) -> bool:
        return self.items == other

    def __repr__(self) -> str:
        return repr(self.items)


def _unless_blank(example: dict[str, Any]) -> Any:
    """An unlabelled example is None and a skipped one is [], however many concepts there are."""
    if all(part is None for part in example.values()):
        return None
    return [] if all(part is not None and not len(part) for part in example.values()) else example


def is_packed(field: Any) -> bool:
    return isinstance(field, Packed) and "items" not in vars(field)


def by_group(field: Sequence[Any], groups: Sequence[str]) -> dict[str, Sequence[Any]]:
    """Split a field whose entries are dicts by concept, where there are several concepts."""
    if len(groups) == 1:
        return {groups[0]: [entry[groups[0]] if isinstance(entry, dict) else entry for entry in field]}
    for position, entry in enumerate(field):
        if not (entry.keys() <= set(groups) if isinstance(entry, dict) else entry is None or not len(entry)):
            raise InputError(
                f"example {position}: expected a dict with the keys {list(groups)}, not {entry!r}"
            )
    return {group: [entry.get(group) if entry else entry for entry in field] for group in groups}


def unpack(field: Any, groups: Sequence[str]) -> Groups:
    """The numbers in a field, whether it is still packed or a user made or edited it."""
    if not is_packed(field):
        return {group: Rows.from_lists(part) for group, part in by_group(field, groups).items()}
    return field.groups if len(groups) > 1 else dict(zip(groups, field.groups.values(), strict=True))


def as_probabilities(group: str, log_probs: Rows) -> list[Any]:
    probs = np.exp(log_probs.values, dtype=np.float64)
    return log_probs.holding(probs[..., 1] if group == ATTRIBUTES else probs).split()


def to_log_probs(probs: np.ndarray, *, yes_no: bool) -> np.ndarray:
    """Logs of `probs`; a yes/no concept's P(true) becomes the two columns false and true."""
    probs = probs.astype(np.float64)
    valid = (probs >= 0) & (probs <= 1 + 1e-4)
    if not valid.all():
        raise InputError(f"probabilities must lie between 0 and 1, but one is {probs[~valid][0]}")
    with np.errstate(divide="ignore"):
        return np.log(np.stack([1 - probs.clip(max=1), probs], -1) if yes_no else probs)
