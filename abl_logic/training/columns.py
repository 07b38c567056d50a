"""Between a model's output columns and the order of a knowledge base's values."""

from typing import Any

import numpy as np

from abl_logic.data.rows import Arrays
from abl_logic.data.targets import Targets
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase


class Columns:
    """`idx_to_label` maps columns to values (a dict of those with several concepts); None keeps the order.

    A value with no column is never abduced.
    """

    def __init__(self, kb: KnowledgeBase, idx_to_label: dict[Any, Any] | None) -> None:
        several = len(kb.groups) > 1
        given = (
            {} if idx_to_label is None else idx_to_label if several else {next(iter(kb.groups)): idx_to_label}
        )
        if not isinstance(given, dict) or not given.keys() <= kb.concepts.keys():
            raise InputError(f"idx_to_label fits the concepts {list(kb.concepts)}, but is {idx_to_label!r}")
        self.labels = {g: dict(enumerate(kb.concepts.get(g, (0, 1)))) for g in kb.groups} | given
        self.counts = {group: len(given.get(group, columns)) for group, columns in kb.groups.items()}
        self._value_of: Arrays = {}
        self._column_of: Arrays = {}
        for concept, labels in given.items():
            values = list(kb.concepts[concept])
            if not isinstance(labels, dict) or labels.keys() != set(range(len(labels))):
                raise InputError(f"the keys of idx_to_label must be 0, 1, 2 and so on, but it is {labels!r}")
            order = [values.index(labels[at]) for at in range(len(labels)) if labels[at] in values]
            if len(set(order)) < len(labels):
                raise InputError(f"idx_to_label needs distinct values from {values}, but is {labels!r}")
            # The last entry of each table keeps -1, an unknown label, at -1.
            self._value_of[concept] = np.array([*order, -1])
            self._column_of[concept] = np.full(len(values) + 1, -1)
            self._column_of[concept][order] = range(len(order))
        self.missing = {c: np.where(table[:-1] < 0, -np.inf, 0) for c, table in self._column_of.items()}

    def labels_to_kb(self, labels: Arrays) -> Arrays:
        return labels | {concept: table[labels[concept]] for concept, table in self._value_of.items()}

    def labels_to_model(self, labels: Arrays) -> Arrays:
        return labels | {concept: table[labels[concept]] for concept, table in self._column_of.items()}

    def order_to_model(self, concept: str, order: np.ndarray) -> np.ndarray:
        """A permutation of a concept's values, as one of the model's columns. Each value must have one."""
        if concept not in self._column_of:
            return order
        return self._column_of[concept][order[self._value_of[concept][:-1]]]

    def scores_to_kb(self, scores: Arrays) -> Arrays:
        if not self._column_of:
            return scores
        return scores | {
            c: scores[c][..., table[:-1]] + self.missing[c] for c, table in self._column_of.items()
        }

    def shares_to_model(self, shares: Arrays) -> Arrays:
        return shares | {
            concept: shares[concept][..., table[:-1]] for concept, table in self._value_of.items()
        }

    def targets_to_model(self, targets: Targets) -> Targets:
        if not self._column_of:
            return targets
        soft = targets.soft and self.shares_to_model(targets.soft)
        return targets._replace(best=lambda: self.labels_to_model(targets.best()), soft=soft)
