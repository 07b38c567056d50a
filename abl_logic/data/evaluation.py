"""Scores of a model's predictions, gathered a chunk of examples at a time."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from abl_logic.data import ranks
from abl_logic.data.batch import Batch
from abl_logic.data.fields import batch_of, labels_in
from abl_logic.data.rows import Arrays
from abl_logic.data.structures import ListData
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase


class BaseMetric(ABC):
    """`process` appends to `self.results` for each chunk; `compute_metrics` sums them up.

    `process(data)` sees a bridge's fields, such as `pred_prob`, and `compute_metrics()` returns a dict.
    """

    def __init__(self, prefix: str | None = None) -> None:
        self.prefix = prefix
        self.results: list[Any] = []

    @abstractmethod
    def process(self, data_examples: ListData) -> None: ...

    @abstractmethod
    def compute_metrics(self) -> dict[str, Any]: ...

    def evaluate(self) -> dict[str, Any]:
        """The metrics of all that was processed since the last call."""
        compute: Any = self.compute_metrics  # In ABLkit's manual, it takes the results.
        metrics = compute(self.results) if "results" in inspect.signature(compute).parameters else compute()
        self.results.clear()
        return metrics

    def _share(self, name: str) -> dict[str, float]:
        """The pooled share of results that are pairs (right, out of); nothing if nothing was scored."""
        total = sum(out_of for _, out_of in self.results)
        return {name: float(sum(right for right, _ in self.results) / total)} if total else {}


class SymbolAccuracy(BaseMetric):
    """The share of known true labels that the model predicts. Each yes/no attribute counts as one label."""

    kb: KnowledgeBase | None = None  # A bridge lends its own; with it, labels are compared as arrays.

    def process(self, data_examples: ListData) -> None:
        if self.kb is None:
            true = data_examples.get("gt_pseudo_label")
            matches = (
                [] if true is None else list(_matches(list(data_examples.pred_pseudo_label), list(true)))
            )
            self.results.append((sum(matches), len(matches)))
            return
        batch = batch_of(data_examples, self.kb)
        if batch.labels is not None:
            true = batch.shown(self.kb, batch.labels)
            for group, predicted in predicted_labels(data_examples, self.kb, batch).items():
                labels = true[group][:, : predicted.shape[1]]
                known = labels >= 0
                self.results.append(((predicted[:, : labels.shape[1]] == labels)[known].sum(), known.sum()))

    def compute_metrics(self) -> dict[str, Any]:
        return self._share("symbol_accuracy")


class ReasoningMetric(BaseMetric):
    """The share of examples whose predicted labels are consistent with their result.

    An example with no observed result is left out, unless the knowledge base has only constraints.
    """

    def __init__(self, kb: KnowledgeBase, prefix: str | None = None) -> None:
        super().__init__(prefix)
        self.kb = kb

    def process(self, data_examples: ListData) -> None:
        kb, batch = self.kb, batch_of(data_examples, self.kb)
        scored = np.ones(len(batch), bool)
        if kb.has_result and batch.results.dtype == object:
            scored = np.fromiter(map(is_observed, batch.results), bool, len(batch))
        if scored.any():
            labels = predicted_labels(data_examples, kb, batch)
            holds = ranks.shared(lambda part, known: part.query(kb, known=known).holds(), batch, labels)
            self.results.append((holds[scored].sum(), scored.sum()))

    def compute_metrics(self) -> dict[str, Any]:
        return self._share("reasoning_accuracy")


def predicted_labels(data: ListData, kb: KnowledgeBase, batch: Batch) -> Arrays:
    if (labels := labels_in(data, "pred_pseudo_label", kb, batch)) is None:
        raise InputError("there is nothing to score: the examples have no field `pred_pseudo_label`")
    return labels


def is_observed(result: Any) -> bool:
    """Whether a result, or any part of it, was seen. An empty list is a result like any other."""
    if isinstance(result, Mapping):
        return any(map(is_observed, result.values()))
    return (
        any(map(is_observed, result)) if isinstance(result, list | tuple) and result else result is not None
    )


def _matches(predicted: Any, true: Any) -> Iterator[bool]:
    predicted, true = (x.tolist() if hasattr(x, "tolist") else x for x in (predicted, true))
    if isinstance(true, dict):
        for group, labels in true.items():
            yield from _matches(predicted[group], labels)
    elif isinstance(true, list):
        if len(predicted) != len(true):
            raise InputError(f"{len(predicted)} predictions cannot be compared with {len(true)} true labels")
        for pair in zip(predicted, true, strict=True):
            yield from _matches(*pair)
    elif true is not None:
        yield predicted == true
