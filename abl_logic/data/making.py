"""Examples made from labelled inputs, for any knowledge base. The labels then serve evaluation only.

Examples of each declared length are made, and their results deduced. Classes that the knowledge base has no
value for go unused. `--examples` makes so many to train on, showing inputs again as needed. Otherwise, if
random groups of inputs all satisfy the constraints, each training input is in exactly one example. If not,
labellings are drawn from the accepted ones, and inputs of the needed classes are dealt in turn.

Unknowns and hypotheses take their most probable value, no facts are set, and a labelling with no single
result is left out. For another distribution, write a table, or use `load_classes(source).draw(labellings)`.
"""

import logging
from typing import Any

import numpy as np

from abl_logic.data.batch import Batch, column
from abl_logic.data.cells import LabelReader, format_value, groups_by_input
from abl_logic.data.classes import Classes, Deck
from abl_logic.data.dataset import Dataset, blank_labels
from abl_logic.data.reading import DATA_VERSION
from abl_logic.data.rows import Arrays
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.knowledge.declarations import ATTRIBUTES
from abl_logic.languages import AspKB
from abl_logic.wording import listed

log = logging.getLogger("abl_logic")

SEARCH_SECONDS = 5.0  # For one accepted labelling, where the solver has to look for it.
DRAWS_AT_ONCE = 16

Kind = tuple[str, ...]  # The groups that an input shows.


def make_dataset(
    kb: KnowledgeBase, classes: Classes, seed: int, examples: int | None = None, version: int = DATA_VERSION
) -> Dataset:
    """With so many training `examples`, held-out inputs are shown as often as those then are."""
    # Not the stream that chose the held-out inputs.
    maker = Maker(kb, classes, np.random.default_rng([seed, 1]), examples, version)
    dataset = Dataset(*(maker.make(split) for split in ("train", "val", "test")))
    if not len(dataset.train):
        raise InputError("no input is left to train on")
    return dataset


