"""What a reader gives: three splits of examples, with their labels read and their observations checked."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from abl_logic.data.batch import Batch
from abl_logic.data.cells import LabelReader, groups_by_input
from abl_logic.data.reading import DATA_VERSION
from abl_logic.data.rows import Arrays
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.space import ExampleError, numbering
from abl_logic.knowledge.structure import by_structure

_PROGRAMS_AT_ONCE = 1 << 12  # A query holds all of its programs in memory.


@dataclass(frozen=True)
class Dataset:
    train: Batch
    val: Batch
    test: Batch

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


def check_observations(kb: KnowledgeBase, examples: Batch, where: Callable[[int], str]) -> None:
    """Meet an undeclared fact or a malformed result now, where its place in the source is known."""
    step = _PROGRAMS_AT_ONCE if kb.declarations.defined else len(examples) + 1
    with _placing(where):
        for start in range(0, len(examples), step):
            with numbering(rows := slice(start, start + step)):
                examples[rows].query(kb)


@contextmanager
def _placing(where: Callable[[int], str]) -> Iterator[None]:
    try:
        yield
    except ExampleError as error:
        raise InputError(f"{where(error.row)}: {error.message}") from error


def blank_labels(kb: KnowledgeBase, examples: int, lengths: Sequence[int] | np.ndarray) -> Arrays:
    shapes = kb.declarations.row_shapes
    return {
        g: np.full((examples, rows.max(), *shapes[g][:-1]), -1) for g, rows in kb.row_counts(lengths).items()
    }


def read_labels(
    kb: KnowledgeBase,
    texts: np.ndarray,
    lengths: np.ndarray,
    facts: np.ndarray | None,
    where: Callable[[int], str],
    keep_gaps: bool,
) -> Arrays:
    """From a text for each input [examples, most inputs], empty where unknown."""
    with _placing(where):
        reader, structures = LabelReader(kb, keep_gaps), kb.structures(lengths, facts)
    labels = blank_labels(kb, len(texts), structures)
    for structure, rows in by_structure(structures):
        members, shown = np.arange(len(texts)) if rows is None else rows, kb.shown(structure)
        for position, groups in enumerate(groups_by_input(kb, structure)):
            names, firsts, codes = np.unique(texts[members, position], return_index=True, return_inverse=True)
            for code in np.flatnonzero(names != ""):
                label = reader.require(str(names[code]), groups, where(members[firsts[code]]))
                for group, index in label.items():
                    labels[group][members[codes == code], shown[group].index(position)] = index
    return labels
