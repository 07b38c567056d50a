"""What every bridge has."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from abl_logic.data.labels import label_field, pack_labels, row_counts
from abl_logic.data.list_data import ListData
from abl_logic.errors import InputError
from abl_logic.knowledge.matching import are_of_one_kind
from abl_logic.learning import ABLModel
from abl_logic.reasoning import Reasoner

Examples = ListData | tuple[Any, Any, Any]


class BaseBridge(ABC):
    def __init__(self, model: ABLModel, reasoner: Reasoner) -> None:
        for given, kind in (model, ABLModel), (reasoner, Reasoner):
            if not isinstance(given, kind):
                raise InputError(f"a bridge needs {kind.__name__}, not {type(given).__name__}")
        self.model, self.reasoner = model, reasoner
        self._attach()

    @abstractmethod
    def predict(self, data_examples: ListData) -> Any:
        """Step 1: predict each input's class probabilities and index."""

    @abstractmethod
    def idx_to_pseudo_label(self, data_examples: ListData) -> Any:
        """Step 2: turn the predicted indices into the knowledge base's values."""

    @abstractmethod
    def abduce_pseudo_label(self, data_examples: ListData) -> Any:
        """Step 3: revise those to fit the knowledge base and the result."""

    @abstractmethod
    def pseudo_label_to_idx(self, data_examples: ListData) -> Any:
        """Step 4: turn the revised values back into indices, for `model.train`, which is step 5."""

    @abstractmethod
    def train(self, train_data: Examples) -> Any: ...

    @abstractmethod
    def test(self, test_data: Examples) -> Any: ...

    def data_preprocess(self, X: Any, gt_pseudo_label: Any = None, Y: Any = None) -> ListData:
        return ListData(X=X, gt_pseudo_label=gt_pseudo_label, Y=Y)

    def checked(self, examples: Examples) -> ListData:
        """A copy of `examples` with its labels packed. Its mistakes are found now, not in mid-training."""
        if not isinstance(examples, ListData):
            if not isinstance(examples, tuple | list) or len(examples) != 3:
                raise InputError("examples are a ListData or a tuple (X, gt_pseudo_label, Y)")
            examples = self.data_preprocess(*examples)
        data, kb = ListData(), self.reasoner.kb
        data.update(examples)
        self._attach()
        if data.raw("X") is None or not len(data.raw("X")):
            raise InputError("there are no examples: X is empty")
        size = len(data.raw("X"))
        for name in data.keys():  # noqa: SIM118
            if data.raw(name) is not None and len(data.raw(name)) != size:
                raise InputError(f"X has {size} examples, but {name} has {len(data.raw(name))}")
        data.length = data.inputs.lengths * self.model.labels_an_input(data)
        row_counts(kb, np.asarray(data.length))
        if isinstance(data.raw("Y"), list | tuple) and not are_of_one_kind(data.Y):
            # A stray is then an impossible example, even in a batch that holds no other.
            data.among_strays = np.ones(size, bool)
        if data.raw("gt_pseudo_label") is not None:
            data.gt_pseudo_label = label_field(kb, size, pack_labels(kb, data, "gt_pseudo_label").copy)
        return data

    def _attach(self) -> None:
        """Done at each use, since one model may serve bridges with different knowledge bases."""
        self.model.attach(self.reasoner.kb, self.reasoner.columns.counts)
