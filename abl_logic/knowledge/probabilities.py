"""A caller's `probs`, in any form, as scores for batches of one length; and answers back in that form."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import ATTRIBUTES, Value
from abl_logic.knowledge.space import ExampleError
from abl_logic.knowledge.values import as_array

SLACK = 1e-2  # Half precision can round a probability a little past 1.


@dataclass(slots=True)
class Batch:
    """The examples of one length."""

    length: int
    rows: list[int] | None  # None: all of them
    values: dict[str, np.ndarray]  # as the caller gave them, [examples, rows, columns]
    scores: dict[str, np.ndarray]


class Probabilities:
    """`leaves` are the caller's own arrays or tensors: one a group, or one for each example and group."""

    def __init__(
        self,
        probs: Any,
        log: bool,
        groups: Mapping[str, Sequence[Value]],
        length_of: Callable[[Mapping[str, int]], int],
        flat_shapes: Sequence[tuple[int, ...]],
    ) -> None:
        self._log, self._groups, self._flat_shapes = log, groups, flat_shapes
        self._by_example = isinstance(probs, list | tuple) and bool(probs) and isinstance(probs[0], Mapping)
        self._by_group = self._by_example or isinstance(probs, Mapping)
        if self._by_example:
            probs = {
                group: [example.get(group, []) for example in probs]
                for group in probs[0].keys() | groups.keys()
            }
        elif not self._by_group and len(groups) == 1:
            probs = dict.fromkeys(groups, probs)
        if not isinstance(probs, Mapping) or probs.keys() != groups.keys():
            raise InputError(f"probs must be a dict with an entry for each of: {', '.join(groups)}")
        self._listed = any(isinstance(each, list | tuple) for each in probs.values())
        self.leaves = [
            leaf for group in groups for leaf in (probs[group] if self._listed else [probs[group]])
        ]
        arrays = {group: self._arrays(group, probs[group]) for group in groups}
        sizes = {len(each) for each in arrays.values()}
        if len(sizes) > 1:
            raise InputError(f"every concept needs the same number of examples, not {sorted(sizes)}")
        self.size = sizes.pop()
        self.batches = list(self._split(arrays, length_of))

    def in_order(self, parts: Iterable[Iterable[Any]]) -> list[Any]:
        """From an entry for each example of each batch, to one list in the caller's order."""
        entries: list[Any] = [None] * self.size
        for part, batch in zip(parts, self.batches, strict=True):
            if batch.rows is None:
                return list(part)
            for row, entry in zip(batch.rows, part, strict=True):
                entries[row] = entry
        return entries

    def like_leaves(self, parts: Sequence[Mapping[str, np.ndarray]]) -> list[np.ndarray]:
        """From arrays shaped like each batch's `values` to one array for each leaf."""
        if not self._listed:
            return [
                parts[0][group].reshape(leaf.shape)
                for group, leaf in zip(self._groups, self.leaves, strict=True)
            ]
        arrays: list[Any] = [None] * len(self.leaves)
        for batch, part in zip(self.batches, parts, strict=True):
            for at, group in enumerate(self._groups):
                for row, array in zip(batch.rows or (), part[group], strict=True):
                    arrays[at * self.size + row] = array.reshape(np.shape(self.leaves[at * self.size + row]))
        return arrays

    def like_probs(self, parts: Sequence[Mapping[str, np.ndarray]]) -> Any:
        """The same, in the caller's containers; tensors keep their device and type."""
        leaves = [
            leaf.new_tensor(array) if hasattr(leaf, "new_tensor") and leaf.is_floating_point() else array
            for leaf, array in zip(self.leaves, self.like_leaves(parts), strict=True)
        ]
        shaped = {
            group: leaves[at * self.size : (at + 1) * self.size] if self._listed else leaves[at]
            for at, group in enumerate(self._groups)
        }
        if self._by_example:
            return [{group: shaped[group][row] for group in shaped} for row in range(self.size)]
        return shaped if self._by_group else next(iter(shaped.values()))

    def derivatives(
        self, marginals: Sequence[Mapping[str, np.ndarray]]
    ) -> list[tuple[int | None, np.ndarray]]:
        """For each leaf, its example if it has but one, and the derivative of the log of the total weight."""
        parts = [
            {group: self._derivative(group, values, part[group]) for group, values in batch.values.items()}
            for batch, part in zip(self.batches, marginals, strict=True)
        ]
        pairs = enumerate(zip(self.leaves, self.like_leaves(parts), strict=True))
        return [(at % self.size if self._listed else None, _fitted(leaf, each)) for at, (leaf, each) in pairs]

    def _derivative(self, group: str, values: np.ndarray, marginals: np.ndarray) -> np.ndarray:
        """A value of probability 0 adds nothing to it."""
        if group != ATTRIBUTES:
            return marginals if self._log else _ratio(marginals, values)
        false, true = marginals[..., 0], marginals[..., 1]
        if self._log:
            return true - _ratio(false * np.exp(values), -np.expm1(values))
        return _ratio(true, values) - _ratio(false, 1 - values)

    def _arrays(self, group: str, probs: Any) -> Any:
        if self._listed:
            return [self._shaped(group, leaf, batched=False) for leaf in probs]
        return self._shaped(group, probs, batched=True)

    def _shaped(self, group: str, leaf: Any, *, batched: bool) -> np.ndarray:
        columns = len(self._groups[group])
        try:
            array = as_array(leaf).astype(np.float64, copy=False)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"the probs of {group} are not an array of numbers: {error}") from None
        lead, shape = array.shape[:batched], array.shape[batched:]
        if shape in self._flat_shapes or shape == (0,):
            return array.reshape(*lead, math.prod(shape) // columns, columns)
        if len(shape) != 2 or shape[1] != columns:
            wanted = f"[{'batch, ' * batched}inputs, {columns}]"
            which = "probs" if batched else "each example's probs"
            raise InputError(f"{which} of {group} must have the shape {wanted}, not {list(array.shape)}")
        return array

    def _split(
        self, arrays: dict[str, Any], length_of: Callable[[Mapping[str, int]], int]
    ) -> Iterator[Batch]:
        if not self._listed:
            yield self._batch(
                length_of({group: array.shape[1] for group, array in arrays.items()}), None, arrays
            )
            return
        sharing: dict[tuple[int, ...], list[int]] = {}
        for row in range(self.size):
            sharing.setdefault(tuple(len(each[row]) for each in arrays.values()), []).append(row)
        for counts, rows in sharing.items():
            try:
                length = length_of(dict(zip(arrays, counts, strict=True)))
            except InputError as error:
                raise ExampleError(rows[0], str(error)) from None
            yield self._batch(
                length, rows, {group: np.stack([each[row] for row in rows]) for group, each in arrays.items()}
            )

    def _batch(self, length: int, rows: list[int] | None, values: dict[str, np.ndarray]) -> Batch:
        low, high = (-np.inf, SLACK) if self._log else (0, 1 + SLACK)
        scores = {}
        for group, array in values.items():
            if array.size and not (array.max() <= high and (self._log or array.min() >= low)):
                at = tuple(np.argwhere(~((low <= array) & (array <= high)))[0])
                meant = "a log-probability; apply log_softmax to logits" if self._log else "a probability"
                hint = "; for log-probabilities pass log=True" if array[at] < 0 and array.max() <= 0 else ""
                raise ExampleError(
                    rows[at[0]] if rows else at[0], f"{array[at]:g} in {group} is not {meant}{hint}"
                )
            with np.errstate(divide="ignore"):
                scores[group] = array if self._log else np.log(array)
                if group == ATTRIBUTES:
                    false = (
                        np.log(-np.expm1(np.minimum(array, 0)))
                        if self._log
                        else np.log1p(-np.minimum(array, 1))
                    )
                    scores[group] = np.stack([false, scores[group]], axis=-1)
        return Batch(length, rows, values, scores)


def _ratio(share: np.ndarray, probability: np.ndarray) -> np.ndarray:
    # Where the probability is 0 so is the share, and the floor makes that 0 instead of NaN.
    return share / np.maximum(probability, np.finfo(np.float64).tiny)


def _fitted(leaf: Any, derivative: np.ndarray) -> np.ndarray:
    """One over a tiny probability may not fit the leaf's type, and infinity would later turn into NaN."""
    name = str(getattr(leaf, "dtype", "")).removeprefix("torch.")
    if name == "float64":
        return derivative
    largest = 65504 if name == "float16" else 3e38
    return derivative.clip(-largest, largest).astype(np.float32)