class Maker:
    def __init__(
        self,
        kb: KnowledgeBase,
        classes: Classes,
        random: np.random.Generator,
        examples: int | None,
        version: int,
    ) -> None:
        self.kb, self.classes, self.random, self.examples = kb, classes, random, examples
        self._has_pieces = version > 1 and isinstance(kb, AspKB)
        if not kb.lengths:
            raise InputError("to make examples, the knowledge base must declare how many inputs they have")
        if kb.declarations.modes:
            raise InputError(
                f"{kb.name} leaves its rules to be learned, so it cannot deduce results for labelled inputs: "
                "pass --data with examples and their results"
            )
        if values := [f"{name} = {kb.likeliest_unknowns[name]}" for name in kb.hypotheses]:
            log.warning(
                "The data has labels and no results, so results are made up with %s. "
                "To learn the rules of your own data, pass examples with their results.",
                listed(values),
            )
        self.kinds = {length: groups_by_input(kb, length) for length in kb.lengths}
        self.made = 0
        reader = LabelReader(kb)
        # For each kind of input, the label of each class that it can be.
        self.meanings: dict[Kind, dict[int, dict[str, Any]]] = {}
        for kind in dict.fromkeys(kind for kinds in self.kinds.values() for kind in kinds):
            labels = {
                code: reader.read(name, kind, "the name of a class")
                for code, name in enumerate(classes.names)
            }
            self.meanings[kind] = {code: label for code, label in labels.items() if label is not None}
            if not self.meanings[kind]:
                raise InputError(
                    f"the data's classes are {', '.join(classes.names)}, but the name of a class "
                    f"should be {reader.describe(kind)}: pass --data that suits the knowledge base"
                )
        used = {code for meanings in self.meanings.values() for code in meanings}
        if unused := [name for code, name in enumerate(classes.names) if code not in used]:
            log.info("The knowledge base has no use for the classes %s.", ", ".join(unused))

    def make(self, split: str) -> Batch:
        """As many examples of each length as show the inputs of `split` once, or as are asked for."""
        kb, codes = self.kb, self.classes.codes
        usable = np.isin(codes, [code for kind in self.meanings.values() for code in kind])
        members = np.flatnonzero(usable & (self.classes.splits == split))
        if not len(members):
            return Batch.of(self.classes.pool, np.zeros((0, 1), np.int64), column([]), np.arange(0))
        self._require_every_value(set(codes[members].tolist()), split)
        count = max(1, len(members) // sum(kb.lengths))
        if self.examples:
            share = len(members) / max(1, int(np.count_nonzero(usable & (self.classes.splits == "train"))))
            count = max(1, round(self.examples * share / len(kb.lengths)))
        by_kind = {
            kind: Deck(members[np.isin(codes[members], list(meanings))], self.random)
            for kind, meanings in self.meanings.items()
        }
        by_class = {
            c: Deck(members[codes[members] == c], self.random) for c in np.unique(codes[members]).tolist()
        }
        index = np.full((count * len(kb.lengths), max(kb.lengths)), -1)
        labels, results = blank_labels(kb, len(index), kb.lengths), list[Any]()
        for length, kinds in self.kinds.items():
            inputs = np.stack([by_kind[kind].deal(count) for kind in kinds], 1)
            if not self._accepts_all(self._labels_of(inputs), length):
                inputs = self._deal_accepted(length, count, by_class)
            made, rows = self._labels_of(inputs), slice(len(results), len(results) + len(inputs))
            index[rows, :length] = inputs
            for group, indices in made.items():
                labels[group][rows, : indices.shape[1]] = indices
            results += self._deduce(made, length, len(inputs))
        kept = [at for at, result in enumerate(results) if result is not None or not kb.has_result]
        if not kept:
            raise InputError(
                f"cannot make examples: the {split} inputs show no labelling that the knowledge base accepts"
                + " and derives one result for" * kb.has_result
            )
        if len(kept) < len(results):
            log.info(
                "Left out %d %s labellings that have no result, or several.", len(results) - len(kept), split
            )
        numbers, self.made = self.made + np.arange(len(kept)), self.made + len(kept)
        labels = {group: rows[kept] for group, rows in labels.items()}
        return Batch.of(
            self.classes.pool, index[kept], column([results[at] for at in kept]), numbers, labels=labels
        )

    def _require_every_value(self, present: set[int], split: str) -> None:
        for kind, meanings in self.meanings.items():
            labels = [label for code, label in meanings.items() if code in present]
            if not labels:
                raise InputError(f"the {split} inputs have no class that shows {' and '.join(kind)}")
            for concept in self.kb.concepts.keys() & kind if split == "train" else ():
                seen = {label[concept] for label in labels}
                if lacking := [
                    format_value(v) for at, v in enumerate(self.kb.concepts[concept]) if at not in seen
                ]:
                    raise InputError(f"the data has no class for the {concept} {', '.join(lacking)}")

    def _labels_of(self, inputs: np.ndarray) -> Arrays:
        length, codes = inputs.shape[1], self.classes.codes[inputs]
        labels = blank_labels(self.kb, len(inputs), [length])
        for group, shown in self.kb.shown(length).items():
            for row, position in enumerate(shown):
                for code, label in self.meanings[self.kinds[length][position]].items():
                    labels[group][codes[:, position] == code, row] = label[group]
        return labels

    def _accepts_all(self, labels: Arrays, length: int) -> bool:
        distinct, _ = _distinct(labels)
        # A few show at little cost that most random labellings break a constraint.
        for chosen in slice(16), slice(16, None):
            known = {group: rows[chosen] for group, rows in distinct.items()}
            size = len(next(iter(known.values())))
            if size and not self.kb.query(length, [None] * size, known=known).holds().all():
                return False
        return True

    def _deduce(self, labels: Arrays, length: int, count: int) -> list[Any]:
        if not self.kb.has_result or not count:
            return [None] * count
        distinct, codes = _distinct(labels)
        results = self.kb.query(length, [None] * (codes.max() + 1), known=distinct).deduce(otherwise=None)
        return [results[code] for code in codes.tolist()]

    def _deal_accepted(self, length: int, count: int, decks: dict[int, Deck]) -> np.ndarray:
        """Inputs [at most `count`, length] for labellings that the knowledge base accepts."""
        drawn, shown = self._draw_labellings(length, count), self.kb.shown(length)
        inputs = np.full((len(next(iter(drawn.values()))), length), -1)
        for position, kind in enumerate(self.kinds[length]):
            for code in self.meanings[kind].keys() & decks.keys():
                fits = inputs[:, position] < 0
                for group, index in self.meanings[kind][code].items():
                    same = drawn[group][:, shown[group].index(position)] == index
                    fits &= same.all(1) if group == ATTRIBUTES else same
                inputs[fits, position] = decks[code].deal(int(fits.sum()))
        return inputs[(inputs >= 0).all(1)]

    def _draw_labellings(self, length: int, count: int) -> Arrays:
        kb = self.kb
        unknowns = kb.likeliest_unknowns
        layout = kb.layout(length)
        if kb.is_compiled():
            query = kb.query(length, [None], unknowns=unknowns)
            ranked = query.sample(layout.even_scores(), count, int(self.random.integers(2**31)))
            return {group: labels[0, : ranked.found[0]] for group, labels in ranked.labels.items()}
        if self._has_pieces and (drawn := self._draw_from_pieces(length, count)):
            return drawn
        # Exact draws would need every labelling listed. The best under random scores is nearly as fair.
        scores = {group: self.random.gumbel(size=(count, *shape)) for group, shape in layout.shapes.items()}
        ranked = kb.query(length, [None] * count, unknowns=unknowns, budget=SEARCH_SECONDS).best(scores)
        return {group: labels[ranked.found > 0, 0] for group, labels in ranked.labels.items()}

    def _draw_from_pieces(self, length: int, count: int) -> Arrays | None:
        """None if they give too few, or the same again and again."""
        options: dict[str, Any] = {"unknowns": self.kb.likeliest_unknowns, "budget": 4 * SEARCH_SECONDS}
        query, found = self.kb.query(length, [None], approximate=True, **options), list[Arrays]()
        for _ in range(0, count, DRAWS_AT_ONCE):
            ranked = query.sample(query.layout.even_scores(), DRAWS_AT_ONCE, int(self.random.integers(2**31)))
            found.append({group: labels[0] for group, labels in ranked.labels.items()})
            repeats = (
                ranked.status[0] == Status.APPROXIMATE and _distinct(found[-1])[1].max() < DRAWS_AT_ONCE - 3
            )
            if repeats or not ranked.found[0]:
                return None
        return {group: np.concatenate([each[group] for each in found])[:count] for group in found[0]}


def _distinct(labels: Arrays) -> tuple[Arrays, np.ndarray]:
    """The different labellings, and which of them each example has."""
    flat = np.concatenate([rows.reshape(len(rows), -1) for rows in labels.values()], 1)
    whole_rows = flat.view(f"V{flat.itemsize * flat.shape[1]}")[:, 0]
    _, firsts, codes = np.unique(whole_rows, return_index=True, return_inverse=True)
    return {group: rows[firsts] for group, rows in labels.items()}, codes
