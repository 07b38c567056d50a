"""What every bridge has."""

import inspect
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset

from abl_logic.data.fields import settled
from abl_logic.data.loaders import read_examples
from abl_logic.data.structures import ListData
from abl_logic.errors import InputError
from abl_logic.learning import ABLModel
from abl_logic.reasoning import Reasoner

Examples = ListData | tuple[Any, Any, Any] | Dataset[Any] | DataLoader[Any]


class BaseBridge(ABC):
    """Joins a model to a reasoner, by five steps on each segment of the data."""

    def __init__(self, model: ABLModel, reasoner: Reasoner) -> None:
        for given, kind in (model, ABLModel), (reasoner, Reasoner):
            if not isinstance(given, kind):
                raise InputError(f"a bridge needs {kind.__name__}, not {type(given).__name__}")
        self.model, self.reasoner = model, reasoner
        model.attach(reasoner.kb, reasoner.columns.counts)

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

    def valid(self, val_data: Examples) -> Any:
        return self.test(val_data)

    def filter_pseudo_label(self, data_examples: ListData) -> ListData:
        """Drop, in place, the examples that have no abduced labelling."""
        targets = self.reasoner.abduced(data_examples)
        if np.count_nonzero(targets.status):
            data_examples.update(data_examples[targets.usable])
        return data_examples

    def concat_data_examples(
        self, unlabel_data_examples: ListData, label_data_examples: ListData | None
    ) -> ListData:
        """For a loop of your own: append labelled examples in place, with their true labels as abduced.

        Only the examples themselves and their hard labels remain, which is what steps 4 and 5 read.
        """
        data, labelled = unlabel_data_examples, label_data_examples
        if labelled is None:
            return data
        if labelled.get("gt_pseudo_label") is None:
            raise InputError("label_data has no labels: its gt_pseudo_label is None")
        both = ListData(abduced_pseudo_label=[*data.abduced_pseudo_label, *labelled.gt_pseudo_label])
        for name in "X", "gt_pseudo_label", "Y":
            parts = (
                [None] * len(each) if each.get(name) is None else each[name] for each in (data, labelled)
            )
            both[name] = [entry for part in parts for entry in part]
        self.model.prepare(both)
        vars(data).update(vars(both))
        return data

    def data_preprocess(self, X: Any, gt_pseudo_label: Any = None, Y: Any = None) -> ListData:
        """Examples as a `ListData`. It also takes a name for them and then the examples, in any form."""
        if not isinstance(X, str):
            return ListData(X=X, gt_pseudo_label=gt_pseudo_label, Y=Y)
        if isinstance(examples := gt_pseudo_label, Dataset | DataLoader):
            return read_examples(examples, self.model.whole_example)
        if isinstance(examples, ListData):
            return examples
        if not isinstance(examples, tuple | list) or len(examples) != 3:
            raise InputError(
                "examples are a tuple (X, gt_pseudo_label, Y), a ListData, a Dataset or a DataLoader"
            )
        return ListData(X=examples[0], gt_pseudo_label=examples[1], Y=examples[2])

    def checked(self, examples: Examples, name: str) -> ListData:
        """A copy of `examples`, read once and for all. Its mistakes are found now, not in mid-training."""
        kb = self.reasoner.kb
        self.model.attach(kb, self.reasoner.columns.counts)  # One model may serve several knowledge bases.
        if len(inspect.signature(self.data_preprocess).parameters) == 2:
            given = self.data_preprocess(name, examples)
        elif isinstance(examples, tuple | list) and len(examples) == 3:
            given = self.data_preprocess(*examples)
        else:
            given = BaseBridge.data_preprocess(self, name, examples)
        data = ListData()
        data.update(given)
        lacks_inputs = data.field("X") is None and data._batch is None
        if not len(data) or (lacks_inputs and 0 not in kb.lengths):
            raise InputError("there are no examples: X is empty")
        self.model.prepare(data)
        return settled(data, kb)
