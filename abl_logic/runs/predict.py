"""Labels and results for new inputs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from abl_logic.data.archive import Archive
from abl_logic.data.batch import Batch, check_lengths, column
from abl_logic.data.cells import label_texts
from abl_logic.data.pools import Pool, TextPool, array_pool, image_pool
from abl_logic.data.reading import Reading
from abl_logic.data.rows import Arrays, padded, take
from abl_logic.data.sources import open_table
from abl_logic.data.table import read_table
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase, Status
from abl_logic.knowledge.inference import Inference
from abl_logic.knowledge.values import as_array
from abl_logic.runs.folder import Record

_NEEDS_TEXT = "this run trained on text: give each input as a sentence, under text_0, ... in a table"


@dataclass(frozen=True)
class Prediction:
    """`probability` and `status` are about the labels: "consistent", "corrected" or "inconsistent".

    `result` is the likeliest over all labellings, so the likeliest labels may give another. Its
    `result_probability` is given that the constraints hold; where a solver answers, it is a lower bound.
    `result_status` is "optimal", "impossible", or "budget" if it is not proved the likeliest.
    """

    name: str
    files: list[str] | None
    labels: Any
    label_texts: list[str]
    result: Any
    probability: float
    status: str
    facts: list[str]
    texts: list[str] | None = None
    result_probability: float | None = None
    result_status: str | None = None


class Scored(NamedTuple):
    """Some examples, the place of the first among all of them, and the networks' log-probabilities."""

    start: int
    examples: Batch
    scores: Arrays

    def read(self) -> Arrays:
        return {group: scores.argmax(-1) for group, scores in self.scores.items()}

    def log_prob(self, kb: KnowledgeBase, labels: Arrays) -> np.ndarray:
        """Of the labels that the inputs show."""
        chosen = [
            np.where(rows >= 0, np.take_along_axis(self.scores[group], rows[..., None], -1)[..., 0], 0)
            for group, rows in self.examples.shown(kb, labels).items()
        ]
        return np.sum([scores.reshape(len(scores), -1).sum(1) for scores in chosen], 0)


def read_inputs(
    inputs: Any, facts: Sequence[Sequence[str]] | None, kb: KnowledgeBase, reading: Reading
) -> Batch:
    """Examples from whatever `Run.predict` takes."""
    if isinstance(inputs, str | Path):
        path = Path(inputs)
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        if path.suffix.lower() == ".npz":
            examples = Archive(path).examples(kb, reading, needs_results=False)
        else:
            examples, _ = read_table(open_table(path), kb, reading, needs_results=False)
    else:
        examples = _from_memory(inputs, kb, reading)
    if facts is None:
        return examples
    if len(facts) != len(examples):
        raise InputError(f"there are {len(examples)} examples but {len(facts)} lists of facts")
    return replace(examples, facts=np.fromiter(facts, object))


def require_same_kind(pool: Pool, record: Record) -> None:
    trained_on_pixels = record.input_is_pixels
    if pool.holds_text and record.input_shape:
        raise InputError(f"this run trained on {'images' if trained_on_pixels else 'numbers'}, not on text")
    if not pool.holds_text and not record.input_shape:
        raise InputError(_NEEDS_TEXT)
    if pool.holds_images and not trained_on_pixels:
        raise InputError("this run trained on arrays of numbers, not on images: give arrays of the same kind")
    if trained_on_pixels and not pool.holds_images and np.asarray(pool.stored).max() > 1:
        raise InputError("this run trained on images: give pixels as uint8, or as floats from 0 to 1")


def _from_memory(inputs: Any, kb: KnowledgeBase, reading: Reading) -> Batch:
    if not len(inputs) or any(isinstance(example, str | Path) or np.isscalar(example) for example in inputs):
        raise InputError('give a list of inputs for each example, such as [["3.png", "4.png"]]')
    lengths = np.array([len(example) for example in inputs])
    check_lengths(kb, lengths, "example {}".format)
    flat = [each for example in inputs for each in example]
    pool: Pool
    if reading.shape == ():
        if not all(isinstance(each, str) and each.strip() for each in flat):
            raise InputError(_NEEDS_TEXT)
        pool = TextPool([each.strip() for each in flat])
    elif isinstance(flat[0], str | Path):
        pool = image_pool(list(map(str, flat)), reading)
    elif len({np.shape(each) for each in flat}) > 1:
        raise InputError(f"the inputs differ in shape; the network takes {reading.shape}")
    else:
        pool = array_pool(np.stack([as_array(each) for each in flat]), "predict", reading.shape)
    index = padded(np.arange(len(flat)), lengths)
    return Batch.of(pool, index, column([None] * len(index)), np.arange(len(index)))


def predictions(
    kb: KnowledgeBase, batches: Iterable[Scored], correct: bool, budget: float | None
) -> Iterator[Prediction]:
    for scored in batches:
        examples, labels = scored.examples, scored.read()
        results, chances, proofs = _likeliest(kb, scored, budget)
        accepted = examples.query(kb, observed=False, known=labels).holds()
        status = np.where(accepted, "consistent", "inconsistent")
        if correct:
            concluded = replace(examples, results=np.fromiter(results, object, len(results)))
            status[_mend(kb, scored._replace(examples=concluded), labels, budget)] = "corrected"
        facts = [None] * len(status) if examples.facts is None else examples.facts
        found = zip(
            kb.decode_all(labels, examples.structures(kb)),
            label_texts(kb, labels, examples.structures(kb)),
            results,
            np.exp(scored.log_prob(kb, labels), dtype=np.float64).tolist(),
            status.tolist(),
            [list(map(str, each or ())) for each in facts],
            map(examples.texts, range(len(examples))),
            chances,
            proofs,
            strict=True,
        )
        yield from (
            Prediction(examples.name(at), examples.files(at), *fields) for at, fields in enumerate(found)
        )


def _likeliest(kb: KnowledgeBase, scored: Scored, budget: float | None) -> tuple[list[Any], ...]:
    """Each example's result, its probability and its status."""
    if not kb.has_result:
        return ([None] * len(scored.examples),) * 3
    query = scored.examples.query(kb, observed=False, budget=budget)
    found = Inference.of_scores(query, scored.scores, 1, quick=True)
    results, chances = [], []
    for (best, log_probs), accepted in zip(found.ranked(), np.nan_to_num(found.log_accepted()), strict=True):
        results.append(best[0] if best else None)
        chances.append(min(math.exp(log_probs[0] - accepted), 1.0) if best else None)
    return results, chances, [Status(each).name.lower() for each in found.status.tolist()]


def _mend(kb: KnowledgeBase, scored: Scored, labels: Arrays, budget: float | None) -> np.ndarray:
    """Put the likeliest labels that fit in place of those that do not. Returns the rows that changed."""
    unfit = np.flatnonzero(~scored.examples.query(kb, known=labels).holds())
    if not len(unfit):
        return unfit
    query = scored.examples[unfit].query(kb, unknowns=kb.likeliest_unknowns, budget=budget)
    best = query.best(take(scored.scores, unfit))
    mended = best.found > 0
    for group, rows in best.labels.items():
        labels[group][unfit[mended]] = rows[mended, 0]
    return unfit[mended]
