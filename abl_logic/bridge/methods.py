"""The bridges of A3BL and verification learning, and every method by name."""

from collections.abc import Sequence
from typing import Any

from abl_logic.bridge.simple_bridge import SimpleBridge
from abl_logic.data.list_data import ListData
from abl_logic.data.metrics import BaseMetric, ReasoningMetric, SymbolAccuracy
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.learning import ABLModel
from abl_logic.reasoning import A3BLReasoner, Reasoner, VerificationReasoner

METHODS = ("posterior", "abl", "a3bl", "verification")


class A3BLBridge(SimpleBridge):
    """Trains on the soft labels of an `A3BLReasoner`."""

    def __init__(
        self, model: ABLModel, reasoner: A3BLReasoner, metric_list: Sequence[BaseMetric] = ()
    ) -> None:
        if not isinstance(reasoner, A3BLReasoner):
            raise InputError(f"A3BLBridge needs an A3BLReasoner, not {type(reasoner).__name__}")
        super().__init__(model, reasoner, metric_list)

    def abduce_soft_label(self, data_examples: ListData) -> Sequence[Any]:
        self.abduce_pseudo_label(data_examples)
        return data_examples.raw("abduced_soft_label")


class VerificationBridge(SimpleBridge):
    """Fits to each example's best labelling, then to its second best, and so on."""

    reasoner: VerificationReasoner
    corrects = True

    def __init__(
        self, model: ABLModel, reasoner: VerificationReasoner, metric_list: Sequence[BaseMetric] = ()
    ) -> None:
        if not isinstance(reasoner, VerificationReasoner):
            raise InputError(
                f"VerificationBridge needs a VerificationReasoner, not {type(reasoner).__name__}"
            )
        super().__init__(model, reasoner, metric_list)

    def _fit(self, segment: ListData, labelled: ListData | None) -> float | None:
        loss = super()._fit(segment, labelled)
        for labels in self.reasoner.runners_up(segment) if len(segment) and self.reasoner.top_k > 1 else ():
            segment.abduced_pseudo_label = labels
            super()._fit(segment, labelled)
        return loss


def make_bridge(
    method: str,
    model: ABLModel,
    kb: KnowledgeBase,
    top_k: int | None = None,
    prior: Any = None,
    budget: float | None = None,
    metric_list: Sequence[BaseMetric] | None = None,
) -> SimpleBridge:
    """The bridge and reasoner for one of `METHODS`, with both accuracies as the default metrics."""
    if method not in METHODS:
        raise InputError(f"the method is one of {', '.join(METHODS)}, not {method!r}")
    if top_k is not None and method in ("posterior", "abl"):
        raise InputError(f"top_k applies to a3bl and verification, not to {method}")
    metrics = [SymbolAccuracy(), ReasoningMetric(kb)] if metric_list is None else metric_list
    options: dict[str, Any] = {"budget": budget} if prior is None else {"budget": budget, "prior": prior}
    if method == "abl":
        return SimpleBridge(model, Reasoner(kb, **options), metrics)
    if method == "verification":
        return VerificationBridge(
            model, VerificationReasoner(kb, 1 if top_k is None else top_k, **options), metrics
        )
    if method == "posterior" or top_k is not None:
        options["topK"] = top_k
    return A3BLBridge(model, A3BLReasoner(kb, **options), metrics)
