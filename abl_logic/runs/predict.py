"""Labels and results for new inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from abl_logic.data.archive import Archive
from abl_logic.data.cells import label_texts
from abl_logic.data.examples import Examples, Labels, column
from abl_logic.data.labels import check_lengths
from abl_logic.data.packed import ATTRIBUTES, Rows
from abl_logic.data.pools import Pool, array_pool, image_pool
from abl_logic.data.reading import Reading
from abl_logic.data.table import read_table
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase, Query


@dataclass(frozen=True)
class Prediction:
    """`status` is "consistent", "corrected", or "inconsistent" (labels that the knowledge base rejects)."""

    name: str
    files: list[str] | None
    labels: Any
    label_texts: list[str]
    result: Any
    probability: float
    status: str
    facts: list[str]


class Batch(NamedTuple):
    """Examples of one length, their places among all the examples, and the networks' log-probabilities."""

    members: np.ndarray
    examples: Examples
    length: int
    scores: dict[str, np.ndarray]

    def read(self) -> Labels:
        return {group: scores.argmax(-1) for group, scores in self.scores.items()}

    def log_prob(self, kb: KnowledgeBase, labels: Labels) -> np.ndarray:
        """Of the labels that the inputs show."""
        chosen = {g: np.take_along_axis(self.scores[g], rows[..., None], -1) for g, rows in labels.items()}
        if (unshown := kb.layout(self.length).unshown).any():
            chosen[ATTRIBUTES][:, unshown] = 0
        return np.sum([scores.reshape(len(scores), -1).sum(1) for scores in chosen.values()], 0)

    def take(self, chosen: np.ndarray) -> "Batch":
        scores = {group: rows[chosen] for group, rows in self.scores.items()}
        return Batch(self.members[chosen], self.examples[chosen], self.length, scores)

    def query(self, kb: KnowledgeBase, *, observed: bool = False, **options: Any) -> Query:
        examples = self.examples
        results = examples.results.tolist() if observed else [None] * len(examples)
        facts = None if examples.facts is None else examples.facts.tolist()
        return kb.query(self.length, results, facts, check_kinds=False, **options)


def read_inputs(
    inputs: Any, facts: Sequence[Sequence[str]] | None, kb: KnowledgeBase, reading: Reading
) -> Examples:
    """Examples from whatever `Run.predict` takes."""
    if isinstance(inputs, str | Path):
        path = Path(inputs)
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        if path.suffix.lower() == ".npz":
            examples = Archive(path).examples(kb, reading, needs_results=False)
        else:
            examples, _ = read_table(path, kb, reading, needs_results=False)
    else:
        examples = _from_memory(inputs, kb, reading)
    if facts is None:
        return examples
    if len(facts) != len(examples):
        raise InputError(f"there are {len(examples)} examples but {len(facts)} lists of facts")
    return replace(examples, facts=np.fromiter(facts, object))


def require_same_scale(pool: Pool, trained_on_pixels: bool) -> None:
    if pool.holds_images and not trained_on_pixels:
        raise InputError("this run trained on arrays of numbers, not on images: give arrays of the same kind")
    if trained_on_pixels and not pool.holds_images and np.asarray(pool.stored).max() > 1:
        raise InputError("this run trained on images: give pixels as uint8, or as floats from 0 to 1")


def _from_memory(inputs: Any, kb: KnowledgeBase, reading: Reading) -> Examples:
    if not len(inputs) or any(isinstance(example, str | Path) or np.isscalar(example) for example in inputs):
        raise InputError('give a list of inputs for each example, such as [["3.png", "4.png"]]')
    lengths = np.array([len(example) for example in inputs])
    check_lengths(kb, lengths, "example {}".format)
    flat = [each for example in inputs for each in example]
    if isinstance(flat[0], str | Path):
        pool = image_pool(list(map(str, flat)), reading)
    elif len({np.shape(each) for each in flat}) > 1:
        raise InputError(f"the inputs differ in shape; the network takes {reading.shape}")
    else:
        pool = array_pool(np.stack([np.asarray(each) for each in flat]), "predict", reading.shape)
    index = Rows.from_flat(np.arange(len(flat)), lengths).values
    return Examples(pool, index, column([None] * len(index)), np.arange(len(index)))


def predictions(
    kb: KnowledgeBase, batches: Iterable[Batch], correct: bool, budget: float | None
) -> list[Prediction]:
    found: dict[int, Prediction] = {}
    for batch in batches:
        labels = batch.read()
        accepted = batch.query(kb, known=labels).holds()
        status = np.where(accepted, "consistent", "inconsistent")
        if correct and len(rejected := np.flatnonzero(~accepted)):
            broken = batch.take(rejected)
            best = broken.query(kb, unknowns=kb.likeliest_unknowns, budget=budget).best(broken.scores)
            mended = best.found > 0
            for group, rows in best.labels.items():
                labels[group][rejected[mended]] = rows[mended, 0]
            status[rejected[mended]] = "corrected"
        results = batch.query(kb, known=labels).deduce(otherwise=None)
        probabilities = np.exp(batch.log_prob(kb, labels), dtype=np.float64)
        facts = [None] * len(status) if batch.examples.facts is None else batch.examples.facts
        found_here = zip(
            kb.decode(labels),
            label_texts(kb, labels, batch.length),
            results,
            probabilities.tolist(),
            status.tolist(),
            [list(map(str, each or ())) for each in facts],
            strict=True,
        )
        for at, (member, fields) in enumerate(zip(batch.members.tolist(), found_here, strict=True)):
            found[member] = Prediction(batch.examples.name(at), batch.examples.files(at), *fields)
    return [found[member] for member in sorted(found)]
