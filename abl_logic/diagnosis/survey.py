"""Choosing the cases to examine: all of them, a sample, or those of some data."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from abl_logic.diagnosis.cases import Cases, cases_of, label_names, objects, unobserved, values_of
from abl_logic.engines.diagram.diagram import FREE
from abl_logic.errors import BudgetError, InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.space import NoResult

if TYPE_CHECKING:
    from abl_logic.data.batch import Batch

# By whether it is compiled: how many labellings are listed rather than sampled, and how many are sampled.
_LISTED = {True: 10_000, False: 256}
_SAMPLED = {True: 256, False: 8}
_MOST_LABELS_SAMPLED = 1 << 15


@dataclass
class Survey:
    """`complete` says that `cases` are all the examples that were asked about, not a sample of them."""

    cases: list[Cases] = field(default_factory=list)
    complete: bool = True
    tried: int = 0
    left_out: dict[NoResult, list[Any]] = field(default_factory=lambda: defaultdict(list))  # labellings

    def add_deduced(self, unasked: Cases, deadline: float) -> None:
        """Keep the labellings that have one result."""
        kept, results = [], []
        try:
            for batch in unasked.batches():
                found = batch.query(deadline).outcomes()
                failed = np.array([isinstance(each, NoResult) for each in found])
                reasons = [each for each in found if isinstance(each, NoResult)]
                for reason, labels in zip(reasons, batch.kb.decode(batch[failed].by_group()), strict=True):
                    self.left_out[reason].append(labels)
                kept.append(batch.labels[~failed])
                results += [each for each in found if not isinstance(each, NoResult)]
                self.tried += len(batch)
        except BudgetError:
            self.complete = False
        self.complete &= not self.left_out.keys() & {NoResult.SEVERAL, NoResult.BUDGET}
        if results:
            self.cases.append(replace(unasked, labels=np.concatenate(kept), results=objects(results)))

    def add_observed(self, cases: Cases, deadline: float) -> None:
        """Keep the distinct examples whose labels agree with their results."""
        cases, agree = cases.distinct(), []
        try:
            for batch in cases.batches():
                agree += batch.query(deadline).holds().tolist()
        except BudgetError:
            self.complete = False
        cases, right = cases[: len(agree)], np.array(agree, dtype=bool)
        self.tried += len(cases)
        self.left_out[NoResult.REJECTED] += cases.kb.decode(cases[~right].by_group())
        self.cases += [cases[right]] if right.any() else []


def survey_all(kb: KnowledgeBase, lengths: Sequence[int], deadline: float) -> Survey:
    """Every example that sets no facts; of a length that has too many, a seeded sample."""
    if not lengths:
        raise InputError(f"{kb.name} takes any number of inputs, so pass lengths=")
    survey = Survey()
    for length in lengths:
        sizes = [len(values_of(kb, name)) for _, name in label_names(kb, length)]
        if math.prod(sizes) <= _LISTED[kb.is_compiled([length])]:
            labels = np.array(list(product(*map(range, sizes))), dtype=int)
        else:
            labels, survey.complete = _draw(kb, length, (time.monotonic() + deadline) / 2), False
        survey.add_deduced(unobserved(kb, length, labels), deadline)
    return survey


def survey_given(kb: KnowledgeBase, examples: "Batch | Sequence[Any]", deadline: float) -> Survey:
    """The examples whose labels are all known; or labellings, whose results are then deduced."""
    survey = Survey()
    if hasattr(examples, "pool"):
        for cases in cases_of(kb, examples):  # type: ignore[arg-type]
            survey.add_observed(cases[(cases.labels != FREE).all(axis=1)], deadline)
        return survey
    by_length = defaultdict(list)
    for known in map(kb.encode, examples):
        length = kb.length_of({group: len(rows) for group, rows in known.items()})
        batch = {group: rows[None] for group, rows in known.items()}
        by_length[length].append(kb.layout(length).join_labels(batch, 1)[0])
    for length, rows in by_length.items():
        if np.any(np.equal(rows, FREE)):
            raise InputError("shortcuts are counted for labellings in which no label is None")
        survey.add_deduced(unobserved(kb, length, np.unique(rows, axis=0)), deadline)
    return survey


def _draw(kb: KnowledgeBase, length: int, deadline: float) -> np.ndarray:
    """Accepted labellings: the best under random scores.

    Half of them favour the same few values in every input, since such examples tell the most about those.
    """
    random, layout, anything = np.random.default_rng(0), kb.layout(length), unobserved(kb, length)
    count = min(_SAMPLED[anything.is_compiled], max(_SAMPLED[False], _MOST_LABELS_SAMPLED // layout.scored))
    scores = {}
    for group, shape in layout.shapes.items():
        favour = 3 * random.gumbel(size=(count, shape[-1])) * (np.arange(count) % 2)[:, None]
        everywhere = np.expand_dims(favour, tuple(range(1, len(shape))))
        scores[group] = random.gumbel(size=(count, *shape)) + everywhere
    # With a few seconds at most, a solver gives some accepted labelling, if not the best.
    ranked = anything[[0] * count].query(min(deadline, time.monotonic() + 2)).best(scores)
    labels = layout.join_labels({group: rows[:, 0] for group, rows in ranked.labels.items()}, count)
    return unobserved(kb, length, labels[ranked.found > 0]).distinct().labels
