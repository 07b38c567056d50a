"""The one form that examples have inside the package."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from abl_logic.data.inputs import Inputs, Picked
from abl_logic.data.rows import Arrays, Index, take
from abl_logic.data.structures import ListData
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase, Query
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.knowledge.structure import by_structure
from abl_logic.knowledge.values import plain
from abl_logic.wording import listed


@dataclass(frozen=True, slots=True, eq=False)
class Batch:
    """Example i has the inputs `pool[index[i]]`, padded with -1. Its name is `unit` and `numbers[i]`."""

    pool: Any
    index: np.ndarray
    length: int | np.ndarray  # as the knowledge base counts inputs; one number only if no array is padded
    results: np.ndarray  # integers where they all are, and objects otherwise; None observes nothing
    numbers: np.ndarray
    unit: str = "example"
    labels: Arrays | None = None  # the true ones, as the knowledge base's columns; -1 where unknown
    facts: np.ndarray | None = None
    known: Arrays | None = None  # the labels that training may use
    has_strays: bool = False  # the results are of several kinds, so an odd one is merely impossible

    @classmethod
    def of(
        cls, pool: Any, index: np.ndarray, results: np.ndarray, numbers: np.ndarray, *rest: Any, **named: Any
    ) -> "Batch":
        """Examples with a label for each of their inputs."""
        return cls(pool, index, length_of((index >= 0).sum(1)), results, numbers, *rest, **named)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, chosen: Index) -> "Batch":
        length, facts = self.length, self.facts
        return Batch(
            self.pool,
            self.index[chosen],
            length if isinstance(length, int) else length[chosen],
            self.results[chosen],
            self.numbers[chosen],
            self.unit,
            self.labels and take(self.labels, chosen),
            None if facts is None else facts[chosen],
            self.known and take(self.known, chosen),
            self.has_strays,
        )

    @property
    def lengths(self) -> np.ndarray:
        return np.full(len(self.index), self.length) if isinstance(self.length, int) else self.length

    def structures(self, kb: KnowledgeBase) -> np.ndarray:
        """What `kb` takes in place of the lengths, since facts may say what an example shows."""
        return kb.structures(self.lengths, self.facts)

    def rows(self, kb: KnowledgeBase) -> Arrays:
        """By group, how many of each example's inputs show it."""
        return kb.row_counts(self.structures(kb))

    def name(self, example: int) -> str:
        return f"{self.unit} {self.numbers[example]}"

    def inputs(self, example: int) -> list[int]:
        return [index for index in self.index[example].tolist() if index >= 0]

    def contents(self) -> np.ndarray:
        """The hash of every input, example after example."""
        return self.pool.contents[self.index[self.index >= 0]]

    def files(self, example: int) -> list[str] | None:
        return None if self.pool.names is None else [self.pool.names[index] for index in self.inputs(example)]

    def texts(self, example: int) -> list[str] | None:
        return self.pool[np.array(self.inputs(example), int)] if self.pool.holds_text else None

    def result(self, example: int) -> Any:
        return self.results[example : example + 1].tolist()[0]

    def picked(self) -> Picked:
        return Inputs(self.pool, self.index).flat()

    def query(self, kb: KnowledgeBase, *, observed: bool = True, **options: Any) -> Query:
        """`options` are those of `kb.query`. Unless `observed`, the results play no part."""
        return kb.query(
            self.length,
            self.results if observed else [None] * len(self.index),
            facts=None if self.facts is None else self.facts.tolist(),
            inputs=Inputs(self.pool, self.index) if kb.reads_inputs and self.pool is not None else None,
            check_kinds=not self.has_strays,
            **options,
        )

    def shown(self, kb: KnowledgeBase, labels: Arrays) -> Arrays:
        """The labels with -1 for padding, and for an attribute that its input does not show."""
        shown = {group: np.full(rows.shape, -1) for group, rows in labels.items()}
        for structure, members in by_structure(self.structures(kb)):
            examples, layout = (
                np.arange(len(self)) if members is None else members,
                kb.layout(structure),
            )
            for group, rows in layout.rows.items():
                shown[group][examples, :rows] = labels[group][examples, :rows]
            if layout.unshown.any():
                shown[ATTRIBUTES][examples[:, None], *layout.unshown.nonzero()] = -1
        return shown

    def as_list_data(self, kb: KnowledgeBase) -> ListData:
        views = {
            "X": lambda batch: Inputs(batch.pool, batch.index),
            "gt_pseudo_label": lambda batch: batch.labels and labellings(kb, batch.labels, batch),
            "Y": lambda batch: (
                batch.results.tolist() if self.results.dtype == object else batch.results.copy()
            ),
            "facts": lambda batch: None if batch.facts is None else batch.facts.tolist(),
        }
        return ListData.over(self, views, {})


def labellings(kb: KnowledgeBase, labels: Arrays, batch: Batch) -> Any:
    """Labels as the knowledge base's values. An example that has none of its labels is None."""
    lengths = batch.lengths
    some = np.any([(rows >= 0).reshape(len(rows), -1).any(1) for rows in labels.values() if rows.size], 0)
    entries = zip(kb.decode_all(labels, batch.structures(kb)), (some | (lengths == 0)).tolist(), strict=True)
    return [entry if shown else None for entry, shown in entries]


def length_of(lengths: np.ndarray) -> int | np.ndarray:
    return int(lengths[0]) if len(lengths) and (lengths == lengths[0]).all() else lengths


def column(entries: Sequence[Any]) -> np.ndarray:
    """One entry an example; integers, or lists of as many integers, take the engines' fastest path."""
    if hasattr(entries, "shape"):
        if isinstance(entries, np.ndarray) and entries.dtype.kind == "i":
            return entries.astype(np.int64, copy=False)
        entries = plain(entries)
    kinds = set(map(type, entries))
    if kinds == {list} and len(set(map(len, entries))) == 1:
        kinds = {type(part) for entry in entries for part in entry}
    if kinds == {int} and (integers := np.array(entries)).dtype == np.int64:
        return integers
    return np.fromiter(entries, object, len(entries))


def check_lengths(kb: KnowledgeBase, lengths: np.ndarray, where: Callable[[int], str]) -> None:
    wrong = ~np.isin(lengths, kb.lengths) if kb.lengths else lengths < 1
    if wrong.any():
        takes = listed(kb.lengths, "or") or "one or more"
        example = int(wrong.argmax())
        raise InputError(f"{where(example)}: {lengths[example]} inputs, but the knowledge base takes {takes}")
