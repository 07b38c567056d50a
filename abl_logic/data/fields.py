"""From the fields of a `ListData`, as a user gave or edited them, to the arrays that they stand for."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from abl_logic.data.batch import Batch, check_lengths, column, length_of
from abl_logic.data.inputs import Inputs
from abl_logic.data.rows import Arrays, from_entries, is_blank, same, to_log_probs
from abl_logic.data.structures import Field, ListData, entries_at
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.matching import are_of_one_kind
from abl_logic.knowledge.space import ExampleError

_OF_THE_BATCH = frozenset({"X", "gt_pseudo_label", "Y", "facts", "length"})


def batch_of(data: ListData, kb: KnowledgeBase | None) -> Batch:
    """The examples as their fields now have them. With no knowledge base, true labels are left out."""
    before, opened = data._batch, data._fields
    if before is not None and _OF_THE_BATCH.isdisjoint(opened):
        return before
    size = len(data)
    if before is None or len(before) != size:
        before = Batch(None, np.empty((size, 0), np.int64), 0, np.full(size, None), np.arange(size))
        opened = {name: data.get(name) for name in _OF_THE_BATCH}
    for name in _OF_THE_BATCH & opened.keys():
        if opened[name] is not None and len(opened[name]) != size:
            raise InputError(f"there are {size} examples, but {name} has {len(opened[name])}")
    batch = _with_inputs(before, opened.get("X"))
    if opened.get("length") is not None:
        batch = replace(batch, length=length_of(np.asarray(opened["length"])))
    elif batch.pool is None:
        batch = replace(batch, length=length_of(_lengths_predicted(data)))
    if kb is not None:
        check_lengths(kb, batch.lengths, "example {}".format)
    if "Y" in opened:
        results = np.full(size, None) if opened["Y"] is None else column(opened["Y"])
        strays = before.has_strays or (results.dtype == object and not are_of_one_kind(results))
        batch = replace(batch, results=results, has_strays=strays)
    if "facts" in opened:
        batch = replace(
            batch, facts=None if opened["facts"] is None else np.fromiter(opened["facts"], object)
        )
    if "gt_pseudo_label" in opened and kb is not None:
        batch = replace(batch, labels=encoded(kb, "gt_pseudo_label", opened["gt_pseudo_label"], batch))
    if data._batch is not None and len(data._batch) == size:
        vars(data)["_batch"] = batch  # So that unchanged inputs are known again for what they are.
    return batch


def settled(data: ListData, kb: KnowledgeBase) -> ListData:
    """The same examples, read once and for all. Editing a field of theirs does not reach the user's own."""
    batch = batch_of(data, kb)
    others = {name: field for name, field in data._fields.items() if name not in _OF_THE_BATCH}
    if _OF_THE_BATCH.isdisjoint(data._fields):
        return ListData.over(batch, data._views, others)
    views = {name: partial(_as_given, data.get(name)) for name in ("X", "gt_pseudo_label", "Y", "facts")}
    return ListData.over(replace(batch, numbers=np.arange(len(batch)), unit="example"), views, others)


def knowing(data: ListData, known: Arrays) -> ListData:
    """Settled examples, with the labels that training may use."""
    assert data._batch is not None
    return ListData.over(replace(data._batch, known=known), data._views, dict(data._fields))


def value_of(data: ListData, name: str, read: Callable[[Any, Any], Any]) -> Any:
    """What a step left in a field. If it was edited, or no step made it: `read(entries, value or None)`."""
    field = data._fields.get(name)
    if type(field) is not Field:
        return None if field is None else read(field, None)
    return read(field.data, field.value) if field.is_edited else field.value


def later_value_of(data: ListData, name: str, read: Callable[[Any, Any], Any]) -> Callable[[], Any]:
    """The same as of now, but worked out only if it is called for."""
    if type(field := data.field(name)) is Field and not field.is_edited:
        return lambda: field.value
    value = value_of(data, name, read)
    return lambda: value


def labels_in(data: ListData, name: str, kb: KnowledgeBase, batch: Batch) -> Arrays | None:
    return value_of(data, name, lambda entries, _: encoded(kb, name, entries, batch))


def encoded(kb: KnowledgeBase, name: str, entries: Any, batch: Batch) -> Arrays | None:
    """Labellings as the knowledge base's columns; an empty one is as good as None."""
    if entries is None:
        return None
    if not hasattr(entries, "shape") and not all(map(_size_or_one, entries)):
        entries = [None if blank else entry for entry, blank in zip(entries, is_blank(entries), strict=True)]
    try:
        return kb.encode_all(entries, batch.structures(kb))
    except ExampleError as error:
        raise InputError(f"{name} of {error}") from error


def log_probs_in(
    data: ListData, kb: KnowledgeBase, batch: Batch, columns: Mapping[str, int]
) -> Arrays | None:
    """The field `pred_prob` as log-probabilities, in the model's columns."""

    def read(entries: Any, before: Arrays | None) -> Arrays | None:
        if all(entry is None for entry in entries):
            return None
        shapes: dict[str, tuple[int, ...]] = {group: (count,) for group, count in columns.items()}
        counts, yes_no = batch.rows(kb), {ATTRIBUTES}
        if list(shapes.values()) == [(2,)] and np.size(entries[0]) == batch.lengths[0]:
            shapes, yes_no = dict.fromkeys(shapes, ()), set(shapes)  # P(true) from a multi-label model
        probs = from_entries("pred_prob", entries, shapes, counts)
        return {
            group: to_log_probs(rows, group in yes_no, before[group][:, : rows.shape[1]] if before else None)
            for group, rows in probs.items()
        }

    return value_of(data, "pred_prob", read)


def _with_inputs(batch: Batch, X: Any) -> Batch:
    if X is None:
        return batch
    inputs = Inputs.of(X)
    lengths = (inputs.table >= 0).sum(1)
    if batch.pool is not None and np.array_equal(lengths, (batch.index >= 0).sum(1)):
        unmoved = inputs.pool is batch.pool and np.array_equal(inputs.table, batch.index)
        if unmoved or same(inputs.flat().load(), batch.picked().load()):
            return batch
        return replace(batch, pool=inputs.pool, index=inputs.table)
    return replace(batch, pool=inputs.pool, index=inputs.table, length=length_of(lengths))


def _lengths_predicted(data: ListData) -> np.ndarray:
    for entries in data.get("pred_prob"), data.get("pred_pseudo_label"):
        if entries is not None and not any(entry is None for entry in entries):
            if any(isinstance(entry, Mapping) for entry in entries):
                raise InputError("with several concepts, examples need their inputs `X` or their `length`")
            return np.fromiter(map(len, entries), np.int64, len(entries))
    return np.zeros(len(data), np.int64)


def _as_given(field: Any, batch: Batch) -> Any:
    entries = entries_at(field, batch.numbers)
    return (
        [list(each) if type(each) is list else each for each in entries] if type(entries) is list else entries
    )


def _size_or_one(entry: Any) -> int:
    return len(entry) if type(entry) is list else 1
