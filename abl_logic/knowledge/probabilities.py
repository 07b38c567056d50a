"""A caller's `probs`, in any form, as padded arrays; and answers back in that form."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from abl_logic.errors import InputError
from abl_logic.knowledge.declarations import ATTRIBUTES, Value
from abl_logic.knowledge.layout import Arrays
from abl_logic.knowledge.space import ExampleError
from abl_logic.knowledge.values import as_array

SLACK = 1e-2  # Half precision can round a probability a little past 1.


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
        self.lengths: int | np.ndarray
        self.values: dict[str, np.ndarray] = arrays  # as the caller gave them, [examples, rows, columns]
        if self._listed:
            self._counts = {group: list(map(len, each)) for group, each in arrays.items()}
            self.lengths = _lengths(self._counts, length_of)
            self.values = {group: self._padded(group, each) for group, each in arrays.items()}
        else:
            self.lengths = length_of({group: array.shape[1] for group, array in arrays.items()})

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        return {group: self._scores(group, array) for group, array in self.values.items()}

    def like_leaves(self, arrays: Arrays) -> list[np.ndarray]:
        """From arrays shaped like `values` to one array for each leaf."""
        if self._listed:
            pieces = [
                padded[:count]
                for group, counts in self._counts.items()
                for padded, count in zip(arrays[group], counts, strict=True)
            ]
        else:
            pieces = [arrays[group] for group in self._groups]
        return [piece.reshape(np.shape(leaf)) for piece, leaf in zip(pieces, self.leaves, strict=True)]

    def like_probs(self, marginals: Arrays) -> Any:
        """Arrays shaped like `scores` in the caller's containers; tensors keep their device and type."""
        arrays = {group: each[..., 1] if group == ATTRIBUTES else each for group, each in marginals.items()}
        leaves = [
            leaf.new_tensor(array) if hasattr(leaf, "new_tensor") and leaf.is_floating_point() else array
            for leaf, array in zip(self.leaves, self.like_leaves(arrays), strict=True)
        ]
        shaped = {
            group: leaves[at * self.size : (at + 1) * self.size] if self._listed else leaves[at]
            for at, group in enumerate(self._groups)
        }
        if self._by_example:
            return [{group: shaped[group][row] for group in shaped} for row in range(self.size)]
        return shaped if self._by_group else next(iter(shaped.values()))

    def derivatives(self, marginals: Arrays) -> list[tuple[int | None, np.ndarray]]:
        """For each leaf, its example if it has but one, and the derivative of the log of the total weight."""
        arrays = {
            group: self._derivative(group, each, marginals[group]) for group, each in self.values.items()
        }
        pairs = enumerate(zip(self.leaves, self.like_leaves(arrays), strict=True))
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

    def _padded(self, group: str, examples: list[np.ndarray]) -> np.ndarray:
        counts = np.array(self._counts[group], dtype=np.int64)
        padded = np.zeros((self.size, counts.max(initial=0), len(self._groups[group])))
        if examples:
            padded[np.arange(padded.shape[1]) < counts[:, None]] = np.concatenate(examples)
        return padded

    def _scores(self, group: str, array: np.ndarray) -> np.ndarray:
        low, high = (-np.inf, SLACK) if self._log else (0, 1 + SLACK)
        if array.size and not (array.max() <= high and (self._log or array.min() >= low)):
            at = tuple(np.argwhere(~((low <= array) & (array <= high)))[0].tolist())
            meant = "a log-probability; apply log_softmax to logits" if self._log else "a probability"
            hint = "; for log-probabilities pass log=True" if array[at] < 0 and array.max() <= 0 else ""
            raise ExampleError(at[0], f"{array[at]:g} in {group} is not {meant}{hint}")
        with np.errstate(divide="ignore"):
            true = array if self._log else np.log(array)
            if group != ATTRIBUTES:
                return true
            false = np.log(-np.expm1(np.minimum(array, 0))) if self._log else np.log1p(-np.minimum(array, 1))
        return np.stack([false, true], axis=-1)


def _lengths(counts: Mapping[str, list[int]], length_of: Callable[[Mapping[str, int]], int]) -> np.ndarray:
    """Each example's length, from its numbers of rows."""
    examples = list(zip(*counts.values(), strict=True))
    found = {}
    for rows in dict.fromkeys(examples):
        try:
            found[rows] = length_of(dict(zip(counts, rows, strict=True)))
        except InputError as error:
            raise ExampleError(examples.index(rows), str(error)) from None
    return np.array([found[rows] for rows in examples], dtype=np.int64)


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
