"""One batch's abduction problem: the weights of its labels, and how far it may revise the prediction."""

from functools import cached_property
from typing import Any

import numpy as np

from abl_logic.data.labels import pack_labels
from abl_logic.data.list_data import ListData
from abl_logic.data.packed import ATTRIBUTES, Groups
from abl_logic.data.queries import Answer, Arrays, Block, Queries
from abl_logic.knowledge import KnowledgeBase, Query, Status

# One change outweighs any difference between the log-priors of unknowns.
_DECISIVE = 100.0


class Problem:
    """`log_probs` and `known` are in the order of the values of `kb`, as are all the answers."""

    def __init__(
        self, kb: KnowledgeBase, data: ListData, log_probs: Groups, known: Groups | None, **options: Any
    ) -> None:
        self.kb, self.data, self.log_probs, self.known = kb, data, log_probs, known
        self._options = options
        self._queries = Queries(kb, data, known=known, **options)
        self._max_changes: np.ndarray | None = None
        self._undecided: np.ndarray | None = None

    @cached_property
    def predicted(self) -> Groups:
        """The labels that changes are counted from. A known label is no change."""
        if self.data.raw("pred_pseudo_label") is not None:
            labels = pack_labels(self.kb, self.data, "pred_pseudo_label")
        else:
            labels = {group: rows.holding(rows.values.argmax(-1)) for group, rows in self.log_probs.items()}
        known = self.known or labels
        return {
            g: rows.holding(np.where(known[g].values >= 0, known[g].values, rows.values))
            for g, rows in labels.items()
        }

    @cached_property
    def label_counts(self) -> np.ndarray:
        return total_by_example(
            {g: r.holding(np.ones(r.values.shape[:-1], int)) for g, r in self.log_probs.items()}
        )

    def weights(self, cost: str, temperature: float, missing: Arrays) -> Groups:
        """Scores that add up over labels, and are highest for the labelling of least `cost`.

        `missing` is -inf for each value that the model has no column for.
        """
        weights = {}
        for group, rows in self.log_probs.items():
            scores = rows.values
            if cost in ("avg_confidence", "hamming"):
                scores = np.exp(scores) + missing.get(group, 0)
            if cost == "hamming":  # probability only breaks ties: over a whole labelling it adds less than 1
                scores = self._unchanged(group) + scores / (2 * self.label_counts.max())
            weights[group] = rows.holding(scores if temperature == 1 else scores / temperature)
        return weights

    def limit_changes(self, most: int | float, beyond_fewest: int | None, weights: Groups) -> None:
        """Keep to `most` changes (a float is a share, -1 any), and `beyond_fewest` more than needed."""
        if most != -1:
            share = (
                np.rint(self.label_counts * most)
                if isinstance(most, float)
                else self.label_counts.clip(max=most)
            )
            self._max_changes = share.astype(np.int64)
        if beyond_fewest is None:
            return
        scale = _DECISIVE if self.kb.priors else 1.0
        staying = {
            group: rows.holding(np.where(np.isneginf(rows.values), -np.inf, scale * self._unchanged(group)))
            for group, rows in weights.items()
        }
        nearest = self.best(staying, 1)
        self._undecided = nearest["status"] == Status.BUDGET
        changed = {
            g: rows.holding(rows.values != nearest["labels", g][:, 0]) for g, rows in self.predicted.items()
        }
        allowed = total_by_example(changed) + beyond_fewest
        self._max_changes = allowed if self._max_changes is None else np.minimum(allowed, self._max_changes)

    def best(self, weights: Groups, k: int) -> Answer:
        def question(query: Query, block: Block) -> Answer:
            ranked = query.best(block.cut(weights), k, **self._limits(block))
            labels, unknowns = _keyed("labels", ranked.labels), _keyed("unknown", ranked.unknowns)
            return {
                "status": ranked.status,
                "found": ranked.found,
                "scores": ranked.scores,
                **labels,
                **unknowns,
            }

        return self._settled(self._queries.ask(question))

    def posterior(self, weights: Groups, k: int | None) -> Answer:
        def question(query: Query, block: Block) -> Answer:
            found = query.posterior(block.cut(weights), k, **self._limits(block))
            marginals, unknowns = _keyed("marginals", found.marginals), _keyed("unknown", found.unknowns)
            return {"status": found.status, "log_total": found.log_total, **marginals, **unknowns}

        return self._settled(self._queries.ask(question))

    def given(self, labels: Groups) -> "Problem":
        return Problem(self.kb, self.data, self.log_probs, labels, **self._options)

    def log_prob_of(self, labels: Groups) -> np.ndarray:
        """The model's joint log-probability of one labelling an example."""
        chosen = {
            group: rows.holding(np.take_along_axis(rows.values, labels[group].values[..., None], -1)[..., 0])
            for group, rows in self.log_probs.items()
        }
        return total_by_example(chosen)

    def labelled(self, indices: Arrays) -> Groups:
        return {group: rows.holding(indices[group]) for group, rows in self.log_probs.items()}

    def _unchanged(self, group: str) -> np.ndarray:
        return self.predicted[group].values[..., None] == np.arange(self.log_probs[group].values.shape[-1])

    def _limits(self, block: Block) -> dict[str, Any]:
        if self._max_changes is None:
            return {}
        return {"around": block.cut(self.predicted), "max_changes": self._max_changes[block.examples]}

    def _settled(self, answer: Answer) -> Answer:
        """Where the fewest changes were not proved, nothing that rests on them is."""
        if self._undecided is not None:
            answer["status"][self._undecided] = Status.BUDGET
        return answer


def total_by_example(groups: Groups) -> np.ndarray:
    """The sum of one number a label over each example's labels."""
    return sum(
        np.where(rows.mask(), rows.values.sum(-1) if group == ATTRIBUTES else rows.values, 0).sum(1)
        for group, rows in groups.items()
    )  # type: ignore[return-value]


def _keyed(kind: str, arrays: dict[Any, np.ndarray]) -> Answer:
    return {(kind, name): array for name, array in arrays.items()}


def part_of(answer: Answer, kind: str) -> dict[Any, np.ndarray]:
    return {key[1]: array for key, array in answer.items() if isinstance(key, tuple) and key[0] == kind}
