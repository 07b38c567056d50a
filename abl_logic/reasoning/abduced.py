"""What abduction found for a batch, and how that is written into its fields."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from abl_logic.data import ranks
from abl_logic.data.labels import label_field
from abl_logic.data.packed import ATTRIBUTES, Groups, Packed, Rows
from abl_logic.data.queries import Answer, Arrays
from abl_logic.knowledge import Status
from abl_logic.reasoning.columns import Columns
from abl_logic.reasoning.problem import Problem, part_of, total_by_example

REJECTED = max(Status) + 1  # beside the values of Status in `abduced_status`


@dataclass
class Abduced:
    problem: Problem
    status: np.ndarray
    labels: Callable[[], Arrays]  # a soft method needs them only if somebody looks
    unknowns: dict[Any, np.ndarray]  # each example's belief [examples, values]
    soft: Arrays | None = None

    @classmethod
    def chosen(cls, problem: Problem, ranked: Answer, position: np.ndarray | int = 0) -> "Abduced":
        """For each example, the candidate at `position`."""
        at = (slice(None) if isinstance(position, int) else np.arange(len(position)), position)
        labels = {group: candidates[at] for group, candidates in part_of(ranked, "labels").items()}
        unknowns = {
            name: values[at][:, None] == np.arange(len(problem.kb.priors[name]))
            for name, values in part_of(ranked, "unknown").items()
        }
        return cls(problem, ranked["status"], labels.copy, unknowns)

    @classmethod
    def softly(cls, problem: Problem, weights: Groups, k: int | None) -> "Abduced":
        """The marginals of the best k labellings, or of all."""

        def best() -> Arrays:
            return cls.chosen(problem, problem.best(weights, 1)).labels()

        found = problem.posterior(weights, k)
        # All ranks must join in a query, so none may wait to see whether its own user looks.
        labels = best().copy if ranks.sharing() else best
        return cls(problem, found["status"], labels, part_of(found, "unknown"), part_of(found, "marginals"))

    def reject(self, min_confidence: float, min_posterior: float) -> None:
        problem, self.labels = self.problem, cache(self.labels)
        labels = problem.labelled(self.labels())
        unsure = np.exp(problem.log_prob_of(labels)) < min_confidence
        if min_posterior:
            whole = problem.posterior(problem.log_probs, None)
            own = problem.given(labels).posterior(problem.log_probs, None)
            self.status[whole["status"] == Status.BUDGET] = Status.BUDGET
            unsure |= own["log_total"] < whole["log_total"] + np.log(min_posterior)
        self.status[unsure & (self.status == Status.OPTIMAL)] = REJECTED

    def write(self, columns: Columns) -> Packed:
        """Set the batch's fields, and return its `abduced_pseudo_label`."""
        problem, data, size = self.problem, self.problem.data, len(self.status)
        for name, beliefs in self.unknowns.items():
            setattr(data, belief_field(name), beliefs * is_usable(self.status)[:, None])
        if problem.known is not None:
            self._keep_complete(problem.known)
        best = Packed(size, lambda: self._rows(self.labels()))
        data.abduced_status = self.status
        data.abduced_pseudo_label = labels = label_field(problem.kb, size, lambda: best.groups)
        if self.soft is not None:
            soft = self._rows({g: m[..., 1] if g == ATTRIBUTES else m for g, m in self.soft.items()})
            data.abduced_soft_label = Packed(size, lambda: columns.weights_to_model(soft))
            data.proposed_idx = Packed(size, lambda: columns.indices_to_model(best.groups))
        return labels

    def _rows(self, arrays: Arrays) -> Groups:
        """A skipped example has no rows."""
        groups = self.problem.labelled(arrays)
        if not np.count_nonzero(self.status):
            return groups
        return {g: Rows(rows.values, rows.counts * is_usable(self.status)) for g, rows in groups.items()}

    def _keep_complete(self, known: Groups) -> None:
        """An example whose labels are all given is trained on as it stands, whatever its result says."""
        complete, abduced = is_complete(known), self.labels
        self.status[complete] = Status.OPTIMAL
        self.labels = lambda: {g: where_examples(complete, known[g].values, v) for g, v in abduced().items()}
        for group, marginals in (self.soft or {}).items():
            certain = known[group].values[..., None] == np.arange(marginals.shape[-1])
            marginals[complete] = certain[complete]


def belief_field(unknown: Any) -> str:
    return f"belief_in_{unknown}"


def is_usable(status: np.ndarray) -> np.ndarray:
    return status == Status.OPTIMAL.value  # NumPy compares with a plain int several times faster


def is_complete(known: Groups) -> np.ndarray:
    return total_by_example({group: rows.holding(rows.values < 0) for group, rows in known.items()}) == 0


def where_examples(examples: np.ndarray, these: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.where(examples.reshape(-1, *[1] * (these.ndim - 1)), these, others)
