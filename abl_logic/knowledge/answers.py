"""What queries return."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.diagram.engine import Status
from abl_logic.knowledge.declarations import Value

if TYPE_CHECKING:
    from abl_logic.knowledge.base import KnowledgeBase

__all__ = ["Answer", "Posterior", "Ranked", "Status"]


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


class Answer:
    """One example's explanations, best first. Its lists are made when they are first read."""

    def __init__(self, kb: "KnowledgeBase", ranked: Ranked, row: int) -> None:
        self._kb, self._ranked, self._row = kb, ranked, row

    @property
    def status(self) -> str:
        """`optimal`, `budget` (consistent, but not proved best; there may be none) or `impossible`."""
        return Status(self._ranked.status[self._row]).name.lower()

    @cached_property
    def labels(self) -> list[Any]:
        return self._kb.decode({group: self._found(labels) for group, labels in self._ranked.labels.items()})

    @cached_property
    def unknowns(self) -> list[dict[Value, Value]]:
        """Beside each labelling, the value of every unknown."""
        chosen = {
            name: (list(self._kb.priors[name]), self._found(at)) for name, at in self._ranked.unknowns.items()
        }
        ranks = range(self._ranked.found[self._row])
        return [{name: values[at[rank]] for name, (values, at) in chosen.items()} for rank in ranks]

    @cached_property
    def log_probs(self) -> list[float]:
        """Joint log-probabilities, not renormalised."""
        return self._found(self._ranked.scores).tolist()

    def _found(self, array: np.ndarray) -> np.ndarray:
        return array[self._row, : self._ranked.found[self._row]]

    def __repr__(self) -> str:
        return f"Answer(status={self.status!r}, labels={self.labels}, log_probs={self.log_probs})"
