"""What `infer` returns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import count, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.engines.engine import Status
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge.inference import Inference
from abl_logic.knowledge.matching import check_kinds, is_exact, matches
from abl_logic.knowledge.values import frozen, plain

if TYPE_CHECKING:
    import torch

    from abl_logic.knowledge.prepared import Prepared

    Table = torch.Tensor | Callable[[], torch.Tensor]

_NAMES = [each.name.lower() for each in Status]


class _Batch:
    """Each kind of answer is made for the whole batch, when it is first read."""

    def __init__(self, inference: Inference, table: "Table") -> None:
        self.inference, self._table = inference, table

    @cached_property
    def table(self) -> "torch.Tensor":
        return self._table() if callable(self._table) else self._table

    @cached_property
    def ranked(self) -> list[tuple[list[Any], list[float]]]:
        return list(self.inference.ranked())

    @cached_property
    def log_probs(self) -> list["torch.Tensor"]:
        import torch

        columns, counts = self.inference.order
        with torch.enable_grad():  # They are kept, so it must not matter where they are first read.
            rows = self.table.gather(1, torch.from_numpy(columns).to(self.table.device)).unbind()
            return [row if n == columns.shape[1] else row[:n] for row, n in zip(rows, counts, strict=True)]


class Inferred:
    """One example's results, from the likeliest. Each has a probability above 0."""

    __slots__ = ("_batch", "_row")

    def __init__(self, batch: _Batch, row: int) -> None:
        self._batch, self._row = batch, row

    @property
    def results(self) -> list[Any]:
        """As `deduce` would give them."""
        return self._batch.ranked[self._row][0]

    @property
    def log_probs(self) -> "torch.Tensor":
        """Beside each result its `log_prob`, as a differentiable tensor."""
        return self._batch.log_probs[self._row]

    @property
    def status(self) -> str:
        """`optimal`, `impossible`, `approximate`, or `budget`.

        Under `budget` these are results but not proved the likeliest, and there may be none. Where a solver
        could not finish a sum either, `log_probs` cover only the labellings that it met.
        """
        return _NAMES[self._batch.inference.status[self._row]]

    def __repr__(self) -> str:
        log_probs = self._batch.ranked[self._row][1]
        return f"Inferred(status={self.status!r}, results={self.results}, log_probs={log_probs})"


class Inferences(Sequence[Inferred]):
    """An `Inferred` for each example."""

    def __init__(self, kb: "Prepared", inference: Inference, table: "Table") -> None:
        self._kb, self._batch = kb, _Batch(inference, table)

    def __len__(self) -> int:
        return len(self._batch.inference.status)

    def __iter__(self) -> Iterator[Inferred]:
        return map(Inferred, repeat(self._batch), range(len(self)))

    def __getitem__(self, at: Any) -> Any:
        rows = range(len(self))[at]
        return [self[row] for row in rows] if isinstance(rows, range) else Inferred(self._batch, rows)

    def __repr__(self) -> str:
        return repr(list(self))

    def log_probs_of(self, results: Iterable[Any]) -> "torch.Tensor":
        """[batch, results]: the log-probability of each of these, in this order; -inf if it is impossible.

        It is differentiable, and can be the `probs` of another query. It needs `k=None`.
        """
        import torch

        inference, table, wanted = self._batch.inference, self._batch.table, _keys(results)
        if inference.k is not None:
            raise InputError("log_probs_of needs all the results, so pass k=None to infer")
        if np.count_nonzero(inference.status) and Status.BUDGET in inference.status:
            row = np.argmax(inference.status == Status.BUDGET)
            raise BudgetError(f"not all the results of example {row} were found; ask log_prob about these")
        lists, width = inference.results, table.shape[1]
        if lists and lists.count(lists[0]) == len(lists):  # Examples often share one list.
            if lists[0] == wanted and len(wanted) == width:
                return table
            lists = lists[:1]
        index = np.empty((len(lists), len(wanted)), np.int64)
        for columns, mine in zip(index, lists, strict=True):
            columns[:] = _columns(mine, wanted, width, self._kb)
        if width in index:
            if (index == width).all():
                check_kinds(((each, mine) for mine in lists for each in wanted), self._kb.name)
            table = torch.nn.functional.pad(table, (0, 1), value=-np.inf)
        return table.gather(1, torch.from_numpy(index).to(table.device).expand(len(table), -1))


def _columns(results: Sequence[Any], wanted: list[Any], absent: int, kb: "Prepared") -> list[int]:
    """Where each that is wanted stands, or the first that matches it if rounding may tell them apart."""
    keys = _keys(results)
    columns = list(map(dict(zip(keys, count())).get, wanted, repeat(absent)))
    if absent in columns and not is_exact([keys, wanted]):
        for at in (at for at, column in enumerate(columns) if column == absent):
            near = (column for column, key in enumerate(keys) if matches(wanted[at], key, kb.max_err))
            columns[at] = next(near, absent)
    return columns


def _keys(results: Iterable[Any]) -> list[Any]:
    results = list(results)
    return results if {*map(type, results)} <= {int, str} else [frozen(plain(each)) for each in results]
