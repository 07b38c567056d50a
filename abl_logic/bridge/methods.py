"""The bridges of A3BL and verification learning, and every method by name."""

from collections.abc import Iterator, Sequence
from typing import Any

from abl_logic.bridge.base_bridge import Examples
from abl_logic.bridge.simple_bridge import SimpleBridge
from abl_logic.data.evaluation import BaseMetric, ReasoningMetric, SymbolAccuracy
from abl_logic.data.structures import ListData
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.learning import ABLModel
from abl_logic.reasoning import A3BLReasoner, Reasoner, VerificationReasoner
from abl_logic.training.schedule import Schedule

METHODS = ("posterior", "abl", "a3bl", "verification")


class _MethodBridge(SimpleBridge):
    """Needs one kind of reasoner. As in ABLkit, the second argument of its `train` is `val_data`."""

    _needs: type[Reasoner]

    def __init__(self, model: ABLModel, reasoner: Reasoner, metric_list: Sequence[BaseMetric] = ()) -> None:
        if not isinstance(reasoner, self._needs):
            raise InputError(
                f"{type(self).__name__} needs {self._needs.__name__}, not {type(reasoner).__name__}"
            )
        super().__init__(model, reasoner, metric_list)

    def train(self, train_data: Examples, *positional: Any, **options: Any) -> list[dict[str, Any]]:
        names = ("val_data", "loops", "segment_size", "eval_interval", "save_interval", "save_dir")
        return super().train(
            train_data, **dict(zip(names[: len(positional)], positional, strict=True)), **options
        )


class A3BLBridge(_MethodBridge):
    """Trains on the soft labels of an `A3BLReasoner`."""

    _needs = A3BLReasoner

    def abduce_soft_label(self, data_examples: ListData) -> Sequence[Any]:
        """Step 3, but it returns the soft labels."""
        self.abduce_pseudo_label(data_examples)
        return data_examples.abduced_soft_label

    def train_data_iter(
        self, train_data: Examples, val_data: Examples | None = None, segment_size: int | float = 1.0
    ) -> Iterator[tuple[ListData, ListData]]:
        """For a loop of your own: each segment of one pass, with the examples to evaluate on."""
        data = self.checked(train_data, "train")
        validation = data if val_data is None else self.checked(val_data, "val")
        size = Schedule.of(len(data), 1, segment_size, False, 0, None).segment_size
        return ((data[start : start + size], validation) for start in range(0, len(data), size))


class VerificationBridge(_MethodBridge):
    """Fits to each example's best labelling, then to its second best, and so on."""

    _needs = VerificationReasoner
    corrects = True


def make_bridge(
    method: str,
    model: ABLModel,
    kb: KnowledgeBase,
    top_k: int | None = None,
    prior: Any = None,
    budget: float | None = None,
    metric_list: Sequence[BaseMetric] | None = None,
    approximate: bool = False,
) -> SimpleBridge:
    """The bridge and reasoner for one of `METHODS`, with both accuracies as the default metrics.

    Other options go to the method's reasoner.
    """
    if method not in METHODS:
        raise InputError(f"the method is one of {', '.join(METHODS)}, not {method!r}")
    if top_k is not None and method in ("posterior", "abl"):
        raise InputError(f"top_k applies to a3bl and verification, not to {method}")
    if approximate and method != "posterior":
        raise InputError(f"approximate applies to posterior, not to {method}")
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
    return A3BLBridge(model, A3BLReasoner(kb, approximate=approximate, **options), metrics)
