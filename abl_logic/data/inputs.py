"""The inputs of many examples as indices into one pool, so that nothing is loaded before its batch."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from abl_logic.data.packed import Index, Rows
from abl_logic.errors import InputError


class Picked(Sequence[Any]):
    """The flat sequence `pool[index]`, not yet loaded."""

    def __init__(self, pool: Any, index: np.ndarray) -> None:
        self.pool, self.index_in_pool = pool, index

    @classmethod
    def of(cls, inputs: Any) -> "Picked":
        return inputs if isinstance(inputs, Picked) else cls(inputs, np.arange(len(inputs)))

    def take(self, index: Index) -> "Picked":
        return Picked(self.pool, self.index_in_pool[index])

    def load(self) -> Any:
        """A list where the pool is one, and otherwise what the pool gives: a tensor or an array."""
        if isinstance(self.pool, list | tuple):
            return list(map(self.pool.__getitem__, self.index_in_pool.tolist()))
        return self.pool[self.index_in_pool]

    def same_as(self, other: "Picked") -> bool:
        return self.pool is other.pool and self.index_in_pool.tobytes() == other.index_in_pool.tobytes()

    def __len__(self) -> int:
        return len(self.index_in_pool)

    def __getitem__(self, index: Any) -> Any:
        return self.take(index) if isinstance(index, slice) else self.take(np.array([index])).load()[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.load())


class Inputs(Sequence[Any]):
    """Example i has the inputs `pool[index[i]]`; shorter examples end in -1.

    `pool` is anything that an array of integers can index: a tensor, or a reader that loads from disk.
    """

    def __init__(self, pool: Any, index: Any) -> None:
        self.pool, self.table = pool, np.asarray(index)
        if self.table.ndim != 2 or self.table.dtype.kind != "i":
            found = f"{self.table.dtype} {list(self.table.shape)}"
            raise InputError(f"the index of Inputs must be integers [examples, inputs], not {found}")
        self.is_full = not self.table.size or self.table.min() >= 0  # every example has the same length

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.full(len(self.table), self.table.shape[1]) if self.is_full else (self.table >= 0).sum(1)

    @classmethod
    def of(cls, X: Any) -> "Inputs":
        if isinstance(X, Inputs):
            return X
        if getattr(X, "ndim", 0) >= 2:
            examples, length, *shape = X.shape
            index = np.arange(examples * length).reshape(examples, length)
            return cls(X.reshape(examples * length, *shape), index)
        try:
            lengths = np.fromiter(map(len, X), np.int64, len(X))
        except TypeError as error:
            raise InputError(
                f"X needs a list of inputs for each example, or the shape [examples, inputs, ...]: {error}"
            ) from error
        return cls(list(chain.from_iterable(X)), Rows.from_flat(np.arange(lengths.sum()), lengths).values)

    def take(self, index: Index) -> "Inputs":
        return Inputs(self.pool, self.table[index])

    def flat(self, mask: np.ndarray | None = None) -> Picked:
        """Every input, example after example; or those that `mask` [examples, inputs] keeps."""
        if mask is None and self.is_full:
            return Picked(self.pool, self.table.ravel())
        return Picked(self.pool, self.table[self.table >= 0 if mask is None else mask])

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice | np.ndarray):
            return self.take(index)
        return Picked(self.pool, self.table[index, : self.lengths[index]]).load()
