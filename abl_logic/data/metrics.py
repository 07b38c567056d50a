"""Scores of a model's predictions, gathered a chunk of examples at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from abl_logic.data.labels import pack_labels
from abl_logic.data.list_data import ListData
from abl_logic.data.packed import is_packed
from abl_logic.data.queries import Queries
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase


class BaseMetric(ABC):
    """`process` appends to `self.results` for each chunk; `compute_metrics` sums them up."""

    def __init__(self, prefix: str | None = None) -> None:
        self.prefix = prefix
        self.results: list[Any] = []

    @abstractmethod
    def process(self, data_examples: ListData) -> None: ...

    @abstractmethod
    def compute_metrics(self) -> dict[str, Any]: ...

    def evaluate(self) -> dict[str, Any]:
        """The metrics of all that was processed since the last call."""
        metrics = self.compute_metrics()
        self.results.clear()
        return metrics

    def _share(self, name: str) -> dict[str, float]:
        """The pooled share of results that are pairs (right, out of); nothing if nothing was scored."""
        total = sum(out_of for _, out_of in self.results)
        return {name: float(sum(right for right, _ in self.results) / total)} if total else {}


class SymbolAccuracy(BaseMetric):
    """The share of known true labels that the model predicts. Each yes/no attribute counts as one label."""

    def process(self, data_examples: ListData) -> None:
        predicted, true = data_examples.raw("pred_pseudo_label"), data_examples.raw("gt_pseudo_label")
        if true is None:
            return
        if is_packed(predicted) and is_packed(true):
            for group, rows in true.groups.items():
                labels = rows.flat()
                self.results.append(((predicted.groups[group].flat() == labels).sum(), (labels >= 0).sum()))
        else:
            matches = list(_matches(list(predicted), list(true)))
            self.results.append((sum(matches), len(matches)))

    def compute_metrics(self) -> dict[str, Any]:
        return self._share("symbol_accuracy")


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


class ReasoningMetric(BaseMetric):
    """The share of examples whose predicted labels are consistent with their result."""

    def __init__(self, kb: KnowledgeBase, prefix: str | None = None) -> None:
        super().__init__(prefix)
        self.kb = kb

    def process(self, data_examples: ListData) -> None:
        if self.kb.has_result and data_examples.raw("Y") is None:
            return
        predicted = pack_labels(self.kb, data_examples, "pred_pseudo_label")
        queries = Queries(self.kb, data_examples, known=predicted)
        holds = queries.ask(lambda query, _: {"holds": query.holds()})["holds"]
        self.results.append((holds.sum(), len(holds)))

    def compute_metrics(self) -> dict[str, Any]:
        return self._share("reasoning_accuracy")
