"""One example as a user gives it: probabilities or labels, and what was observed."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from abl_logic.diagnosis.cases import UNSHOWN, label_names
from abl_logic.engines.diagram.diagram import FREE
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase, Query
from abl_logic.knowledge.layout import Layout
from abl_logic.knowledge.probabilities import Probabilities
from abl_logic.knowledge.space import ExampleError, checked_facts
from abl_logic.knowledge.structure import Length
from abl_logic.knowledge.values import plain

logger = logging.getLogger("abl_logic")

_SLACK = 0.02  # for probabilities typed to two places


@dataclass(frozen=True)
class Example:
    kb: KnowledgeBase
    length: Length  # or the structure that its facts give it
    scores: dict[str, np.ndarray]  # log-probabilities, for a batch of one
    result: Any
    facts: list[str]
    unknowns: Mapping[Any, Any]
    budget: float

    @classmethod
    def of(
        cls,
        kb: KnowledgeBase,
        probs: Any,
        result: Any,
        *,
        labels: Any = None,
        log: bool = False,
        facts: Iterable[str] | None = None,
        unknowns: Mapping[Any, Any] | None = None,
        budget: float | None = None,
    ) -> Self:
        if (probs is None) == (labels is None):
            raise InputError("give either an example's probabilities or its labels")
        with unnumbered():
            facts = list(checked_facts(0, facts))
        if labels is None:
            with unnumbered():
                read = Probabilities(kb, [probs], log, [facts] if kb.declarations.own_shows else None)
                (length,), scores = kb.structures(np.reshape(read.lengths, 1), [facts]).tolist(), read.scores
            _warn_of_totals(scores)
        else:
            known = kb.encode(labels)
            with unnumbered():
                length = kb.structure_of({group: len(rows) for group, rows in known.items()}, facts)
            scores = _certain(kb, length, {group: rows[None] for group, rows in known.items()})
        budget = kb.limits.budget if budget is None else budget
        return cls(kb, length, scores, plain(result), facts, unknowns or {}, budget)

    @property
    def layout(self) -> Layout:
        return self.kb.layout(self.length)

    def certain_of(self, columns: list[int]) -> Self:
        return replace(self, scores=_certain(self.kb, self.length, self.by_group(columns)))

    def query(self, result: Any, columns: list[int] | None = None, budget: float | None = None) -> Query:
        """With `columns`, those labels are known."""
        known = None if columns is None else self.by_group(columns)
        with unnumbered():
            return self.kb.query(
                self.length, [result], [self.facts], self.unknowns, known, budget=budget or self.budget
            )

    def by_group(self, columns: list[int]) -> dict[str, np.ndarray]:
        return self.layout.split_labels(np.array([[*columns, *[FREE] * len(self.layout.unknowns)]]))[0]

    def labels(self) -> list[tuple[int, int, str, np.ndarray]]:
        """For each label that is shown: its variable, its input, its name and its log-probabilities."""
        rows = (row for each in self.scores.values() for row in each.reshape(-1, each.shape[-1]))
        numbered = enumerate(zip(label_names(self.kb, self.length), rows, strict=True))
        return [(variable, at, name, row) for variable, ((at, name), row) in numbered if name != UNSHOWN]


@contextmanager
def unnumbered() -> Iterator[None]:
    """The user gave one example, so an error need not say which."""
    try:
        yield
    except ExampleError as error:
        raise InputError(error.message) from None


def _certain(kb: KnowledgeBase, length: Length, known: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Scores that allow only the known labels, and are even where a label is free."""
    scores = {}
    for group, (*_, values) in kb.layout(length).shapes.items():
        given = known[group][..., None]
        scores[group] = np.where(
            given == FREE, -np.log(values), np.where(given == np.arange(values), 0, -np.inf)
        )
    return scores


def _warn_of_totals(scores: dict[str, np.ndarray]) -> None:
    for group, rows in scores.items():
        totals = np.exp(rows[0]).sum(axis=-1).ravel()
        for row in np.flatnonzero(abs(totals - 1) > _SLACK)[:1]:
            logger.warning(
                "Row %d of the probabilities of %s adds up to %.3g, not 1.", row, group, totals[row]
            )
