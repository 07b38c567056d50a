"""What `infer` returns."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.engines.engine import Status
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge.inference import Inference
from abl_logic.knowledge.values import frozen, plain

if TYPE_CHECKING:
    import torch


class _Batch:
    """Each kind of answer is made for the whole batch, when it is first read."""

    def __init__(self, inference: Inference, table: "torch.Tensor | Callable[[], torch.Tensor]") -> None:
        self.inference, self._table = inference, table

    @cached_property
    def table(self) -> "torch.Tensor":
        return self._table() if callable(self._table) else self._table

    @cached_property
    def order(self) -> tuple[np.ndarray, list[int]]:
        return self.inference.order()

    @cached_property
    def log_probs(self) -> list["torch.Tensor"]:
        import torch

        columns, counts = self.order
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
        mine = self._batch.inference.results[self._row]
        return [plain(mine[column]) for column in self._columns.tolist()]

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
        return Status(self._batch.inference.status[self._row]).name.lower()

    @property
    def _columns(self) -> np.ndarray:
        columns, counts = self._batch.order
        return columns[self._row, : counts[self._row]]

    def __repr__(self) -> str:
        log_probs = self._batch.inference.log_probs[self._row, self._columns].tolist()
        return f"Inferred(status={self.status!r}, results={self.results}, log_probs={log_probs})"


class Inferences(list[Inferred]):
    """A list with an `Inferred` for each example."""

    def __init__(self, inference: Inference, table: "torch.Tensor | Callable[[], torch.Tensor]") -> None:
        self._batch = batch = _Batch(inference, table)
        super().__init__(map(Inferred, repeat(batch), range(len(inference.status))))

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
        columns = {}  # Examples often share one list.
        for key, mine in dict(zip(map(id, inference.results), inference.results, strict=True)).items():
            if mine == wanted and len(mine) == table.shape[1] and inference.results.count(mine) == len(table):
                return table
            places = {result: at for at, result in enumerate(_keys(mine))}
            columns[key] = [places.get(result, table.shape[1]) for result in wanted]
        index = np.array([*columns.values()], np.int64).reshape(len(columns), len(wanted))
        kinds = {key: at for at, key in enumerate(columns)}
        index = index[[kinds[id(mine)] for mine in inference.results]]
        padded = torch.nn.functional.pad(table, (0, 1), value=-np.inf)
        return padded.gather(1, torch.from_numpy(index).to(table.device))


def _keys(results: Iterable[Any]) -> list[Any]:
    return list(results) if isinstance(results, range) else [frozen(plain(each)) for each in results]
