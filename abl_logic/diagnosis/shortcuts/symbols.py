"""What a map consists of: for each thing that an input can show, how each of its labels is read."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from abl_logic.diagnosis.cases import Cases, label_names, values_of
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.structure import Length


class Symbols:
    """A *symbol* is all the true labels of one input, since a network sees the whole input.

    A map has an *entry* for each label of each symbol. Where inputs show one concept each (`plain`),
    that is an entry for each of its values.
    """

    def __init__(self, kb: KnowledgeBase, lengths: Sequence[Length], cases: Sequence[Cases]) -> None:
        self.names: list[str] = []  # by entry: its concept or attribute
        self.identity: list[int] = []  # by entry: the true value
        self.entries = [np.empty_like(each.labels, dtype=np.int64) for each in cases]
        self.first_entries = {length: np.zeros(kb.layout(length).labels, np.int64) for length in lengths}
        kinds: dict[tuple[str, ...], dict[Length, np.ndarray]] = defaultdict(dict)
        for length in lengths:
            for kind, inputs in _inputs_by_kind(kb, length).items():
                kinds[kind][length] = np.array(inputs)
        self.plain = all(len(kind) == 1 for kind in kinds)
        self._all_listed = True
        for kind, places in kinds.items():
            mine = [
                (each.labels[:, places[each.length]], places[each.length], entries)
                for each, entries in zip(cases, self.entries, strict=True)
                if each.length in places
            ]
            shown = np.concatenate(
                [np.empty((0, len(kind)), int), *(labels.reshape(-1, len(kind)) for labels, *_ in mine)]
            )
            if len(kind) == 1:
                symbols, which = np.arange(len(values_of(kb, kind[0])))[:, None], shown[:, 0]
            else:
                symbols, which = np.unique(shown, axis=0, return_inverse=True)
            for length, variables in places.items():
                self.first_entries[length][variables] = len(self.names)
            numbered = len(self.names) + which.reshape(-1, 1) * len(kind) + np.arange(len(kind))
            for labels, variables, entries in mine:
                used, numbered = np.split(numbered, [labels.size // len(kind)])
                entries[:, variables] = used.reshape(labels.shape)
            self.names += list(kind) * len(symbols)
            self.identity += symbols.ravel().tolist()
            self._all_listed &= len(symbols) == math.prod(len(values_of(kb, name)) for name in kind)
        self.sizes = [len(values_of(kb, name)) for name in self.names]
        every = np.concatenate([np.empty(0, np.int64), *(entries.ravel() for entries in self.entries)])
        self.uses = np.bincount(every, minlength=len(self.names))

    @property
    def all_shown(self) -> bool:
        """Whether the examples show every symbol that there can be."""
        return self._all_listed and bool(self.uses.all())


def _inputs_by_kind(kb: KnowledgeBase, length: Length) -> dict[tuple[str, ...], list[list[int]]]:
    """For each set of names that some inputs show, those inputs' label variables."""
    by_input = defaultdict(list)
    for variable, (at, name) in enumerate(label_names(kb, length)):
        by_input[at].append((name, variable))
    kinds = defaultdict(list)
    for labels in by_input.values():
        kinds[tuple(name for name, _ in labels)].append([variable for _, variable in labels])
    return kinds
