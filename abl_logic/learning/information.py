"""How much results say about labels, and how much of that a model accounts for. No true label is read."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from abl_logic.data.batch import Batch
from abl_logic.knowledge import KnowledgeBase, Query
from abl_logic.knowledge.structure import by_structure
from abl_logic.learning.abl_model import ABLModel

SAMPLED_INPUTS, LEAST_EXAMPLES = 1_024, 32


def information_share(kb: KnowledgeBase, examples: Batch) -> float:
    """The part of the labels' bits that results and constraints settle: 0.6 for a sum of two digits.

    It is 1 if labellings cannot be counted quickly, which needs the compiled engine.
    """
    settled = bits = 0.0
    for sample, query in _queries(kb, examples):
        found = query.posterior(query.layout.even_scores(len(sample))).log_total
        possible, whole = found[np.isfinite(found)], math.log(query.layout.labellings)
        settled, bits = settled + (whole - possible).sum(), bits + whole * len(possible)
    return float(np.clip(settled / bits, 0, 1)) if bits else 1.0


def explained_share(kb: KnowledgeBase, model: ABLModel, examples: Batch) -> float | None:
    """The part of a typical result's surprise that reading its inputs removes; None if that is unknown.

    It is 0 for networks that do no better than their mean prediction, and 1 if they are sure and right.
    """
    shares: list[float] = []
    has_result = np.array([result is not None for result in examples.results], bool)
    for sample, query in _queries(kb, examples[has_result]):
        read = model.read(sample)
        blind = {group: _mean_everywhere(log_probs) for group, log_probs in read.items()}
        # A network that has collapsed may make the results less likely than an even guess does.
        even = query.posterior(query.layout.even_scores(len(sample))).log_total
        guesses = even - math.log(query.layout.labellings), query.posterior(blind).log_total
        judged = np.isfinite(even) & (guesses[0] < -1e-6)
        guess = max(guesses, key=lambda each: each[judged].sum())[judged].clip(max=-1e-6)
        shares += (1 - query.posterior(read).log_total[judged] / guess).clip(0, 1).tolist()
    # The median, so that a few wrong results do not decide it.
    return float(np.median(shares)) if shares else None


def _mean_everywhere(log_probs: np.ndarray) -> np.ndarray:
    total = np.logaddexp.reduce(log_probs, axis=(0, 1))
    return np.broadcast_to(total - math.log(max(1, math.prod(log_probs.shape[:2]))), log_probs.shape)


def _queries(kb: KnowledgeBase, examples: Batch) -> Iterator[tuple[Batch, Query]]:
    """A fixed sample of the examples, by structure."""
    if not kb.is_compiled():
        return
    size = min(len(examples), max(LEAST_EXAMPLES, SAMPLED_INPUTS // (examples.index.shape[1] or 1)))
    examples = examples[np.random.default_rng(0).choice(len(examples), size, replace=False)]
    for _, rows in by_structure(examples.structures(kb)):
        sample = replace(examples if rows is None else examples[rows], has_strays=True)
        yield sample, sample.query(kb)
