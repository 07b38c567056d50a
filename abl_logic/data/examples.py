"""Examples as the readers give them."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from abl_logic.data.cells import LabelReader, groups_by_input
from abl_logic.data.inputs import Inputs
from abl_logic.data.labels import label_column
from abl_logic.data.list_data import ListData
from abl_logic.data.packed import ATTRIBUTES
from abl_logic.data.pools import Pool
from abl_logic.data.reading import DATA_VERSION
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.space import ExampleError

Labels = dict[str, np.ndarray]  # Column indices [examples, rows] by group, -1 where unknown.


@dataclass(frozen=True)
class Examples:
    """Example i has the inputs `pool[index[i]]`, padded with -1. Its name is `unit` and `numbers[i]`."""

    pool: Pool
    index: np.ndarray
    results: np.ndarray  # One entry an example: integers where they all are, and objects otherwise.
    numbers: np.ndarray
    unit: str = "example"
    labels: Labels | None = None
    facts: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Examples":
        return replace(
            self,
            index=self.index[chosen],
            results=self.results[chosen],
            numbers=self.numbers[chosen],
            labels=self.labels and {group: rows[chosen] for group, rows in self.labels.items()},
            facts=None if self.facts is None else self.facts[chosen],
        )

    @property
    def lengths(self) -> np.ndarray:
        return (self.index >= 0).sum(1)

    def name(self, example: int) -> str:
        return f"{self.unit} {self.numbers[example]}"

    def inputs(self, example: int) -> list[int]:
        return [index for index in self.index[example].tolist() if index >= 0]

    def contents(self) -> np.ndarray:
        """The hash of every input, example after example."""
        return self.pool.contents[self.index[self.index >= 0]]

    def files(self, example: int) -> list[str] | None:
        return None if self.pool.names is None else [self.pool.names[index] for index in self.inputs(example)]

    def result(self, example: int) -> Any:
        return self.results[example : example + 1].tolist()[0]

    def as_list_data(self, kb: KnowledgeBase) -> ListData:
        return ListData(
            X=Inputs(self.pool, self.index),
            gt_pseudo_label=self.labels and label_column(kb, self.labels, self.lengths),
            Y=self.results.tolist() if self.results.dtype == object else self.results,
            facts=None if self.facts is None else self.facts.tolist(),
        )


@dataclass(frozen=True)
class Dataset:
    train: Examples
    val: Examples
    test: Examples

    def fingerprint(self, version: int = DATA_VERSION) -> str:
        """Changes with the training examples."""
        train = self.train
        facts = None if train.facts is None else train.facts.tolist()
        digest = hashlib.sha256(repr((train.results.tolist(), facts)).encode())
        if version == 1:
            inputs = train.pool.stored[train.index[:: len(train) // 256 + 1, 0]]
        else:
            inputs = train.contents()
        for array in train.index, inputs, *(train.labels or {}).values():
            digest.update(array.tobytes())
        return digest.hexdigest()

    @cached_property
    def overlap(self) -> dict[str, int]:
        """How many different inputs two splits have in common, as in {"train_test": 3}; empty if none."""
        held = {name: np.unique(getattr(self, name).contents()) for name in ("train", "val", "test")}
        shared = {f"{a}_{b}": len(np.intersect1d(held[a], held[b], True)) for a, b in combinations(held, 2)}
        return {pair: count for pair, count in shared.items() if count}

    def overlap_warnings(self) -> list[str]:
        return [
            f"The {pair.replace('_', ' and ')} examples overlap: they have {count:,} inputs in common, "
            f"so the {pair.partition('_')[2]} scores are not those of unseen inputs."
            for pair, count in self.overlap.items()
        ]


def column(entries: Sequence[Any]) -> np.ndarray:
    """One entry an example; integers, or lists of as many integers, take the engines' fastest path."""
    kinds = set(map(type, entries))
    if kinds == {list} and len(set(map(len, entries))) == 1:
        kinds = {type(part) for entry in entries for part in entry}
    if kinds == {int} and (integers := np.array(entries)).dtype == np.int64:
        return integers
    return np.fromiter(entries, object, len(entries))


def check_observations(kb: KnowledgeBase, examples: Examples, where: Callable[[int], str]) -> None:
    """Meet an undeclared fact or a malformed result now, where its place in the source is known."""
    lengths = examples.lengths
    for length in np.unique(lengths).tolist():
        members = np.flatnonzero(lengths == length)
        data = examples[members].as_list_data(kb)
        try:
            kb.query(length, data.Y, data.facts)
        except ExampleError as error:
            raise InputError(f"{where(members[error.row])}: {error.message}") from error


def blank_labels(kb: KnowledgeBase, examples: int, lengths: Sequence[int]) -> Labels:
    labels = {}
    for group in kb.groups:
        rows = max(len(kb.shown(length).get(group, ())) for length in lengths)
        labels[group] = np.full((examples, rows, *[len(kb.attributes)] * (group == ATTRIBUTES)), -1)
    return labels


def read_labels(
    kb: KnowledgeBase, texts: np.ndarray, lengths: np.ndarray, where: Callable[[int], str], keep_gaps: bool
) -> Labels:
    """From a text for each input [examples, most inputs], empty where unknown."""
    reader, present = LabelReader(kb, keep_gaps), np.unique(lengths).tolist()
    labels = blank_labels(kb, len(texts), present)
    for length in present:
        members, shown = np.flatnonzero(lengths == length), kb.shown(length)
        for position, groups in enumerate(groups_by_input(kb, length)):
            names, firsts, codes = np.unique(texts[members, position], return_index=True, return_inverse=True)
            for code in np.flatnonzero(names != ""):
                label = reader.require(str(names[code]), groups, where(members[firsts[code]]))
                for group, index in label.items():
                    labels[group][members[codes == code], shown[group].index(position)] = index
    return labels
