"""Between a model's output columns and the order of a knowledge base's values."""

from typing import Any

import numpy as np

from abl_logic.data.labels import values_of
from abl_logic.data.packed import ATTRIBUTES, Groups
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
        self.labels = {g: dict(enumerate(values_of(kb, g))) for g in kb.groups} | given
        self.counts = {g: len(kb.attributes if g == ATTRIBUTES else self.labels[g]) for g in self.labels}
        self._value_of: dict[str, np.ndarray] = {}
        self._column_of: dict[str, np.ndarray] = {}
        for concept, labels in given.items():
            values = list(kb.concepts[concept])
            if not isinstance(labels, dict) or labels.keys() != set(range(len(labels))):
                raise InputError(f"the keys of idx_to_label must be 0, 1, 2 and so on, but it is {labels!r}")
            if not all(label in values for label in labels.values()) or len({*labels.values()}) < len(labels):
                raise InputError(f"idx_to_label needs distinct values from {values}, but is {labels!r}")
            order = [values.index(labels[column]) for column in range(len(labels))]
            # The last entry of each table keeps -1, an unknown label, at -1.
            self._value_of[concept] = np.array([*order, -1])
            self._column_of[concept] = np.full(len(values) + 1, -1)
            self._column_of[concept][order] = range(len(order))
        self.missing = {c: np.where(table[:-1] < 0, -np.inf, 0) for c, table in self._column_of.items()}

    def indices_to_kb(self, indices: Groups) -> Groups:
        return _looked_up(indices, self._value_of)

    def indices_to_model(self, indices: Groups) -> Groups:
        return _looked_up(indices, self._column_of)

    def scores_to_kb(self, scores: Groups) -> Groups:
        return scores | {
            concept: scores[concept].holding(scores[concept].values[..., table[:-1]] + self.missing[concept])
            for concept, table in self._column_of.items()
        }

    def weights_to_model(self, weights: Groups) -> Groups:
        tables = self._value_of.items()
        return weights | {c: weights[c].holding(weights[c].values[..., table[:-1]]) for c, table in tables}


def _looked_up(indices: Groups, tables: dict[str, np.ndarray]) -> Groups:
    return indices | {
        concept: indices[concept].holding(t[indices[concept].values]) for concept, t in tables.items()
    }
