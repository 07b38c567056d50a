"""A caller's `probs`, in any form, as padded arrays; and answers back in that form."""

import math
from collections import UserList
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from abl_logic.engines.form import OutOfRange, in_range, narrowed, scores_of
from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import ATTRIBUTES, Value
from abl_logic.knowledge.layout import Arrays
from abl_logic.knowledge.space import ExampleError, check_size
from abl_logic.knowledge.unknowns import Derivatives, Prior
from abl_logic.knowledge.values import as_array
from abl_logic.knowledge.vocabulary import Vocabulary

_LISTS = list, tuple, UserList  # The last is what a model predicts.
_LARGEST_HALF = 65504


class Probabilities:
    """`leaves` are the caller's own arrays or tensors: one a group, or one for each example and group."""

    leaves: list[Any]
    values: dict[str, np.ndarray]  # by group, [examples, rows, columns] in single or double precision
    lengths: int | np.ndarray
    examples: Sequence[int | None]  # by leaf: its example, or None if it holds the whole batch
    priors: Sequence[Prior] = ()  # those of the last leaves, which are no part of `probs`

    def __init__(self, kb: Vocabulary, probs: Any, log: bool, facts: Any = None) -> None:
        """`facts` are needed only if they say what an example shows."""
        self._kb, self._log, groups = kb, log, kb.groups
        self._counts: dict[str, list[int]] = {}
        self._shapes: list[tuple[int, ...]] = []  # by leaf
        if not groups:  # No example has inputs, and `probs` say only how many there are.
            if not isinstance(probs, _LISTS):
                raise InputError(
                    f"{kb.name} has no concepts, so probs must be a list with [] for each example"
                )
            self.size, self.lengths, self.values, self.leaves, self.examples = len(probs), 0, {}, [], []
            self._by_example = True
            return
        self._by_example = isinstance(probs, _LISTS) and bool(probs) and isinstance(probs[0], Mapping)
        if self._by_example:
            names = probs[0].keys() | groups.keys()
            probs = {group: [example.get(group, []) for example in probs] for group in names}
        self._by_group = not hasattr(probs, "shape") and isinstance(probs, Mapping)
        if probs.keys() != groups.keys() if self._by_group else len(groups) > 1:
            raise InputError(f"probs must be a dict with an entry for each of: {', '.join(groups)}")
        self.leaves = [probs[group] for group in groups] if self._by_group else [probs]
        self.values, rows = {}, {}
        for at, group in enumerate(groups):
            if isinstance(leaf := self.leaves[at], _LISTS):
                self._pad(facts)
                return
            self.values[group] = array = self._shaped(group, leaf, 1)
            self.size, rows[group], _ = array.shape
        if self._by_group:
            _check_same_size(self.values)
        self.lengths = kb.length_of(rows) if facts is None else self._structures(rows, facts)
        self.examples = [None] * len(groups)

    @property
    def scores(self) -> dict[str, np.ndarray]:
        try:
            return {
                group: scores_of(array, self._log, bits=group == ATTRIBUTES)
                for group, array in self.values.items()
            }
        except OutOfRange:
            raise self.mistake() from None

    def mistake(self) -> ExampleError:
        """The error for the first number that is out of range."""
        group = next(group for group, array in self.values.items() if not in_range(array, self._log).all())
        array = self.values[group]
        at = tuple(np.argwhere(~in_range(array, self._log))[0].tolist())
        meant = "a log-probability; apply log_softmax to logits" if self._log else "a probability"
        hint = "; for log-probabilities pass log=True" if array[at] < 0 and array.max() <= 0 else ""
        return ExampleError(at[0], f"{array[at]:g} in {group} is not {meant}{hint}")

    @property
    def has_tensors(self) -> bool:
        return any(map(is_tensor, self.leaves))

    def trace(self, priors: Mapping[Value, Any]) -> None:
        """Make leaves of the tensors among priors that a query has accepted."""
        traced = {name: prior for name, prior in priors.items() if is_tensor(prior)}
        self.priors = list(map(Prior, traced))
        self.leaves += [each.expand(self.size, -1) if each.ndim == 1 else each for each in traced.values()]
        self.examples = [*self.examples, *[None] * len(traced)]

    def like_probs(self, leaves: Sequence[Any]) -> Any:
        """Something for each leaf of `probs`, in the caller's containers."""
        shaped = {
            group: list(leaves[at * self.size : (at + 1) * self.size]) if self._counts else leaves[at]
            for at, group in enumerate(self.values)
        }
        if self._by_example:
            return [{group: shaped[group][row] for group in shaped} for row in range(self.size)]
        return shaped if self._by_group else next(iter(shaped.values()))

    def by_leaf(self, derivatives: Derivatives) -> list[np.ndarray]:
        """Derivatives by `values` and `priors`, as one by each leaf that its type can hold."""
        arrays = self.like_leaves(derivatives)
        for prior in self.priors:
            arrays.append(derivatives.get(prior, np.zeros(self.leaves[len(arrays)].shape)))
        return self.narrowed(arrays)

    def narrowed(self, arrays: list[np.ndarray]) -> list[np.ndarray]:
        """A derivative by each leaf, within what its type can hold."""
        for at, leaf in enumerate(self.leaves):
            if (size := getattr(leaf, "itemsize", 8)) < arrays[at].itemsize:
                half = size == 2 and "bfloat" not in str(leaf.dtype)
                arrays[at] = narrowed(arrays[at], _LARGEST_HALF) if half else narrowed(arrays[at])
        return arrays

    def like_values(self, leaves: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """The reverse of `like_leaves`."""
        arrays = {}
        for at, (group, like) in enumerate(self.values.items()):
            if self._counts:
                mine = leaves[at * self.size : (at + 1) * self.size]
                rows = [each.reshape(-1, like.shape[2]) for each in mine]
                arrays[group] = _padded(rows, self._counts[group], like.shape[2])
            else:
                arrays[group] = leaves[at].astype(like.dtype, copy=False).reshape(like.shape)
        return arrays

    def like_leaves(self, arrays: Arrays) -> list[np.ndarray]:
        """Arrays shaped like `values`, as one for each leaf of `probs`."""
        pieces: Iterable[np.ndarray] = map(arrays.__getitem__, self.values)
        if self._counts:
            pieces = [
                padded[:count]
                for group, counts in self._counts.items()
                for padded, count in zip(arrays[group], counts, strict=True)
            ]
        return list(map(np.ndarray.reshape, pieces, self._shapes))

    def _pad(self, facts: Any) -> None:
        """Read `leaves` that hold an entry for each example."""
        groups = self._kb.groups
        lists = {group: list(each) for group, each in zip(groups, self.leaves, strict=True)}
        self.size, self._shapes = _check_same_size(lists), []
        self.leaves = [leaf for each in lists.values() for leaf in each]
        self.examples = [*range(self.size)] * len(groups)
        for group, leaves in lists.items():
            arrays = [self._shaped(group, leaf, 0) for leaf in leaves]
            self._counts[group] = counts = list(map(len, arrays))
            self.values[group] = _padded(arrays, counts, len(groups[group]))
        if facts is not None:
            self.lengths = self._structures(self._counts, facts)
            return
        rows, lengths = list(zip(*self._counts.values(), strict=True)), {}
        for each in dict.fromkeys(rows):
            try:
                lengths[each] = self._kb.length_of(dict(zip(groups, each, strict=True)))
            except InputError as error:
                raise ExampleError(rows.index(each), str(error)) from None
        self.lengths = np.array([lengths[each] for each in rows], dtype=np.int64)

    def _structures(self, rows: Mapping[str, Any], facts: Any) -> np.ndarray:
        check_size("facts", facts, self.size)
        return self._kb.structures_of(rows, facts)

    def _shaped(self, group: str, leaf: Any, batch_axes: int) -> np.ndarray:
        columns = len(self._kb.groups[group])
        try:
            array = as_array(leaf)
            array = array if array.dtype.char in "fd" else array.astype(np.float64)
        except (TypeError, ValueError, RuntimeError) as error:
            if hasattr(leaf, "detach") and isinstance(error, RuntimeError):
                raise InputError(
                    f"the probs of {group} are a tensor with no data to read, as under torch.func's "
                    "transforms; use backward(), torch.autograd.grad or torch.autograd.forward_ad instead"
                ) from error
            raise InputError(f"the probs of {group} are not an array of numbers: {error}") from None
        self._shapes.append(whole := array.shape)
        shape = whole[batch_axes:]
        if shape in self._kb.flat_shapes or shape == (0,):
            return array.reshape(*whole[:batch_axes], math.prod(shape) // columns, columns)
        if len(shape) != 2 or shape[1] != columns:
            wanted = f"[{'batch, ' * batch_axes}inputs, {columns}]"
            which = "probs" if batch_axes else "each example's probs"
            raise InputError(f"{which} of {group} must have the shape {wanted}, not {list(array.shape)}")
        return array


def is_tensor(leaf: Any) -> bool:
    """Whether it is one that can have a gradient."""
    return hasattr(leaf, "new_tensor") and leaf.is_floating_point()


def _padded(arrays: list[np.ndarray], counts: list[int], columns: int) -> np.ndarray:
    padded = np.zeros((len(counts), max(counts, default=0), columns))
    if arrays:
        padded[np.arange(padded.shape[1]) < np.array(counts)[:, None]] = np.concatenate(arrays)
    return padded


def _check_same_size(groups: Mapping[str, Any]) -> int:
    sizes = set(map(len, groups.values()))
    if len(sizes) > 1:
        raise InputError(f"every concept needs the same number of examples, not {sorted(sizes)}")
    return sizes.pop()
