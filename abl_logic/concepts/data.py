"""Activations with their concept labels, split for training, choosing and reporting."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from abl_logic.concepts.activations import Activations
from abl_logic.errors import InputError
from abl_logic.knowledge.values import as_array

_SPLITS = ("train", "validation", "test")


class ConceptData:
    """`labels` gives each concept a value for each example: 1, 0, or None, NaN or -1 where unknown.

    `validation` and `test` are each a list of examples, or a share of the labelled ones, drawn by `seed`.
    All the others, the unlabelled included, are for training.
    With `validation=0`, simultaneous extraction keeps its last weights.
    """

    def __init__(
        self,
        activations: Activations,
        labels: Mapping[str, Any] | None = None,
        *,
        validation: float | Sequence[int] = 0.2,
        test: float | Sequence[int] = 0.2,
        seed: int = 0,
    ) -> None:
        if labels is not None and not hasattr(labels, "items"):
            raise InputError(
                f"labels must map each concept's name to its values, not be a {type(labels).__name__}"
            )
        self.activations = activations
        self._labels = {
            name: _read_labels(name, values, activations.examples)
            for name, values in (labels.items() if labels is not None else ())
        }
        self.concepts = tuple(self._labels)
        self.train, self.validation, self.test = self._split(validation, test, seed)
        if not len(self.train):
            raise InputError("validation and test leave no example for training")

    def labels(self, concepts: Sequence[str]) -> torch.Tensor:
        """[examples, concepts], NaN where unknown."""
        labels = torch.full((self.activations.examples, len(concepts)), torch.nan)
        for column, name in enumerate(concepts):
            labels[:, column] = self._labels.get(name, torch.nan)
        return labels

    def shuffled_labels(self, concepts: Sequence[str], seed: int) -> torch.Tensor:
        """The labels dealt again among each split's labelled examples: nothing is left to find in them."""
        labels, random = self.labels(concepts), torch.Generator().manual_seed(seed)
        for split in (self.train, self.validation, self.test):
            rows = with_labels(labels, split)
            labels[rows] = labels[rows[torch.randperm(len(rows), generator=random)]]
        return labels

    def sample(self) -> torch.Tensor:
        """At most 512 evenly spaced training examples: enough to measure the scale of activations."""
        return self.train[:: -(-len(self.train) // 512)]

    def require_both_values(self, concepts: Sequence[str], splits: Sequence[str] = _SPLITS) -> None:
        """Refuse concepts whose probes could not be trained, compared or scored."""
        if not concepts:
            raise InputError("there are no labelled concepts; abduced_extraction needs none")
        for name in concepts:
            if name not in self._labels:
                raise InputError(f"there are no labels for {name!r}, only for {list(self.concepts)}")
            for split in splits:
                for value in (0, 1):
                    if not (self._labels[name][getattr(self, split)] == value).any():
                        raise InputError(f"no example in the {split} split has {name} = {value}")

    def _split(self, validation: Any, test: Any, seed: int) -> list[torch.Tensor]:
        count = self.activations.examples
        held = {"validation": validation, "test": test}
        shares = {split: share for split, share in held.items() if np.ndim(share) == 0}
        if any(share < 0 for share in shares.values()) or sum(shares.values()) >= 1:
            raise InputError(f"the shares {shares} must be at least 0 and leave some examples for training")
        owner = torch.zeros(count, dtype=torch.long)
        for split in held.keys() - shares.keys():
            rows = as_array(held[split])
            if len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= count):
                raise InputError(f"{split} must list examples by their numbers, from 0 to {count - 1}")
            if owner[rows.tolist()].any():
                raise InputError("validation and test share examples, which would flatter the test scores")
            owner[rows.tolist()] = _SPLITS.index(split)
        free = with_labels(self.labels(self.concepts), (owner == 0).nonzero()[:, 0])
        free = free[torch.randperm(len(free), generator=torch.Generator().manual_seed(seed))]
        start = 0
        for split, share in shares.items():
            end = start + round(share * len(free))
            owner[free[start:end]], start = _SPLITS.index(split), end
        return [(owner == number).nonzero()[:, 0] for number in range(len(_SPLITS))]


def with_labels(labels: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """Those of `rows` that have at least one label."""
    return rows[~labels[rows].isnan().all(1)]


def _read_labels(name: str, values: Any, count: int) -> torch.Tensor:
    try:
        labels = torch.tensor(as_array(values, np.float32))
    except (TypeError, ValueError) as error:
        raise InputError(f"the labels of {name!r} are not all 0, 1 or unknown: {error}") from None
    if labels.shape != (count,):
        raise InputError(f"{name!r} has labels of shape {list(labels.shape)} for {count} examples")
    known = (labels == 0) | (labels == 1)
    wrong = (~known & ~labels.isnan() & (labels != -1)).nonzero()[:, 0]
    if len(wrong):
        raise InputError(f"example {wrong[0]} has {name} = {labels[wrong[0]]:g}; a label is 0, 1 or unknown")
    return labels.where(known, torch.nan)
