"""A batch of logits as scores. Probabilities would round a logit of 40 to a certainty."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from abl_logic.errors import InputError
from abl_logic.knowledge.base import KnowledgeBase
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.layout import Arrays
from abl_logic.knowledge.probabilities import Probabilities
from abl_logic.knowledge.query import Query
from abl_logic.knowledge.space import ExampleError, listed_facts
from abl_logic.knowledge.unknowns import Derivatives
from abl_logic.knowledge.values import as_array

_MISSING = -1, -100  # The second is PyTorch's `ignore_index`.


class Logits:
    """`given` is a tensor, or a dict of them by group, with any leading axes. `options` are a query's."""

    def __init__(self, kb: KnowledgeBase, given: Any, options: dict[str, Any]) -> None:
        self.kb = kb
        self.options: dict[str, Any] = {"results": None, **options}
        self._is_dict = isinstance(given, Mapping)
        self.tensors: dict[str, Tensor] = self._by_group("logits", given)
        batches = {self._batch_shape(group, tensor) for group, tensor in self.tensors.items()}
        if len(batches) > 1:
            raise InputError(
                f"the logits must share their leading axes, not have {sorted(map(list, batches))}"
            )
        (batch,) = batches
        flat = {
            group: each if len(batch) == 1 else each.reshape(math.prod(batch), *each.shape[len(batch) :])
            for group, each in self.tensors.items()
        }
        self.is_rough = all(each.element_size() < 8 for each in flat.values())
        facts = None
        if kb.declarations.own_shows:
            facts = self.options["facts"] = listed_facts(options.get("facts"))
        self.leaves = Probabilities(kb, flat, True, facts)
        self.query = self.query_with(None)
        if options.get("priors"):
            self.leaves.trace(options["priors"])
        self.scores = {group: _scores(group, array) for group, array in self.leaves.values.items()}

    def query_with(self, known: Arrays | None) -> Query:
        return self.kb.query(self.leaves.lengths, known=known, size=self.leaves.size, **self.options)

    def by_leaf(self, derivatives: Derivatives) -> list[np.ndarray]:
        """From those by scores, which add up to 0 for each label."""
        return self.leaves.by_leaf(by_column(derivatives))

    def shaped(self, tensors: Any, *, are_labels: bool = False) -> Any:
        """A tensor for each group, in the caller's shapes and container."""
        found = {}
        for (group, like), tensor in zip(self.tensors.items(), tensors, strict=True):
            shape = self._label_shape(group) if are_labels else like.shape
            found[group] = tensor if tensor.shape == shape else tensor.reshape(shape)
        return found if self._is_dict else found.popitem()[1]

    def columns(self, labels: Any) -> dict[str, np.ndarray]:
        """The caller's labels as column indices by group, with -1 where one is missing."""
        columns = {}
        for group, given in self._by_group("labels", labels).items():
            shape, (*rows, values) = self._label_shape(group), self.scores[group].shape
            try:
                array = as_array(given)
            except ValueError as error:
                raise InputError(f"the labels of {group} are not an array of numbers: {error}") from None
            if array.shape != shape or array.dtype.kind not in "biuf":
                raise InputError(
                    f"the labels of {group} must be numbers in the shape {list(shape)}, "
                    f"not {array.dtype} in the shape {list(array.shape)}"
                )
            columns[group] = _checked(group, array.reshape(rows), values)
        return columns

    def _label_shape(self, group: str) -> tuple[int, ...]:
        return self.tensors[group].shape[: None if group == ATTRIBUTES else -1]

    def _by_group(self, what: str, given: Any) -> dict[str, Any]:
        groups = self.kb.groups
        if len(groups) == 1 and not isinstance(given, Mapping):
            return dict.fromkeys(groups, given)
        if not (groups and isinstance(given, Mapping) and given.keys() == groups.keys()):
            raise InputError(f"{what} must be a dict with an entry for each of: {', '.join(groups)}")
        return {group: given[group] for group in groups}

    def _batch_shape(self, group: str, tensor: Any) -> tuple[int, ...]:
        if not (isinstance(tensor, Tensor) and tensor.is_floating_point()):
            found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
            raise InputError(f"the logits of {group} must be a tensor of floats, not {found}")
        kb, shape = self.kb, tuple(tensor.shape)
        columns, has_one_input = len(kb.groups[group]), kb.lengths == (1,)
        if kb.probs_shape and shape[-len(kb.probs_shape) :] == kb.probs_shape:
            return shape[: -len(kb.probs_shape)]
        if len(shape) < 2 - has_one_input or shape[-1] != columns:
            wanted = f"[..., {'inputs, ' * (not has_one_input)}{columns}]"
            raise InputError(f"the logits of {group} must have the shape {wanted}, not {list(shape)}")
        return shape[: has_one_input - 2]


def by_column(by_slot: Derivatives) -> Derivatives:
    """An attribute's column is its second value."""
    return {key: each[..., 1] if key == ATTRIBUTES else each for key, each in by_slot.items()}


def _scores(group: str, logits: np.ndarray) -> np.ndarray:
    """Each label's likeliest value scores 0, so an infinite logit is a certainty and no sum overflows."""
    if np.isnan(logits).any():
        raise ExampleError(int(np.argwhere(np.isnan(logits))[0, 0]), f"the logits of {group} hold NaN")
    if group == ATTRIBUTES:
        scores = np.empty((*logits.shape, 2))
        np.negative(logits, out=scores[..., 0])
        scores[..., 1] = logits
        return np.minimum(scores, 0, out=scores)
    top = logits.max(axis=2, keepdims=True).astype(np.float64)
    scores = np.where(logits > -np.inf, 0, -np.inf)
    return np.subtract(logits, top, out=scores, where=logits < top)


def _checked(group: str, labels: np.ndarray, values: int) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        columns = labels.astype(np.int32)
    if (is_plain := (columns == labels) & (columns.view(np.uint32) < values)).all():
        return columns
    if (is_wrong := ~(is_plain | np.isin(labels, _MISSING) | np.isnan(labels))).any():
        at = tuple(np.argwhere(is_wrong)[0].tolist())
        wanted = "0 or 1" if group == ATTRIBUTES else f"a column's index, 0 to {values - 1}"
        raise ExampleError(
            at[0], f"a label of {group} is {labels[at]:g}; it must be {wanted}, or -1 if missing"
        )
    return np.where(is_plain, columns, -1)
