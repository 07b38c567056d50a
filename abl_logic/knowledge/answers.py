"""What queries return."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.engines.engine import Status
from abl_logic.knowledge.declarations import Value
from abl_logic.knowledge.unknowns import OWN

if TYPE_CHECKING:
    from abl_logic.knowledge.base import KnowledgeBase

__all__ = ["Answer", "Answers", "Posterior", "Ranked", "Status"]

_STATUS_NAMES = np.array([status.name.lower() for status in Status], dtype=object)


@dataclass(slots=True)
class Ranked:
    """Up to k explanations for each example of a batch, as column indices; -1 past `found`."""

    labels: dict[str, np.ndarray]  # by group: [batch, k, rows], and [batch, k, rows, attributes]
    unknowns: dict[Value, np.ndarray]  # by name: [batch, k]
    scores: np.ndarray  # [batch, k]; -inf past `found`
    found: np.ndarray  # [batch]
    status: np.ndarray  # [batch] of Status


@dataclass(slots=True)
class Posterior:
    """For each example of a batch, given what is observed. Zeros where nothing was found."""

    log_total: np.ndarray  # [batch]
    marginals: dict[str, np.ndarray]  # by group, shaped like the scores
    unknowns: dict[Value, np.ndarray]  # by name: [batch, values]
    status: np.ndarray  # [batch] of Status


class Answers:
    """A batch's explanations as lists, each kind made for the whole batch when it is first read."""

    def __init__(self, kb: "KnowledgeBase", ranked: Ranked, lengths: int | np.ndarray) -> None:
        self._kb, self._ranked, self._lengths, self._most = kb, ranked, lengths, ranked.found.max(initial=0)

    def __iter__(self) -> Iterator["Answer"]:
        return map(Answer, repeat(self), range(len(self._ranked.found)))

    @cached_property
    def statuses(self) -> list[str]:
        return _STATUS_NAMES[self._ranked.status].tolist()

    @cached_property
    def labels(self) -> list[list[Any]]:
        indices = {group: labels[:, : self._most] for group, labels in self._ranked.labels.items()}
        kb, lengths = self._kb, self._lengths
        if not kb.groups:
            return [[{} for _ in range(found)] for found in self._ranked.found.tolist()]
        return self._found(
            kb.decode(indices) if isinstance(lengths, int) else kb.decode_all(indices, lengths)
        )

    @cached_property
    def unknowns(self) -> list[list[dict[Value, Value]]]:
        columns = dict(self._ranked.unknowns)
        own = columns.pop(OWN, None)
        chosen = {name: (list(self._kb.priors[name]), at) for name, at in columns.items()}
        return [
            [
                {name: values[at[row, rank]] for name, (values, at) in chosen.items() if at[row, rank] >= 0}
                | ({} if own is None or own[row, rank] == -1 else own[row, rank])
                for rank in range(found)
            ]
            for row, found in enumerate(self._ranked.found.tolist())
        ]

    @cached_property
    def log_probs(self) -> list[list[float]]:
        return self._found(self._ranked.scores[:, : self._most].tolist())

    def _found(self, lists: list[list[Any]]) -> list[list[Any]]:
        for row in np.flatnonzero(self._ranked.found < self._most).tolist():
            del lists[row][self._ranked.found[row] :]
        return lists


class Answer:
    """One example's explanations, best first."""

    __slots__ = ("_batch", "_row")

    def __init__(self, batch: Answers, row: int) -> None:
        self._batch, self._row = batch, row

    @property
    def status(self) -> str:
        """`optimal`, `budget` (consistent, but not proved best; there may be none) or `impossible`."""
        return self._batch.statuses[self._row]

    @property
    def labels(self) -> list[Any]:
        return self._batch.labels[self._row]

    @property
    def unknowns(self) -> list[dict[Value, Value]]:
        """Beside each labelling, the value of every unknown."""
        return self._batch.unknowns[self._row]

    @property
    def log_probs(self) -> list[float]:
        """Joint log-probabilities, not renormalised."""
        return self._batch.log_probs[self._row]

    def __repr__(self) -> str:
        return f"Answer(status={self.status!r}, labels={self.labels}, log_probs={self.log_probs})"
