"""The inputs and targets of one `fit`, as a loader of shuffled batches."""

from collections.abc import Callable, Iterator
from itertools import pairwise, starmap
from typing import Any

import numpy as np
import torch

from abl_logic.data import ranks
from abl_logic.data.inputs import Picked, count_of
from abl_logic.data.rows import take
from abl_logic.errors import InputError
from abl_logic.learning.calls import collated, each


class Lessons:
    """`load` makes a batch ready for whoever iterates; `batches` leaves its inputs unloaded."""

    def __init__(self, X: Any, y: Any, batch_size: int, load: Callable[[Picked, Any], Any]) -> None:
        self.inputs, self._batch_size, self._load = Picked.of(() if X is None else X), batch_size, load
        size = len(self.inputs.index_in_pool)
        if y is None or not size or count_of(y) != size:
            raise InputError("fit needs a data loader, or inputs X with as many targets y")
        self.targets = torch.from_numpy(y) if type(y) is np.ndarray else each(lambda _, its: collated(its), y)

    def batches(self) -> Iterator[tuple[Picked, Any]]:
        inputs, targets = self.inputs, self.targets
        if len(inputs) > self._batch_size:
            order = ranks.agreed(torch.randperm(len(inputs)).numpy())
            inputs, targets = inputs.take(order), take(targets, order)
        for start, stop in pairwise([*self._starts(), len(inputs)]):
            yield inputs[start:stop], take(targets, slice(start, stop))

    def __iter__(self) -> Iterator[Any]:
        return starmap(self._load, self.batches())

    def __len__(self) -> int:
        return len(self._starts())

    def _starts(self) -> range:
        """A last batch of one input joins the batch before it, since batch norm cannot train on one."""
        return range(0, max(len(self.inputs) - (self._batch_size > 1), 1), self._batch_size)
