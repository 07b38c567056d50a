"""Between a knowledge base's values and the column indices that stand for them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from abl_logic.data.list_data import ListData
from abl_logic.data.packed import ATTRIBUTES, Groups, Packed, Rows, by_group, is_packed, unpack
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.wording import listed


def values_of(kb: KnowledgeBase, group: str) -> Sequence[Any]:
    return (0, 1) if group == ATTRIBUTES else kb.concepts[group]


def lengths_of(data: ListData) -> np.ndarray:
    """How many inputs each example has in the eyes of the knowledge base."""
    if "length" in data:
        return data.length
    if data.raw("X") is not None:
        return data.inputs.lengths
    predicted = data.raw("pred_prob") if data.raw("pred_prob") is not None else data.pred_pseudo_label
    if any(isinstance(entry, dict) for entry in predicted):
        raise InputError("with several concepts, examples need their inputs `X` or their `length`")
    return np.fromiter(map(len, predicted), np.int64, len(predicted))


def row_counts(kb: KnowledgeBase, lengths: np.ndarray) -> dict[str, np.ndarray]:
    """How many of each example's inputs show each group."""
    check_lengths(kb, lengths, "example {}".format)
    counts = {group: np.zeros(len(lengths), np.int64) for group in kb.groups}
    for length in np.unique(lengths).tolist():
        members = lengths == length
        for group, shown in kb.shown(length).items():
            counts[group][members] = len(shown)
    return counts


def label_field(kb: KnowledgeBase, size: int, make: Callable[[], Groups]) -> Packed:
    """A field that holds indices into the values of `kb`, -1 where unknown, and reads as those values."""
    return Packed(size, make, partial(_as_values, kb))


def label_column(kb: KnowledgeBase, indices: dict[str, np.ndarray], lengths: np.ndarray) -> Packed:
    """Labels for `ListData` from column indices [examples, most rows], -1 where unknown."""
    groups = {
        group: Rows(indices[group][:, : counts.max(initial=0)], counts)
        for group, counts in row_counts(kb, lengths).items()
    }
    return label_field(kb, len(lengths), lambda: groups)


def with_shown_labels(kb: KnowledgeBase, data: ListData) -> ListData:
    """`data` with no true label for an attribute that its input does not show, as nothing teaches those."""
    if not (kb.attributes and kb.declarations.shows) or data.raw("gt_pseudo_label") is None:
        return data
    true, lengths = dict(pack_labels(kb, data, "gt_pseudo_label")), lengths_of(data)
    rows = true[ATTRIBUTES] = true[ATTRIBUTES].holding(true[ATTRIBUTES].values.copy())
    for length in np.unique(lengths).tolist():
        rows.values[np.flatnonzero(lengths == length)[:, None], *kb.layout(length).unshown.nonzero()] = -1
    shown = data[:]
    shown.gt_pseudo_label = label_field(kb, len(data), true.copy)
    return shown


def _as_values(kb: KnowledgeBase, group: str, rows: Rows) -> list[Any]:
    values = np.fromiter([*values_of(kb, group), None], object)
    blank = (rows.values < 0).all(tuple(range(1, rows.values.ndim))) & (rows.counts > 0)
    entries = zip(values[rows.values].tolist(), rows.counts.tolist(), blank.tolist(), strict=True)
    return [None if unknown else labels[:count] for labels, count, unknown in entries]


def pack_labels(kb: KnowledgeBase, data: ListData, name: str, *, may_be_empty: bool = False) -> Groups:
    """The labels in the field `name` as indices into the values of `kb`, -1 where they are None."""
    field, groups = data.raw(name), list(kb.groups)
    if is_packed(field):
        return unpack(field, groups)
    counts = row_counts(kb, lengths_of(data))
    if len(groups) == 1 and kb.concepts and (rows := _encode_plain(kb, groups[0], field, counts[groups[0]])):
        return {groups[0]: rows}
    if len(groups) == 1 and hasattr(field, "shape"):
        parts = {groups[0]: field.tolist()}
    else:
        parts = by_group(field, groups)
    return {g: _encode(kb, g, parts[g], counts[g], name, may_be_empty) for g in groups}


def _indices_by_value(kb: KnowledgeBase, group: str) -> dict[Any, int]:
    return {value: index for index, value in enumerate(values_of(kb, group))} | {None: -1}


def _encode_plain(kb: KnowledgeBase, concept: str, field: Any, counts: np.ndarray) -> Rows | None:
    """The usual case, with no loop over examples. Anything odd is left to `_encode`."""
    with suppress(KeyError, TypeError):
        if getattr(field, "ndim", None) == 2:
            lengths, flat = [field.shape[1]] * len(field), field.reshape(-1).tolist()
        elif set(map(type, field)) == {list}:
            lengths, flat = list(map(len, field)), chain.from_iterable(field)
        else:
            return None
        if lengths == counts.tolist():
            indices = map(_indices_by_value(kb, concept).__getitem__, flat)
            return Rows.from_flat(np.fromiter(indices, np.int64), counts)
    return None


def _encode(
    kb: KnowledgeBase, group: str, examples: Sequence[Any], counts: np.ndarray, name: str, may_be_empty: bool
) -> Rows:
    index_of = _indices_by_value(kb, group)
    width = len(kb.attributes) if group == ATTRIBUTES else 1
    flat: list[int] = []
    counts = counts.copy()
    for position, (labels, count) in enumerate(zip(examples, counts.tolist(), strict=True)):
        try:
            labels = [None] * count * width if labels is None else _scalars(labels, width)
            flat += map(index_of.__getitem__, labels)
        except (KeyError, TypeError) as error:
            values = list(values_of(kb, group))
            problem = (
                f"{name} of example {position} is {labels!r}, but must be a list of values from {values}"
            )
            raise InputError(problem) from error
        if may_be_empty and not labels:
            counts[position] = 0
        elif len(labels) != count * width:
            raise InputError(f"{name} of example {position} has {len(labels)} labels, not {count * width}")
    indices = np.array(flat, np.int64)
    return Rows.from_flat(indices.reshape(-1, width) if group == ATTRIBUTES else indices, counts)


def _scalars(labels: Any, width: int) -> list[Any]:
    """One example's labels as plain values, with each input's yes/no vector spread out."""
    labels = [label.tolist() if hasattr(label, "tolist") else label for label in labels]
    if width > 1 or (labels and isinstance(labels[0], list)):
        return list(chain.from_iterable([None] * width if row is None else row for row in labels))
    return labels


def check_lengths(kb: KnowledgeBase, lengths: np.ndarray, where: Callable[[int], str]) -> None:
    wrong = ~np.isin(lengths, kb.lengths) if kb.lengths else lengths < 1
    if wrong.any():
        takes = listed(kb.lengths, "or") or "one or more"
        example = int(wrong.argmax())
        raise InputError(f"{where(example)}: {lengths[example]} inputs, but the knowledge base takes {takes}")
