"""The inputs of many examples as indices into one pool, so that nothing is loaded before its batch."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from abl_logic.data.rows import Index, padded
from abl_logic.errors import InputError
from abl_logic.knowledge.values import as_array


class Picked(Sequence[Any]):
    """The flat sequence `pool[index]`, not yet loaded."""

    def __init__(self, pool: Any, index: np.ndarray) -> None:
        self.pool, self.index_in_pool = pool, index

    @classmethod
    def of(cls, inputs: Any) -> "Picked":
        return inputs if type(inputs) is Picked else cls(inputs, np.arange(count_of(inputs)))

    def take(self, index: Index) -> "Picked":
        return Picked(self.pool, self.index_in_pool[index])

    def load(self) -> Any:
        """An array or tensor where the pool gives one, and otherwise a list."""
        pool, index = self.pool, self.index_in_pool
        if type(pool) is torch.Tensor and pool.is_cpu:
            return pool.index_select(0, torch.from_numpy(index))
        if hasattr(pool, "shape") and not hasattr(pool, "__getitems__"):
            return pool[index]
        if isinstance(pool, list | tuple | Dataset):
            return [pool[at] for at in index.tolist()]
        if isinstance(pool, Mapping):
            loaded = {key: Picked(part, index).load() for key, part in pool.items()}
        elif not isinstance(loaded := pool[index], Mapping):
            return loaded
        return [dict(zip(loaded, parts, strict=True)) for parts in zip(*loaded.values(), strict=True)]

    def places_in(self, whole: "Picked") -> Index | None:
        """Where these inputs stand among `whole`; None unless all of them do."""
        mine, all_of_them = self.index_in_pool, whole.index_in_pool
        if self.pool is not whole.pool:
            return None
        if self is whole or mine.tobytes() == all_of_them.tobytes():
            return slice(None)
        order = all_of_them.argsort(kind="stable")
        places = order[all_of_them.searchsorted(mine, sorter=order).clip(max=len(order) - 1)]
        return places if (all_of_them[places] == mine).all() else None

    def __len__(self) -> int:
        return len(self.index_in_pool)

    def __getitem__(self, index: Any) -> Any:
        return self.take(index) if isinstance(index, slice) else self.take(np.array([index])).load()[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.load())


class Inputs(Sequence[Any]):
    """Example i has the inputs `pool[index[i]]`; shorter examples end in -1.

    `pool` is a list, a `Dataset`, anything that an array of integers can index, or a dict of those.
    """

    def __init__(self, pool: Any, index: Any) -> None:
        table = as_array(index)
        if table.ndim != 2 or table.dtype.kind != "i":
            found = f"{table.dtype} {list(table.shape)}"
            raise InputError(f"the index of Inputs must be integers [examples, inputs], not {found}")
        self.pool, self.table = pool, table.astype(np.int64, copy=False)

    @classmethod
    def of(cls, X: Any) -> "Inputs":
        """From a list of inputs for each example, an array [examples, inputs, ...], or a dict of those."""
        if isinstance(X, Inputs):
            return X
        if isinstance(X, Mapping):
            parts = {key: cls.of(part) for key, part in X.items()}
            tables = [part.table for part in parts.values()]
            if not tables or not all(np.array_equal(tables[0], table) for table in tables):
                raise InputError(f"every entry of X needs the same numbers of examples and inputs: {list(X)}")
            return cls({key: part.pool for key, part in parts.items()}, tables[0])
        if getattr(X, "ndim", 0) >= 2:
            examples, length, *shape = X.shape
            index = np.arange(examples * length).reshape(examples, length)
            return cls(X.reshape(examples * length, *shape), index)
        try:
            examples = list(map(inputs_of, X))
            lengths = np.fromiter(map(len, examples), np.int64, len(examples))
        except TypeError as error:
            raise InputError(
                f"X needs a list of inputs for each example, or the shape [examples, inputs, ...]: {error}"
            ) from error
        return cls(list(chain.from_iterable(examples)), padded(np.arange(lengths.sum()), lengths))

    @classmethod
    def one_each(cls, X: Any) -> "Inputs":
        """For a network that sees a whole example: `X[i]` is its one input, or a list that holds it."""
        if isinstance(X, Inputs):
            return X
        if isinstance(X, list | tuple) and all(
            isinstance(each, list) and len(each) == 1 and not np.isscalar(each[0]) for each in X
        ):
            return cls.of(X)
        return cls(X, np.arange(count_of(X))[:, None])

    def flat(self) -> Picked:
        return Picked(self.pool, self.table[self.table >= 0])

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice | np.ndarray):
            return Inputs(self.pool, self.table[index])
        row = self.table[index]
        return Picked(self.pool, row[row >= 0]).load()


def inputs_of(example: Any) -> Any:
    """One example's inputs in a sequence; they may come as a dict with a row for each."""
    return (
        Picked.of(example).load() if type(example) is not list and isinstance(example, Mapping) else example
    )


def count_of(inputs: Any) -> int:
    is_mapping = type(inputs) is not np.ndarray and isinstance(inputs, Mapping)
    return len(next(iter(inputs.values()), ())) if is_mapping else len(inputs)
