"""Labellings of one length with their results, ready to be asked about."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.engines.diagram.diagram import FREE
from abl_logic.errors import BudgetError
from abl_logic.knowledge import KnowledgeBase, Query
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.structure import Length, Structure, by_structure

if TYPE_CHECKING:
    from abl_logic.data.batch import Batch

UNSHOWN = ""
"""In place of the name of an attribute that its input does not show. To an engine it is always false."""

AT_ONCE = {True: 2048, False: 8}  # by whether it is compiled: the labellings that go into one query


@dataclass(frozen=True)
class Cases:
    """Examples of one length, with every unknown at its most probable value."""

    kb: KnowledgeBase
    length: Length
    labels: np.ndarray  # column indices [examples, label variables]
    results: np.ndarray
    facts: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Any) -> "Cases":
        facts = None if self.facts is None else self.facts[rows]
        return replace(self, labels=self.labels[rows], results=self.results[rows], facts=facts)

    @property
    def is_compiled(self) -> bool:
        return self.kb.space(self.length).is_compiled

    @property
    def at_once(self) -> int:
        return AT_ONCE[self.is_compiled]

    def batches(self) -> Iterator["Cases"]:
        return (self[start : start + self.at_once] for start in range(0, len(self), self.at_once))

    def unlabelled(self) -> "Cases":
        return replace(self, labels=np.full_like(self.labels, FREE))

    def distinct(self) -> "Cases":
        columns = [self.labels]
        for entries in self.results, self.facts:
            if entries is not None and entries.dtype == object:
                numbers: dict[str, int] = {}
                columns.append(
                    np.array([numbers.setdefault(repr(each), len(numbers)) for each in entries], int)
                )
            elif entries is not None:
                columns.append(entries)
        table = np.ascontiguousarray(np.column_stack(columns))
        firsts = np.unique(table.view(f"V{table.itemsize * table.shape[1]}"), return_index=True)[1]
        return self[np.sort(firsts)]

    def by_group(self) -> dict[str, np.ndarray]:
        layout = self.kb.layout(self.length)
        return layout.split_labels(np.pad(self.labels, ((0, 0), (0, len(layout.unknowns)))))[0]

    def query(self, deadline: float) -> Query:
        """The examples share the time that is left."""
        return self.kb.query(
            self.length,
            self.results.tolist() if self.results.dtype == object else self.results,
            None if self.facts is None else self.facts.tolist(),
            self.kb.likeliest_unknowns,
            self.by_group(),
            budget=seconds_left(deadline) / max(1, len(self)),
            check_kinds=False,  # Data is checked whole when it is read.
        )


def cases_of(kb: KnowledgeBase, examples: "Batch") -> Iterator[Cases]:
    """The examples of each length, or of each structure where their facts give them one."""
    for structure, rows in by_structure(examples.structures(kb)):
        length = structure.length if structure == Structure(structure.length) else structure
        some, layout = examples if rows is None else examples[rows], kb.layout(length)
        known = {group: each[:, : layout.rows[group]] for group, each in (some.labels or {}).items()}
        yield Cases(kb, length, layout.join_labels(known, len(some)), some.results, some.facts)


def unobserved(kb: KnowledgeBase, length: Length, labels: np.ndarray | None = None) -> Cases:
    """Labellings with no result. Without any, one example of which nothing is known."""
    labels = np.full((1, kb.layout(length).labels), FREE) if labels is None else labels
    return Cases(kb, length, labels, np.full(len(labels), None))


def label_names(kb: KnowledgeBase, length: Length) -> list[tuple[int, str]]:
    """For each label variable, its input and its concept or attribute, or `UNSHOWN`."""
    names = [
        (at, name)
        for group, inputs in kb.shown(length).items()
        for at in inputs
        for name in (kb.attributes if group == ATTRIBUTES else [group])
    ]
    for variable in kb.layout(length).hidden.tolist():
        names[variable] = names[variable][0], UNSHOWN
    return names


def values_of(kb: KnowledgeBase, name: str) -> tuple[Any, ...]:
    return (False,) if name == UNSHOWN else kb.concepts.get(name, (False, True))


def objects(entries: Sequence[Any]) -> np.ndarray:
    return np.fromiter(entries, object, len(entries))


def seconds_left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise BudgetError("the budget ran out")
    return seconds
