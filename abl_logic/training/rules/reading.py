"""The examples that rules are learned from, and what the model reads in them."""

import math
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

import numpy as np

from abl_logic.data.batch import Batch
from abl_logic.data.evaluation import is_observed
from abl_logic.data.rows import Arrays, flattened, padded
from abl_logic.errors import InputError
from abl_logic.knowledge import KnowledgeBase
from abl_logic.knowledge.space import numbering
from abl_logic.training.probe import doubted
from abl_logic.training.schedule import Schedule

if TYPE_CHECKING:
    from abl_logic.training.loop import Steps

_INPUTS_AT_ONCE = 4096
_FEWEST_ALIKE, _OFTEN, _BY_CHANCE = 3, 0.3, 1e-3


def with_results(kb: KnowledgeBase, batch: Batch, rows: np.ndarray) -> np.ndarray:
    """Those of the rows that say anything of the rules."""
    if kb.has_result:
        rows = rows[np.fromiter(map(is_observed, batch.results[rows].tolist()), bool)]
    if not len(rows):
        raise InputError("rules are learned from results, and no example has one")
    return rows


def telling_rows(steps: "Steps", schedule: Schedule) -> np.ndarray:
    """Those of a run, shuffled."""
    rows = with_results(steps.method.kb, steps.batch, schedule.rows())
    return np.random.default_rng([schedule.seed, 4]).permutation(rows)


def read_scores(steps: "Steps", rows: np.ndarray) -> Arrays:
    """The model's log-probabilities, in the knowledge base's order."""
    kb, chunk, pieces = steps.method.kb, math.ceil(_INPUTS_AT_ONCE / max(1, steps.batch.lengths.mean())), []
    for start in range(0, len(rows), chunk):
        with numbering(some := rows[start : start + chunk]):
            batch, log_probs = steps.read(some)
        counts = batch.rows(kb)
        scores = steps.method.columns.scores_to_kb(log_probs)
        pieces.append({group: flattened(each, counts[group]) for group, each in scores.items()})
    counts = steps.batch[rows].rows(kb)
    return {
        group: padded(np.concatenate([each[group] for each in pieces]), counts[group]) for group in counts
    }


def doubting(scores: Arrays) -> Arrays:
    return {group: np.log(doubted(np.exp(rows))) for group, rows in scores.items()}


def likeliest_labels(batch: Batch, scores: Arrays) -> Arrays:
    """A label that is known stands in for the one that is read."""
    labels = {group: rows.argmax(-1) for group, rows in scores.items()}
    for group, known in (batch.known or {}).items():
        known = known[:, : labels[group].shape[1]]
        labels[group] = np.where(known >= 0, known, labels[group])
    return labels


def questions(batch: Batch, labels: Arrays) -> list[str]:
    """For each example, a text that it shares with those that have its labels and facts."""
    facts = [None] * len(batch) if batch.facts is None else batch.facts.tolist()
    columns = batch.lengths.tolist(), facts, *(rows.tolist() for rows in labels.values())
    return [*map(repr, zip(*columns, strict=True))]


def patterned_share(batch: Batch, labels: Arrays, is_right: np.ndarray, counts: np.ndarray) -> float:
    """The share of the examples that rules get wrong just as they do many others with their labels.

    Wrong results and a few misread inputs leave no such pattern. A rule that is nearly the true one does,
    even if the model has merged two classes to suit it.
    """
    from scipy.special import bdtrc

    error_rate = np.average(np.logical_not(is_right), weights=counts)
    outcomes: dict[str, Counter[tuple[bool, str]]] = defaultdict(Counter)
    for question, right, result, count in zip(
        questions(batch, labels), is_right, batch.results.tolist(), counts, strict=True
    ):
        outcomes[question][right, repr(result)] += int(count)
    common = [seen for seen in outcomes.values() if seen.total() >= _FEWEST_ALIKE]
    wrong = (
        count
        for seen in common
        for (right, _), count in seen.items()
        if not right
        and count >= max(_FEWEST_ALIKE, _OFTEN * seen.total())
        and bdtrc(count - 1, seen.total(), error_rate) < _BY_CHANCE
    )
    return sum(wrong) / max(1, sum(seen.total() for seen in common))
