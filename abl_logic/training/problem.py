"""One batch's abduction problem: the weights of its labels, and how far it may revise the prediction."""

from collections.abc import Callable
from typing import Any

import numpy as np

from abl_logic.data import ranks
from abl_logic.data.batch import Batch
from abl_logic.data.rows import Arrays, is_real
from abl_logic.knowledge import KnowledgeBase, Posterior, Query, Ranked, Status

# One change outweighs any difference between the log-priors of unknowns.
_DECISIVE = 100.0


class Problem:
    """All arrays are in the order of the values of `kb`. `options` are those of `Batch.query`."""

    _max_changes: np.ndarray | None = None
    _undecided: np.ndarray | None = None

    def __init__(
        self,
        kb: KnowledgeBase,
        batch: Batch,
        log_probs: Arrays,
        options: dict[str, Any],
        predicted: Callable[[], Arrays | None] = lambda: None,
    ) -> None:
        self.kb, self.batch, self.log_probs, self._options, self._predicted = (
            kb,
            batch,
            log_probs,
            options,
            predicted,
        )
        self._queries: dict[int, Query] = {}  # by size: of the whole batch, and of this rank's share
        self.weights = log_probs  # They add up over labels, and are highest for the labelling of least cost.
        self.known = batch.known and {g: batch.known[g][:, : rows.shape[1]] for g, rows in log_probs.items()}

    def predicted(self) -> Arrays:
        """The labels that changes are counted from. A known label is no change."""
        given = self._predicted()
        labels = {
            g: given[g][:, : rows.shape[1]] if given else rows.argmax(-1)
            for g, rows in self.log_probs.items()
        }
        return {g: np.where(known >= 0, known, labels[g]) for g, known in (self.known or labels).items()}

    def weigh(self, cost: str, temperature: float, missing: Arrays) -> None:
        """`missing` is -inf for each value that the model has no column for."""
        if cost in ("avg_confidence", "hamming"):
            self.weights = {g: np.exp(rows) + missing.get(g, 0) for g, rows in self.log_probs.items()}
        if cost == "hamming":  # Probability only breaks ties: over a whole labelling it adds less than 1.
            most = 2 * max(1, self._label_counts().max())
            self.weights = {g: same + self.weights[g] / most for g, same in self._unchanged().items()}
        if temperature != 1:
            self.weights = {group: rows / temperature for group, rows in self.weights.items()}

    def limit_changes(self, most: int | float, beyond_fewest: int | None) -> None:
        """Keep to `most` changes (a float is a share, -1 any), and `beyond_fewest` more than needed."""
        if most != -1:
            counts = self._label_counts()
            self._max_changes = (
                np.rint(counts * most) if isinstance(most, float) else counts.clip(max=most)
            ).astype(np.int64)
        if beyond_fewest is not None:
            scale = _DECISIVE if self.kb.priors else 1.0
            staying = {
                g: np.where(np.isneginf(self.weights[g]), -np.inf, scale * same)
                for g, same in self._unchanged().items()
            }
            nearest = self._ask(Query.best, staying, 1, self.known)
            self._undecided = nearest.status == Status.BUDGET
            allowed = (
                self.total({g: rows != nearest.labels[g][:, 0] for g, rows in self.predicted().items()})
                + beyond_fewest
            )
            self._max_changes = (
                allowed if self._max_changes is None else np.minimum(allowed, self._max_changes)
            )

    def best(self, k: int) -> Ranked:
        return self._ask(Query.best, self.weights, k, self.known)

    def posterior(
        self, k: int | None, weights: Arrays | None = None, given: Arrays | None = None
    ) -> Posterior:
        return self._ask(Query.posterior, weights or self.weights, k, given or self.known)

    def results_of(self, examples: np.ndarray, labels: Arrays) -> list[Any]:
        """The result of each labelling, or the one that its example observes if it has not just one."""
        copies = self.batch[examples]
        outcomes = copies.query(self.kb, known=labels, **self._options | {"observed": False}).deduce(None)
        return [copies.result(at) if result is None else result for at, result in enumerate(outcomes)]

    def total(self, numbers: Arrays) -> np.ndarray:
        """The sum of one number a label over each example's labels."""
        counts, total = self.batch.rows(self.kb), np.zeros(len(self.batch), np.int64)
        for group, rows in numbers.items():
            by_row = rows.sum(tuple(range(2, rows.ndim)))
            total = total + np.where(is_real(counts[group], rows.shape[1]), by_row, 0).sum(1)
        return total

    def _label_counts(self) -> np.ndarray:
        return self.total({group: np.ones(rows.shape[:-1], int) for group, rows in self.log_probs.items()})

    def _unchanged(self) -> Arrays:
        return {
            g: rows[..., None] == np.arange(self.log_probs[g].shape[-1])
            for g, rows in self.predicted().items()
        }

    def _ask(self, verb: Callable[..., Any], weights: Arrays, k: int | None, known: Arrays | None) -> Any:
        def question(batch: Batch, weights: Arrays, known: Arrays | None, around: Any, most: Any) -> Any:
            if not is_own or (query := self._queries.get(len(batch))) is None:
                query = batch.query(self.kb, known=known, **self._options)
            if is_own:
                self._queries[len(batch)] = query
            return verb(query, weights, k, around, most)

        is_own = known is self.known

        around = None if self._max_changes is None else self.predicted()
        answer = ranks.shared(question, self.batch, weights, known, around, self._max_changes)
        if (
            self._undecided is not None
        ):  # Where the fewest changes were not proved, nothing that rests on them is.
            answer.status[self._undecided] = Status.BUDGET
        return answer
